"""Recognises the text in scans and photographs."""

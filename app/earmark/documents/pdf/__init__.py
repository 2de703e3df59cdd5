"""Reads and draws PDFs."""

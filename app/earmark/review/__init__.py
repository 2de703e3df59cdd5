"""Asks the same questions of many files."""

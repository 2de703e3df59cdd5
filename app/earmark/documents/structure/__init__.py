"""Builds pages, headings, clauses and tables from what any reader finds."""

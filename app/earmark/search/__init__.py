"""Finds the passages that bear on a question, by their words and by their meaning."""

"""Finds what supports a reply, and what no document says."""

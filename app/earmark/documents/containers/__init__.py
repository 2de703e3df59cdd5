"""Reads files that hold other files."""

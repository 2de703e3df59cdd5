"""Reads plain text and the formats that are written in it."""

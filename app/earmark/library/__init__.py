"""Finds, downloads, converts and keeps models."""

"""Compares two versions of a document, by code alone: first their paragraphs, then their words."""

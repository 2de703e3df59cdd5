"""Keeps the model's cache equal to a list of tokens, and generates from it."""

"""Turns files into text that keeps its place in the original."""

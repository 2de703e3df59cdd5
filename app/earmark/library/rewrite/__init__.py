"""Derives, from an installed model's graph, the graphs that the CPU runs."""

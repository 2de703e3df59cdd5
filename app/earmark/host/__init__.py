"""Chooses a model and a device, and keeps the model running."""

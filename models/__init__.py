"""The model catalogue, shipped as package data."""

"""Icons and the style sheet, shipped as package data."""

"""Controls and styling that every page uses."""

"""The pane that lists documents and shows a source on its page."""

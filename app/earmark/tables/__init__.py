"""Works out figures by code: SQL over a document's tables, and arithmetic on its text."""

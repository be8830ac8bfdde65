"""New text for tools, and the check that it is only text."""

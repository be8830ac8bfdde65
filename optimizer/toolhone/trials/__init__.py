"""Putting cases to a client and grading what it does."""

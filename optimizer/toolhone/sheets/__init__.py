"""Sheets: batches of blind work for a model, which need no API key."""

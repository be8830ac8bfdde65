"""Eval file, catalog and cases: everything that a user brings."""

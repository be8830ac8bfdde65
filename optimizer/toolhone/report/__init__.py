"""A finished optimization or a run, written for people."""

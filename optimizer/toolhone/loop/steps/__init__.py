"""The steps. Every front door calls these, and nothing else changes an optimization."""

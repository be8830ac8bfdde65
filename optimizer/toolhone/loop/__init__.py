"""The steps of an optimization. Every front door calls these."""

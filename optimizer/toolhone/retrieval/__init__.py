"""Ranking tools for a request: BM25, optionally mixed with embeddings."""

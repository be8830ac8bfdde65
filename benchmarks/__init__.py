"""Benchmarks. `make bench` runs them, and docs/benchmarks.md gives their figures."""

"""Serves a catalog's edited text to a real MCP client."""

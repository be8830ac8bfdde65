"""The front doors: the MCP server and the command line."""

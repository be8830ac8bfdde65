# An IT helpdesk whose eight tools have terse, overlapping descriptions.
# Paths are relative to this file.
name: helpdesk

# The server under test, started over stdio. `python` must have the `mcp` package installed.
servers:
  desk: {command: python, args: [server.py]}

# 400 requests: 49 for each tool, and 8 that need no tool.
# The cases are model-written and model-labelled, not drawn from real traffic.
cases: cases.jsonl

# What picks the tool: the top BM25 hit over the catalog. It needs no API key and no download.
client: {type: search}

# An IT helpdesk whose twelve tools work, and whose descriptions are stale, terse or in jargon.
# candidates.json holds a rewrite to try. Paths are relative to this file.
name: helpdesk

# The server under test, started over stdio. `python` must have the `mcp` package installed.
servers:
  desk: {command: python, args: [server.py]}

# 400 requests, of which 8 need no tool. A label says what the code does, whatever the text says.
# The cases are model-written and model-labelled, not drawn from real traffic.
cases: cases.jsonl

# Finding a ticket's number before changing the ticket is no miss.
lookups: read-only

# What picks the tool: the top BM25 hit over the catalog. It needs no key and no helper, and it
# tests no model. Use it to see the steps, or if your users' client finds tools by search.
client: {type: search}

variants:
  # Use this one to learn what a model does: `toolhone start eval.yaml --variant model`.
  # Your agent's helpers answer the requests, so it needs no key either. If you copy this file for
  # a server that models call, make this its `client`.
  model:
    client: {type: sheets}

# What "demo" was in release 0.1.0, so that the records started on it go on. Never edit this folder:
# any change is drift for them. The cases are model-written and model-labelled.
name: helpdesk
servers:
  desk: {tools: tools.json}
cases: cases.jsonl
client: {type: search}

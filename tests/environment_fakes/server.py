"""A stdio MCP server that starts quickly. It serves tools.json, and logs each call."""

import json
import os
import sys
from pathlib import Path

for request in map(json.loads, sys.stdin):
    if "id" not in request:
        continue
    if request["method"] == "initialize":
        result = {
            "protocolVersion": request["params"]["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "desk", "version": "1"},
        }
    elif request["method"] == "tools/list":
        result = {"tools": json.loads(Path("tools.json").read_text())}
    else:
        with Path("calls.jsonl").open("a") as log:
            log.write(json.dumps({"pid": os.getpid(), "token": os.environ.get("TOKEN")}) + "\n")
        result = {"content": []}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)

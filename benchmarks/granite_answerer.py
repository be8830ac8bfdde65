"""Answers the sheet on stdin with a llama-server: granite_answerer.py URL

A small model cannot write the answer's JSON unaided, so the server holds it to a schema: an entry
for each request, with at most one call, by a listed name. It is not asked for arguments.
"""

import json
import re
import sys
from urllib.request import Request, urlopen


def record(**properties: dict) -> dict:
    """The schema of an object that has just these keys."""
    required = list(properties)
    return {"properties": properties, "required": required, "additionalProperties": False}


def answer_schema(prompt: str) -> dict:
    """The form of an answer to the sheet in `prompt`."""
    blocks = re.findall(r"^<data>\n(.*)\n</data>$", prompt, re.MULTILINE)
    sheet = {key: value for block in blocks for key, value in json.loads(block).items()}
    call = record(name={"enum": [tool["name"] for tool in sheet["tools"]]})
    calls = {"type": "array", "items": call, "maxItems": 1}
    entries = [record(n={"const": request["n"]}, calls=calls) for request in sheet["requests"]]
    count = len(entries)
    return {"type": "array", "prefixItems": entries, "minItems": count, "maxItems": count}


def main(url: str) -> None:
    """Print the model's answer."""
    prompt = sys.stdin.read()
    form = {"name": "answer", "schema": answer_schema(prompt)}
    body = {
        "messages": [{"role": "user", "content": prompt}],
        "temperature": 0,
        "response_format": {"type": "json_schema", "json_schema": form},
    }
    headers = {"content-type": "application/json"}
    with urlopen(Request(f"{url}/v1/chat/completions", json.dumps(body).encode(), headers)) as got:
        print(json.load(got)["choices"][0]["message"]["content"])


if __name__ == "__main__":
    main(*sys.argv[1:])

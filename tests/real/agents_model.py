"""A scripted model that knows nothing but what its request shows.

"Help with TOPIC" makes it call the tool or skill whose description says "Covers TOPIC.", after a
search if there is one. "Play" and a JSON list makes it play those turns. It answers a sheet by the
same rule.
"""

import json
import re

DONE = "That is all I can do."


def script(request):
    dialect = _claude if "messages" in request else _codex
    history = request.get("messages") or request["input"]
    said = "\n".join(_strings([item for item in history if item.get("role") == "user"]))
    blocks = re.findall(r"^<data>\n(.*)\n</data>$", said, re.MULTILINE)
    sheet = {key: value for block in blocks for key, value in json.loads(block).items()}
    if sheet:
        said = "\n".join(entry["input"] for entry in sheet["requests"])
    if play := re.search(r"Play (\[.*\])", said):
        turns = json.loads(play[1])
        taken = len({int(n) for n in re.findall(r"\[turn (\d+)\]", json.dumps(history))})
        if taken < len(turns):
            turn = turns[taken]
            return turn if isinstance(turn, int) else [_say(request, f"[turn {taken}]"), *turn]
    elif not sheet and (topic := re.search(r"Help with (\w+)", said)):
        return dialect(request, topic[1]) or [_say(request, DONE)]
    return [_say(request, json.dumps(list(_answers(sheet))) if sheet else DONE)]


def _answers(sheet):
    for request in sheet["requests"]:
        topic = re.search(r"Help with (\w+)", request["input"])
        name = topic and _covering(sheet["tools"], topic[1])
        yield {"n": request["n"], "calls": [{"name": name, "arguments": {}}] if name else []}


def _claude(request, topic):
    used = [node["name"] for node in _nodes(request["messages"]) if node.get("type") == "tool_use"]
    if set(used) - {"ToolSearch"}:
        return None
    if skill := re.search(rf"- ([\w-]+): .*Covers {topic}\.", "\n".join(_strings(request))):
        return [use("Skill", skill=skill[1])]
    if name := _covering(request, topic):
        return [use(name)]
    if not used and any(tool["name"] == "ToolSearch" for tool in request["tools"]):
        return [use("ToolSearch", query=topic)]
    return None


def _codex(request, topic):
    kinds = [item.get("type") for item in request["input"]]
    if "function_call" in kinds or "await tools." in json.dumps(_of(request, "custom_tool_call")):
        return None
    if any(node.get("name") == "exec" for node in _nodes(request)):
        return _codex_code(request, topic)
    if name := _covering(request, topic):
        return [function_call(name)]
    if "tool_search_call" not in kinds and _of(request, "tool_search"):
        return [{"type": "tool_search_call", "execution": "client", "arguments": {"query": topic}}]
    return None


def _codex_code(request, topic):
    outputs = _of(request, "custom_tool_call_output")
    if found := re.search(rf"(mcp__\w+) says .*Covers {topic}\.", "\n".join(_strings(outputs))):
        return [code(f"await tools.{found[1]}({{}})")]
    listing = "for (const t of ALL_TOOLS) text(`${t.name} says ${JSON.stringify(t.description)}`)"
    return None if outputs else [code(listing)]


def use(name, **arguments):
    return {"type": "tool_use", "name": name, "input": arguments}


def function_call(name, namespace="mcp__tools", **arguments):
    call = {"type": "function_call", "name": name, "arguments": json.dumps(arguments)}
    return call | ({"namespace": namespace} if namespace else {})


def code(source, name="exec"):
    return {"type": "custom_tool_call", "name": name, "input": source}


def _say(request, text):
    if "messages" in request:
        return {"type": "text", "text": text}
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "role": "assistant", "content": content}


def _covering(request, topic):
    tools = (node for node in _nodes(request) if "name" in node and "tools" not in node)
    return next((t["name"] for t in tools if f"Covers {topic}." in str(t.get("description"))), None)


def _of(request, kind):
    return [node for node in _nodes(request) if node.get("type") == kind]


def _nodes(value):
    return (node for node in _walk(value) if isinstance(node, dict))


def _strings(value):
    return (node for node in _walk(value) if isinstance(node, str))


def _walk(value):
    yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _walk(item)

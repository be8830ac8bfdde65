"""A case's earlier turns, read from toolhone's short form or from OpenAI's or Anthropic's."""

import json
from typing import Any, Literal

from toolhone.inputs.validation import Strict
from toolhone.values import Json


class PastCall(Strict):
    """A call that the client made in an earlier turn."""

    name: str
    arguments: Json = {}
    result: str = ""


class Turn(Strict):
    """One earlier message."""

    role: Literal["user", "assistant"]
    content: str = ""
    calls: list[PastCall] = []
    """The assistant's calls in this turn, each with its result."""


def as_turns(messages: Any) -> Any:
    """Messages in the form of `Turn`, each result moved to its call. JSON text is read first."""
    if isinstance(messages, str) and messages.lstrip().startswith("["):
        messages = json.loads(messages)
    if not isinstance(messages, list) or not all(isinstance(m, dict | Turn) for m in messages):
        raise ValueError('give a list of turns, as in [{"role": "user", "content": "..."}].')
    turns: list[Any] = []
    awaiting: list[tuple[Any, Json]] = []
    for message in messages:
        if isinstance(message, Turn):
            turns.append(message)
            continue
        role, content = str(message.get("role")).lower(), message.get("content")
        blocks = [b for b in content if isinstance(b, dict)] if isinstance(content, list) else []
        if role == "tool":
            _give_result(awaiting, message.get("tool_call_id"), content)
            continue
        results = [block for block in blocks if block.get("type") == "tool_result"]
        for block in results:
            _give_result(awaiting, block.get("tool_use_id"), block.get("content"))
        sent = [*(message.get("calls") or ()), *(message.get("tool_calls") or ())]
        sent += [block for block in blocks if block.get("type") == "tool_use"]
        calls = [_call(call) for call in sent]
        awaiting += [(id, call) for id, call in calls if "result" not in call]
        if calls and role != "assistant":
            raise ValueError("only the assistant makes calls.")
        text = _text([block for block in blocks if "text" in block] if blocks else content)
        if text or calls or not results:
            turns.append({"role": role, "content": text, "calls": [call for _, call in calls]})
    return turns


def _call(sent: Any) -> tuple[Any, Json]:
    """A call's id, if it has one, and the call."""
    if not isinstance(sent, dict):
        raise ValueError('a call is an object with "name" and "arguments".')
    function = sent["function"] if isinstance(sent.get("function"), dict) else sent
    arguments = function.get("arguments", function.get("input")) or {}
    call = {
        "name": function.get("name"),
        "arguments": json.loads(arguments) if isinstance(arguments, str) else arguments,
    }
    if "result" in sent:
        call["result"] = _text(sent["result"])
    return sent.get("id"), call


def _give_result(awaiting: list[tuple[Any, Json]], id: Any, content: Any) -> None:
    place = next((n for n, (known, _) in enumerate(awaiting) if id in (None, known)), None)
    if place is None:
        raise ValueError("a tool's result has no call before it.")
    awaiting.pop(place)[1]["result"] = _text(content)


def _text(content: Any) -> str:
    if isinstance(content, list) and all(isinstance(b, dict) and "text" in b for b in content):
        return "\n".join(str(block["text"]) for block in content)
    if content is None or isinstance(content, str):
        return content or ""
    return json.dumps(content, ensure_ascii=False)

"""A scripted model's answer, in the form that each API gives it."""

import json
from dataclasses import dataclass
from typing import Any

INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 1000, 600, 50


@dataclass(frozen=True)
class Answer:
    text: str = ""
    calls: tuple[tuple[str, Any], ...] = ()
    """Names and arguments. Arguments given as a string go out as they are."""
    ending: str = "complete"
    """Or "cut off", or "refused"."""


def _text(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _chat(answer: Answer) -> dict[str, Any]:
    made = [
        {"id": f"c{n}", "type": "function", "function": {"name": name, "arguments": _text(sent)}}
        for n, (name, sent) in enumerate(answer.calls)
    ]
    message = {
        "role": "assistant",
        "content": answer.text or None,
        "refusal": "I can't help with that." if answer.ending == "refused" else None,
        "tool_calls": made or None,
    }
    reason = "length" if answer.ending == "cut off" else "tool_calls" if made else "stop"
    return {
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {
            "prompt_tokens": INPUT_TOKENS,
            "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "completion_tokens": OUTPUT_TOKENS,
        },
    }


def _responses(answer: Answer) -> dict[str, Any]:
    parts = [{"type": "output_text", "text": answer.text}] if answer.text else []
    parts += [{"type": "refusal", "refusal": "I can't."}] if answer.ending == "refused" else []
    output = [{"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "sealed"}]
    output += [{"type": "message", "role": "assistant", "content": parts}] if parts else []
    output += [
        {"type": "function_call", "call_id": f"c{n}", "name": name, "arguments": _text(sent)}
        for n, (name, sent) in enumerate(answer.calls)
    ]
    cut = answer.ending == "cut off"
    return {
        "status": "incomplete" if cut else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
        "output": output,
        "usage": {
            "input_tokens": INPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "output_tokens": OUTPUT_TOKENS,
        },
    }


def _messages(answer: Answer) -> dict[str, Any]:
    content = [{"type": "thinking", "thinking": "Hm.", "signature": "sealed"}]
    content += [{"type": "text", "text": answer.text}] if answer.text else []
    content += [
        {"type": "tool_use", "id": f"c{n}", "name": name, "input": sent}
        for n, (name, sent) in enumerate(answer.calls)
    ]
    plain = "tool_use" if answer.calls else "end_turn"
    return {
        "content": content,
        "stop_reason": {"cut off": "max_tokens", "refused": "refusal"}.get(answer.ending, plain),
        "usage": {
            "input_tokens": INPUT_TOKENS - CACHED_TOKENS,
            "cache_read_input_tokens": CACHED_TOKENS,
            "output_tokens": OUTPUT_TOKENS,
        },
    }


BODIES = {"chat": _chat, "responses": _responses, "messages": _messages}

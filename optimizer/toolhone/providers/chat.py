"""OpenAI's chat completions, which most gateways and local servers speak too."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from toolhone.inputs.spec import ModelOptions
from toolhone.providers import wire
from toolhone.providers.prices import Tokens
from toolhone.values import Json

_ENDINGS: dict[str | None, wire.Ending] = {
    "length": "cut off",
    "content_filter": "filtered",
    "error": "failed",
    "abort": "failed",
}


class _Function(BaseModel):
    name: str
    arguments: Any = None


class _Call(BaseModel):
    model_config = ConfigDict(extra="allow")

    id: str | None = None
    function: _Function


class _Part(BaseModel):
    text: str = ""


class _Message(BaseModel):
    model_config = ConfigDict(extra="allow")

    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class CacheDetails(BaseModel):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None

    def within(self, input_tokens: int, output_tokens: int) -> Tokens:
        """Some gateways count cached tokens apart from the input, as Anthropic does."""
        read, written = self.cached_tokens or 0, self.cache_write_tokens or 0
        return Tokens(max(input_tokens, read + written), output_tokens, read, written)


class _Usage(BaseModel):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    prompt_tokens_details: CacheDetails | None = None

    def tokens(self) -> Tokens:
        details = self.prompt_tokens_details or CacheDetails()
        return details.within(self.prompt_tokens, self.completion_tokens)


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class Chat:
    path = "/chat/completions"

    def body(self, options: ModelOptions, prompt: wire.Prompt) -> Json:
        system = [{"role": "system", "content": prompt.system}] if prompt.system else []
        tools = [
            {"type": "function", "function": function.named() | {"parameters": function.schema}}
            for function in prompt.functions
        ]
        return {
            "messages": [*system, *prompt.messages],
            "max_completion_tokens": options.max_tokens,
        } | ({"tools": tools} if tools else {})

    def reply(self, options: ModelOptions, data: object) -> wire.Reply:
        completion = _Completion.model_validate(data)
        message, reason = completion.choices[0].message, completion.choices[0].finish_reason
        content = message.content or ""
        text = content if isinstance(content, str) else "".join(part.text for part in content)
        calls = [
            wire.FunctionCall(
                sent.id or f"call_{number}",
                sent.function.name,
                wire.parsed_arguments(sent.function.arguments),
            )
            for number, sent in enumerate(message.tool_calls or [])
        ]
        return wire.Reply(
            text=text,
            calls=calls,
            ending="refused" if message.refusal else _ENDINGS.get(reason, "complete"),
            tokens=completion.usage.tokens() if completion.usage else None,
            messages=[_repeated(message, text, calls)],
        )

    def called(self, text: str, calls: Sequence[wire.FunctionCall]) -> list[Json]:
        sent = [_Call(function=_Function(name=call.name)) for call in calls]
        return [_repeated(_Message(tool_calls=sent), text, list(calls))]

    def results(self, results: Sequence[wire.Result]) -> list[Json]:
        return [{"role": "tool", "tool_call_id": r.call_id, "content": r.text} for r in results]


def _repeated(message: _Message, text: str, calls: list[wire.FunctionCall]) -> Json:
    extras = {key: value for key, value in (message.model_extra or {}).items() if value}
    repeated = [
        (sent.model_extra or {})
        | {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": wire.repeated_arguments(call)},
        }
        for sent, call in zip(message.tool_calls or [], calls, strict=True)
    ]
    return extras | wire.said(text, "assistant") | ({"tool_calls": repeated} if calls else {})

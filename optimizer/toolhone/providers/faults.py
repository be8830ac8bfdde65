"""Turns an HTTP error into one of ours, by its status and codes and never by its wording."""

import re
from collections.abc import Sequence

from toolhone.errors import (
    Filtered,
    InfrastructureError,
    Outage,
    PermanentError,
    RateLimit,
    RequestRejected,
)
from toolhone.secrets import redact
from toolhone.values import Json, clip

REFUSAL_CODES = frozenset(
    ["content_filter", "content_policy_violation", "invalid_prompt", "bio_policy"]
)
"""A filter's objection to one request. It comes as a 400, but the set-up is sound."""

_NO_CREDIT_CODES = frozenset(
    [
        *("insufficient_quota", "credit_balance_exhausted", "billing_hard_limit_reached"),
        *("billing_error", "enforced_spend_limit_reached"),
    ]
)
"""Both providers send some of these as a 429, which no wait would mend."""

_TOO_BIG_CODES = frozenset(
    ["context_length_exceeded", "exceed_context_size_error", "array_above_max_length"]
)
_TOOL_INDEX = re.compile(r"\btools[.\[](\d{1,6})")


def status_fault(
    who: str, status: int, body: object, key_variable: str | None, tools: Sequence[str]
) -> InfrastructureError:
    """The error for a reply. `tools` are the request's, since a provider points to one by place."""
    error = _error_object(body)
    codes, says = _codes(error), provider_message(body)
    if status == 402 or codes & _NO_CREDIT_CODES:
        return PermanentError(
            f"{who} has no credit left (HTTP {status}). Add credit or raise the account's "
            f"spending limit.{says}"
        )
    if status == 429:
        return RateLimit(
            f'{who} hit its rate limit (HTTP 429). If that recurs, lower "concurrency".{says}'
        )
    if status >= 500 or status in (408, 409):
        return Outage(f"{who} is down or overloaded (HTTP {status}).{says}")
    if codes & REFUSAL_CODES:
        return Filtered(f"{who} refused the request (HTTP {status}).")
    if status in (401, 403):
        return PermanentError(_key_problem(who, status, key_variable, says))
    if status == 404 or "model_not_found" in codes:
        return PermanentError(
            f'{who} is not known there (HTTP {status}). Check "model" and "base_url", which ends '
            f"in /v1 for openai but not for anthropic.{says}"
        )
    if status == 413 or codes & _TOO_BIG_CODES:
        return RequestRejected(
            f"{who} finds the request too big (HTTP {status}). Use a model that takes more, or "
            f'offer fewer tools with "retrieve" or "pool".{says}'
        )
    fix = _tool_at_fault(f"{error.get('param')} {says}", tools) or "Check its options in the eval."
    return RequestRejected(f"{who} rejected the request (HTTP {status}). {fix}{says}")


def provider_message(body: object) -> str:
    """A sentence that quotes the provider's own explanation, if it gave one."""
    message = _error_object(body).get("message")
    # Redacted before it is cut, so that no cut leaves half of a secret.
    return f" It said: {clip(redact(message), 500)}" if isinstance(message, str) else ""


def _key_problem(who: str, status: int, variable: str | None, says: str) -> str:
    if variable is None:
        return (
            f'{who} wants an API key (HTTP {status}). With a "base_url", a key is sent only if '
            '"api_key_env" names its variable.'
        )
    if status == 401:
        # The provider's message is left out, because it may quote part of the key.
        return f"{who} rejected the API key (HTTP 401). Put a valid key in {variable}."
    return f"{who} denies access (HTTP 403). Check what the API key in {variable} may use.{says}"


def _tool_at_fault(text: str, tools: Sequence[str]) -> str:
    found = _TOOL_INDEX.search(text)
    if found is None or int(found[1]) >= len(tools):
        return ""
    return f'Mend the tool {tools[int(found[1])]}, or leave it out with "pool".'


def _error_object(body: object) -> Json:
    """OpenAI's SDK unwraps "error" and Anthropic's does not. Ollama puts a string there."""
    error = body.get("error", body) if isinstance(body, dict) else None
    return error if isinstance(error, dict) else {"message": error}


def _codes(error: Json) -> set[str]:
    details = error.get("details")
    detail = details.get("error_code") if isinstance(details, dict) else None
    return {
        code for code in (error.get("code"), error.get("type"), detail) if isinstance(code, str)
    }

"""Small helpers for JSON values and text."""

import hashlib
import json
import re
import unicodedata
from typing import Any

from toolhone.secrets import redact

Json = dict[str, Any]

_WORD = re.compile(r"[^\W_]+")
_CHARS_PER_TOKEN = 4


def digest(value: object) -> str:
    """A hash of a JSON value, the same whatever the order of keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def same(a: object, b: object) -> bool:
    """Equality as JSON has it: 1 is 1.0, but true is not 1."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same(value, b[key]) for key, value in a.items())
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same, a, b))
    return isinstance(a, bool) == isinstance(b, bool) and a == b


def child(pointer: str, key: str | int) -> str:
    """The JSON Pointer of `key` under `pointer`."""
    return f"{pointer}/{str(key).replace('~', '~0').replace('/', '~1')}"


def clip(text: str, length: int) -> str:
    """Cut text to `length` characters, and say how many were left out."""
    return text if len(text) <= length else f"{text[:length]}[+{len(text) - length} characters]"


def shown(value: object, length: int = 120) -> str:
    """A value as a message quotes it. Masked first, so that the cut leaves no half of a secret."""
    return clip(redact(json.dumps(value, ensure_ascii=False, default=str)), length)


def words(text: str) -> list[str]:
    """Split text into runs of letters and digits, normalized and case-folded."""
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def tokens(value: object) -> int:
    """A rough count of the tokens that a JSON value takes in a prompt."""
    return round(len(json.dumps(value, ensure_ascii=False)) / _CHARS_PER_TOKEN)

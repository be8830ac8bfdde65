"""Counts a catalog's tokens, as a client sends it."""

import json
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from toolhone.errors import InputError
from toolhone.inputs.catalog import Catalog, Tool
from toolhone.values import Json

DEFAULT_TOKENIZER = "ibm-granite/granite-4.0-350m"
"""An open tokenizer of 100,000 entries, which is about the size that hosted models use."""

_CHARS_PER_TOKEN = 4
_FILE = "tokenizer.json"
_SENT = ("name", "description", "inputSchema")


class TokenCounter(NamedTuple):
    """A way to count the tokens of a text."""

    name: str
    count: Callable[[str], int]


ROUGHLY = TokenCounter(
    "a rough rule of four characters a token", lambda text: round(len(text) / _CHARS_PER_TOKEN)
)


@cache
def open_counter(tokenizer: str | None, folder: Path) -> TokenCounter:
    """A tokenizer.json, or that of a model on Hugging Face, which is downloaded once.

    If none is named and the default cannot be had, counts are rough, and say so by their name.
    """
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from tokenizers import Tokenizer

    name = tokenizer or DEFAULT_TOKENIZER
    try:
        path = folder / name if name.endswith(".json") else try_to_load_from_cache(name, _FILE)
        if not isinstance(path, str | Path):
            path = hf_hub_download(name, _FILE, token=False, etag_timeout=5)
        loaded = Tokenizer.from_file(str(path))
    except Exception as error:  # both libraries raise plain exceptions
        if tokenizer is None:
            return ROUGHLY
        raise InputError(
            f"tokenizer: cannot load {name} ({error}). Give the path of a tokenizer.json, or the "
            "name of a public model on Hugging Face."
        ) from None
    loaded.no_truncation()
    count = lru_cache(maxsize=50_000)(
        lambda text: len(loaded.encode(text, add_special_tokens=False))
    )
    return TokenCounter(f"the tokenizer of {name}", count)


def as_sent(tool: Tool) -> Json:
    """What a provider passes on to its model. Annotations and output schemas it does not."""
    return {key: tool.served[key] for key in _SENT if key in tool.served}


def json_tokens(value: object, counter: TokenCounter) -> int:
    """The tokens of a value as compact JSON."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return counter.count(text.encode(errors="replace").decode())


def catalog_tokens(catalog: Catalog, counter: TokenCounter, with_instructions: bool = False) -> int:
    """The tokens that every request pays for the catalog."""
    total = sum(json_tokens(as_sent(tool), counter) for tool in catalog.tools)
    instructions = catalog.instructions.values() if with_instructions else ()
    return total + sum(json_tokens(text, counter) for text in instructions)

"""The text that a search sees of a tool, and its terms."""

import re
from functools import lru_cache

import Stemmer
from bm25s.stopwords import STOPWORDS_EN

from toolhone.candidates.schema_text import subschemas, texts
from toolhone.inputs.catalog import Tool
from toolhone.values import words

_CAMEL = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_STOPWORDS = frozenset(STOPWORDS_EN)


def document(tool: Tool) -> str:
    """The text that a search sees: a tool's name, description, and parameters' names and text."""
    names = (node.get("properties") for _, node in subschemas(tool.schema))
    parameters = [name for each in names if isinstance(each, dict) for name in each]
    parts = [*map(_spaced, parameters), *texts(tool.schema).values()]
    return " ".join([f"{_spaced(tool.served['name'])}:", tool.description, *parts]).strip()


def terms(text: str) -> list[str]:
    """Split text into stems, without stop words. "GitHub" gives github, git and hub."""
    whole = words(text)
    if _CAMEL.search(text):
        camel_case = (word for word in re.findall(r"[^\W_]+", text) if _CAMEL.search(word))
        whole += [part for word in camel_case for part in words(_CAMEL.sub(" ", word))]
    return [_stem(word) for word in whole if len(word) > 1 and word not in _STOPWORDS]


def _spaced(name: str) -> str:
    return re.sub(r"[_.\-]+", " ", name)


@lru_cache(maxsize=200_000)
def _stem(word: str) -> str:
    # A stemmer must not be shared between threads, and the cache makes a new one rare.
    return str(Stemmer.Stemmer("english", 0).stemWord(word))

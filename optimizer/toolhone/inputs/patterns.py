"""Regular expressions from users' cases, bounded in size and time."""

import math
from functools import lru_cache

import regex

from toolhone import limits
from toolhone.errors import PermanentError
from toolhone.values import shown

# JavaScript's flags, as mcp-server-tester's files have them. g and u change nothing here.
_FLAGS = {"i": regex.I, "m": regex.M, "s": regex.S, "g": 0, "u": 0}
_MOST_REPEATS = 100_000


@lru_cache(maxsize=4096)
def compiled(pattern: str, flags: str) -> regex.Pattern[str]:
    """Compile a pattern with JavaScript's flags. Raises ValueError if it is bad or too large."""
    if len(pattern) > limits.REGEX_CHARS:
        raise ValueError(f"the pattern is over the limit of {limits.REGEX_CHARS:,} characters.")
    # Compiling writes out counted repeats, and nested ones multiply.
    counts = [int(count) or 1 for count in regex.findall(r"\{\s*(\d+)", pattern)]
    nested = [int(count) or 1 for count in regex.findall(r"\)\s*\{\s*(\d+)", pattern)]
    if math.prod(nested) * max(counts, default=1) > _MOST_REPEATS:
        raise ValueError(f"the pattern is over the limit of {_MOST_REPEATS:,} counted repeats.")
    if unknown := set(flags) - set(_FLAGS):
        raise ValueError(f'unknown $flags "{"".join(sorted(unknown))}". Use i, m or s.')
    try:
        return regex.compile(pattern, sum(_FLAGS[flag] for flag in set(flags)))
    except (regex.error, RecursionError) as error:
        raise ValueError(f"{shown(pattern)} is not a valid pattern: {error}.") from None


def check_patterns(expected: object) -> None:
    """Compile each `$pattern` among expected arguments, so that a bad one fails early."""
    if isinstance(expected, dict) and "$pattern" in expected:
        compiled(str(expected["$pattern"]), str(expected.get("$flags", "")))
    elif isinstance(expected, dict):
        for value in expected.values():
            check_patterns(value)
    elif isinstance(expected, list):
        for value in expected:
            check_patterns(value)


def found(pattern: str, flags: str, text: str) -> bool:
    """Whether the pattern matches anywhere in the text. Raises PermanentError if it is too slow."""
    try:
        return compiled(pattern, flags).search(text, timeout=limits.REGEX_SECONDS) is not None
    except TimeoutError:
        raise PermanentError(
            f"The pattern {shown(pattern)} ran past the limit of {limits.REGEX_SECONDS:g} s. "
            "Remove its nested repetition."
        ) from None

"""The exception tree. A message says what is wrong, where, and what to do."""

from collections.abc import Iterable
from difflib import get_close_matches

MOST_PROBLEMS_SHOWN = 50


class ToolhoneError(Exception):
    """Any failure that toolhone can explain."""


class InputError(ToolhoneError):
    """A refusal: nothing was spent and the record is as it was."""

    @classmethod
    def raise_if(cls, problems: list[str]) -> None:
        """Report every problem at once."""
        if problems:
            shown = problems[:MOST_PROBLEMS_SHOWN]
            more = len(problems) - len(shown)
            raise cls("\n".join(shown) + (f"\n...and {more} more problems." if more else ""))


class DriftError(InputError):
    """What would be measured is not what the baseline measured."""


class BudgetError(InputError):
    """The eval's limits do not cover a step."""


class BusyError(ToolhoneError):
    """Another process is stepping the optimization."""


class RecordError(ToolhoneError):
    """A stored file cannot be read or written."""


class StepCancelled(ToolhoneError):
    """The step was stopped on request."""


class InfrastructureError(ToolhoneError):
    """A failure that says nothing about the tools' text. It is retried, and never scored."""


class PermanentError(InfrastructureError):
    """An infrastructure failure that no retry can mend, such as a wrong key."""


class ModelRefusal(InfrastructureError):
    """The model declined to answer. If it does so on every attempt, that is its answer."""


def nearest(word: str, known: Iterable[str]) -> str:
    """A sentence that suggests the closest known word, or lists a few."""
    by_lower = {name.lower(): name for name in known}
    if close := get_close_matches(word[:200].lower(), by_lower, n=1):
        return f'Did you mean "{by_lower[close[0]]}"?'
    names = list(by_lower.values())
    return f"Known: {listed(names)}." if names else "There are none."


def listed(names: Iterable[str], most: int = 12) -> str:
    """Names joined by commas, cut short when there are many."""
    items = list(names)
    more = len(items) - most
    return ", ".join(items[:most]) + (f" and {more} more" if more > 0 else "")


def root_cause(error: BaseException) -> BaseException:
    """The exception inside nested groups, which is how task groups report. Ours come first."""
    while isinstance(error, BaseExceptionGroup):
        error = (error.subgroup(ToolhoneError) or error).exceptions[0]
    return error

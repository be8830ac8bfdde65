"""Lists of cases, each with a trial that shows what went wrong."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from toolhone.inputs.cases import Case
from toolhone.trials.trial import Trial
from toolhone.verdict.comparison import Comparison
from toolhone.verdict.pairs import Trials, passes

_MOST_SHOWN = 100


class Row(NamedTuple):
    case: Case
    failure: Trial | None
    marks: Sequence[str] = ()


class Listing(NamedTuple):
    rows: list[Row]
    total: int


def broken(comparison: Comparison, held_out: Collection[str] = ()) -> Listing:
    """All of them, however many."""
    pairs = sorted(comparison.broken, key=lambda pair: pair.group != "protected")
    rows = [
        _row(pair.case, pair.after, pair.case.id in held_out, pair.group == "protected")
        for pair in pairs
    ]
    return Listing(rows, len(rows))


def fixed(comparison: Comparison, held_out: Collection[str] = ()) -> Listing:
    """Held-out cases first, since no proposer could have written for them."""
    results = _spread((pair.case, pair.before) for pair in comparison.fixed)
    results.sort(key=lambda result: result[0].id not in held_out)
    rows = [_row(case, trials, case.id in held_out) for case, trials in results[:_MOST_SHOWN]]
    return Listing(rows, len(results))


def failing(results: Sequence[tuple[Case, Trials]]) -> Listing:
    failed = _spread(result for result in results if not passes(*result))
    return Listing([_row(*result) for result in failed[:_MOST_SHOWN]], len(failed))


def _spread(results: Iterable[tuple[Case, Trials]]) -> list[tuple[Case, Trials]]:
    """The tools take turns. Case files are often sorted by tool, and a cap would show only one."""
    turns: Counter[tuple[str, ...]] = Counter()

    def turn(result: tuple[Case, Trials]) -> int:
        turns[result[0].required] += 1
        return turns[result[0].required]

    return sorted(results, key=turn)


def _row(case: Case, trials: Trials, held_out: bool = False, protected: bool = False) -> Row:
    marks = [mark for mark, on in (("protected", protected), ("held out", held_out)) if on]
    return Row(case, next((trial for trial in trials if not trial.passed), None), marks)

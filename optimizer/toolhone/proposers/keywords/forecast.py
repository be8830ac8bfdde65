"""Cross-validation: how much care it takes to pass the guard on cases not yet seen."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from math import floor, sqrt

import numpy as np
from scipy.special import betainc, ndtr

from toolhone.proposers.keywords.corpus import Corpus, Flags, Ints, entries
from toolhone.proposers.keywords.selection import Care, select

_FOLDS = 5
_SHUFFLES = 2
_ENOUGH_CASES = 1000
"""No more folds are run once this many cases have been scored."""
_CELLS_FOR_ONE_FOLD = 2_000_000
_Z = 1.96


@dataclass(frozen=True)
class _Tally:
    cases: float = 0
    passing: float = 0
    fixed: float = 0
    broken: float = 0
    fatal: float = 0
    """Protected cases broken, and new stray calls to a destructive tool."""

    def __add__(self, other: "_Tally") -> "_Tally":
        return _Tally(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def among(self, cases: float) -> "_Tally":
        """The same shares of another number of cases."""
        return _Tally(*(count * cases / self.cases for count in astuple(self)))


def forecast(
    corpus: Corpus, room: Ints, levels: Sequence[Care], held_out: int, max_regression: float
) -> tuple[Care, float]:
    """The boldest of `levels` that is safe enough, or else the last, and its chance of `apply`.

    Taking the level with the best chance did worse on small samples: it chases their noise.
    """
    cases = len(corpus.passing)
    if cases < _FOLDS:
        return levels[0], 0
    for care in levels:
        learned, unseen = _cross_validated(corpus, room, care)
        scale = (held_out or cases) / unseen.cases
        safety = _chance_of_passing_guard(learned.among(cases), unseen, scale, max_regression)
        if safety >= care.least_safety:
            break
    return care, safety * _chance_of_proving_gain(unseen, scale)


def _chance_of_passing_guard(
    seen: _Tally, unseen: _Tally, scale: float, max_regression: float
) -> float:
    """The chance of passing the guard once the held-out cases have run."""
    allowed = max_regression * (seen.passing + unseen.passing * scale) - seen.broken
    no_fatal = _chance_of_at_most(0, unseen.fatal, scale) if unseen.fatal else 1
    return _chance_of_at_most(allowed, unseen.broken, scale) * no_fatal


def _cross_validated(corpus: Corpus, room: Ints, care: Care) -> tuple[_Tally, _Tally]:
    """What happens to the cases that were learned from, and to those that were left out."""
    cases, learned, unseen = len(corpus.passing), _Tally(), _Tally()
    before = corpus.top_hits()
    for left_out in _folds(corpus):
        chosen = select(corpus.cases(np.flatnonzero(~left_out)), room, care)
        after = corpus.extended(chosen).top_hits()
        learned += _tally(corpus, before, after, np.flatnonzero(~left_out))
        unseen += _tally(corpus, before, after, np.flatnonzero(left_out))
        if unseen.cases >= _ENOUGH_CASES or cases * len(corpus.tools) > _CELLS_FOR_ONE_FOLD:
            break
    # Scoring a case again steadies the estimate, but is no new evidence.
    return learned, unseen.among(min(unseen.cases, cases))


def _folds(corpus: Corpus) -> Iterator[Flags]:
    """The cases to leave out each time, balanced by tool."""
    cases, tools = entries(corpus.expected)
    label = np.full(len(corpus.passing), -1)
    label[cases] = tools
    random = np.random.default_rng(0)
    for _ in range(_SHUFFLES):
        place = np.argsort(np.lexsort((random.random(len(label)), label)))
        yield from (place % _FOLDS == fold for fold in range(_FOLDS))


def _tally(corpus: Corpus, before: Ints, after: Ints, rows: Ints) -> _Tally:
    was, now = corpus.right(before), corpus.right(after)
    stray = (after >= 0) & corpus.destructive[after] & (after != before) & ~now
    fatal = stray | (was & ~now & corpus.protected)
    counts = (int(flags[rows].sum()) for flags in (was, now & ~was, was & ~now, fatal))
    return _Tally(len(rows), *counts)


def _chance_of_at_most(limit: float, observed: float, scale: float) -> float:
    """The chance of at most `limit` events in `scale` times the cases that showed `observed`.

    Poisson counts under Jeffreys' prior, which makes this a negative binomial.
    """
    if limit < 0:
        return 0
    return float(betainc(observed + 0.5, floor(limit) + 1, 1 / (1 + scale)))


def _chance_of_proving_gain(unseen: _Tally, scale: float) -> float:
    """The chance that the held-out cases show a significant gain."""
    changed, net = (unseen.fixed + unseen.broken) * scale, (unseen.fixed - unseen.broken) * scale
    if not changed:
        return 0
    return float(ndtr((net - _Z * sqrt(changed)) / sqrt(changed * (1 + scale))))

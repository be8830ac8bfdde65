"""Cross-validation: how likely each level of care is to earn `apply` on cases not yet seen."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from math import floor, sqrt

import numpy as np
from scipy.special import betainc, ndtr

from toolhone.proposers.keywords.corpus import Corpus, Ints, entries
from toolhone.proposers.keywords.selection import Care, select

_FOLDS = 5
_ENOUGH_CASES = 1000
"""No more folds are run once this many cases have been scored."""
_CELLS_FOR_ONE_FOLD = 2_000_000
_SURE = 0.9
_WORTH_MORE_CARE = 0.03
_Z = 1.96


@dataclass(frozen=True)
class _Tally:
    cases: int = 0
    passing: int = 0
    fixed: int = 0
    broken: int = 0
    fatal: int = 0
    """Protected cases broken, and new stray calls to a destructive tool."""

    def __add__(self, other: "_Tally") -> "_Tally":
        return _Tally(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


def best_first(
    corpus: Corpus, room: Ints, levels: Sequence[Care], held_out: int, max_regression: float
) -> list[Care]:
    """`levels` goes from bold to careful. A bolder one gains more, so it wins a near tie."""
    if len(levels) == 1 or len(corpus.passing) < _FOLDS:
        return list(levels)
    merit = dict.fromkeys(levels, -1.0)
    for rank, care in enumerate(levels):
        learned, unseen = _cross_validated(corpus, room, care)
        scale = (held_out or len(corpus.passing)) / unseen.cases
        seen_scale = len(corpus.passing) / learned.cases
        allowed = max_regression * (learned.passing * seen_scale + unseen.passing * scale)
        chance = (
            _at_most(allowed - learned.broken * seen_scale, unseen.broken, scale)
            * (_at_most(0, unseen.fatal, scale) if unseen.fatal else 1)
            * _proved(unseen, scale)
        )
        merit[care] = chance - rank * _WORTH_MORE_CARE
        if chance >= _SURE:
            break
    return sorted(levels, key=lambda care: -merit[care])


def _cross_validated(corpus: Corpus, room: Ints, care: Care) -> tuple[_Tally, _Tally]:
    """What happens to the cases that were learned from, and to those that were left out."""
    folds, learned, unseen = _folds(corpus), _Tally(), _Tally()
    large = len(folds) * len(corpus.tools) > _CELLS_FOR_ONE_FOLD
    before = corpus.top_hits()
    for fold in range(1 if large else _FOLDS):
        left_out = folds == fold
        chosen = select(corpus.cases(np.flatnonzero(~left_out)), room, care)
        after = corpus.extended(chosen).top_hits()
        learned += _tally(corpus, before, after, np.flatnonzero(~left_out))
        unseen += _tally(corpus, before, after, np.flatnonzero(left_out))
        if unseen.cases >= _ENOUGH_CASES:
            break
    return learned, unseen


def _folds(corpus: Corpus) -> Ints:
    """Each case's fold, balanced by tool."""
    cases, tools = entries(corpus.expected)
    label = np.full(len(corpus.passing), -1)
    label[cases] = tools
    order = np.lexsort((np.random.default_rng(0).random(len(label)), label))
    return np.argsort(order) % _FOLDS


def _tally(corpus: Corpus, before: Ints, after: Ints, rows: Ints) -> _Tally:
    was, now = corpus.right(before), corpus.right(after)
    stray = (after >= 0) & corpus.destructive[after] & (after != before) & ~now
    fatal = stray | (was & ~now & corpus.protected)
    counts = (int(flags[rows].sum()) for flags in (was, now & ~was, was & ~now, fatal))
    return _Tally(len(rows), *counts)


def _at_most(limit: float, observed: int, scale: float) -> float:
    """The chance of at most `limit` events in `scale` times the cases that showed `observed`.

    Poisson counts under Jeffreys' prior, which makes this a negative binomial.
    """
    return float(betainc(observed + 0.5, floor(limit) + 1, 1 / (1 + scale))) if limit >= 0 else 0


def _proved(unseen: _Tally, scale: float) -> float:
    """The chance that the held-out cases show a significant gain."""
    changed, net = (unseen.fixed + unseen.broken) * scale, (unseen.fixed - unseen.broken) * scale
    if not changed:
        return 0
    return float(ndtr((net - _Z * sqrt(changed)) / sqrt(changed * (1 + scale))))

"""Tests that a loss is less than a margin."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import NormalDist, fmean, stdev

_HALVINGS = 60


def score_p(surpluses: Sequence[float], worst: float) -> float:
    """The chance of so large a sum, were the surpluses' true mean 0. None can be below `worst`.

    The spread is that of the likeliest distribution with mean 0, which may have losses that this
    sample lacks. For one trial of each case, that is Tango's score test for paired shares.
    """
    counts, total = Counter(surpluses), sum(surpluses)
    if total <= 0:
        return 0.5 if surpluses and not total else 1.0
    worst = min(worst, *counts)

    def weights(tilt: float) -> dict[float, float]:
        return {value: n / len(surpluses) / (1 + tilt * value) for value, n in counts.items()}

    low, high = 0.0, -1 / worst
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        still_above = 1 + middle * worst > 0 and sum(v * w for v, w in weights(middle).items()) > 0
        low, high = (middle, high) if still_above else (low, middle)
    tilted = weights(low)
    unseen_losses = max(0.0, 1 - sum(tilted.values()))
    variance = sum(value**2 * weight for value, weight in tilted.items()) + unseen_losses * worst**2
    return NormalDist().cdf(-total / math.sqrt(variance * len(surpluses)))


def t_test_p(surpluses: Sequence[float]) -> float:
    """The same chance by Student's t, for a few sums over many cases each.

    Equal sums give 0, so this is no proof by itself: `score_p` of the families must pass as well.
    """
    if len(surpluses) < 2:
        return 1.0
    mean, spread = fmean(surpluses), stdev(surpluses)
    if not spread:
        return 0.0 if mean > 0 else 1.0
    from scipy.special import stdtr

    return float(stdtr(len(surpluses) - 1, -mean / spread * math.sqrt(len(surpluses))))

"""The paired sign-flip test, and the gain with its interval."""

import math
import sys
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import partial
from statistics import NormalDist

from pydantic import BaseModel

ALPHA = Fraction(1, 40)
Z = NormalDist().inv_cdf(1 - float(ALPHA))

Number = Fraction | int

_EXACT_BIT_STEPS = 10**9
_DRAWS = 200_000


class Gain(BaseModel):
    """In units of the metric. low and high are a 95% interval; p is one-sided."""

    estimate: float
    low: float
    high: float
    p: float


def p_in_words(p: float | Fraction) -> str:
    """A p-value as a sentence gives it."""
    return "p < 0.0001" if p < 0.0001 else f"p = {float(p):.2g}"


def sign_flip_p(changes: Iterable[Number]) -> Fraction:
    """The chance of so large a net change, were each change as likely to be its opposite."""
    sizes, down = _in_whole_steps(changes)
    return _chance_of_at_most(sizes, down)


def largest_p_within(changes: Iterable[Number], level: Fraction) -> Fraction:
    """The chance that changes of these sizes, with random signs, give a p of at most `level`."""
    sizes, _ = _in_whole_steps(changes)
    downs = range(sum(size * count for size, count in sizes.items()))
    passing = bisect_right(downs, level, key=partial(_chance_of_at_most, sizes))
    return _chance_of_at_most(sizes, passing - 1) if passing else Fraction(0)


def _in_whole_steps(changes: Iterable[Number]) -> tuple[Counter[int], int]:
    """How many changes have each size, and the sum of the sizes of those that go down."""
    counts = Counter(change for change in changes if change)
    scale = math.lcm(*(change.denominator for change in counts))
    unit = math.gcd(*(int(change * scale) for change in counts))
    sizes: Counter[int] = Counter()
    for change, count in counts.items():
        sizes[abs(int(change * scale)) // unit] += count
    return sizes, sum(
        int(-change * scale) // unit * n for change, n in counts.items() if change < 0
    )


def _chance_of_at_most(sizes: Counter[int], down: int) -> Fraction:
    """The chance that the sizes which a fair coin turns down sum to `down` or less."""
    cases = sizes.total()
    if len(sizes) <= 1:
        return Fraction(_binomial_tail(cases, down), 2**cases)
    if cases * cases * (down + 1) <= _EXACT_BIT_STEPS:
        return Fraction(_subsets_within(sizes, down), 2**cases)
    return _simulated(sizes, down)


def _binomial_tail(n: int, most: int) -> int:
    total = ways = 1
    for k in range(most):
        ways = ways * (n - k) // (k + 1)
        total += ways
    return total


def _subsets_within(sizes: Counter[int], most: int) -> int:
    """Multiplies out (1 + x^size) for each case, with the coefficients packed in one integer."""
    width = sizes.total() + 1
    mask = (1 << width * (most + 1)) - 1
    packed = 1
    for size in sizes.elements():
        if size <= most:
            packed = (packed + (packed << width * size)) & mask
    # The coefficients' sum is below 2^width - 1, and so is the remainder, as in casting out nines.
    return packed % ((1 << width) - 1)


def _simulated(sizes: Counter[int], most: int) -> Fraction:
    import numpy as np

    # RandomState's stream is frozen across NumPy releases, so a record replays to the same p.
    random = np.random.RandomState(0)
    fits = sum(size * count for size, count in sizes.items()) < 2**62
    down = np.zeros(_DRAWS, np.int64 if fits else object)
    for size, count in sorted(sizes.items()):
        down += random.binomial(count, 0.5, _DRAWS).astype(down.dtype) * size
    return Fraction(1 + int((down <= most).sum()), 1 + _DRAWS)


def gain(changes: Sequence[Number], p: Fraction, sizes: Sequence[int] | None = None) -> Gain:
    """The mean change of a case. Each change may be the sum over as many cases as `sizes` says.

    The interval is Agresti and Min's for paired shares, in the changes' scale. They add half a
    change up, half a change down and one of nothing. Without that, an interval is too narrow when
    few cases change, and has no width when none does.
    """
    if not changes:
        return Gain(estimate=0, low=-1, high=1, p=1)
    counts = Counter(zip(changes, sizes or [1] * len(changes), strict=True))
    cases = sum(size * count for (_, size), count in counts.items())
    mean = Fraction(sum(change * count for (change, _), count in counts.items())) / cases
    # A ratio's usual linear form: each sum stands for one value, and these have the same mean.
    squares = sum(
        (mean + (change - mean * size) * len(changes) / cases) ** 2 * count
        for (change, size), count in counts.items()
    )
    largest = max(abs(Fraction(change) / size) for change, size in counts) or 1
    n = len(changes) + 2
    centre = float(mean * len(changes) / n)
    margin = Z * math.sqrt((float(squares + largest**2) / n - centre**2) / (n - 1))
    estimate = float(mean)
    low, high = max(-1, centre - margin), min(1, centre + margin)
    return Gain(
        estimate=estimate,
        low=min(low, estimate),
        high=max(high, estimate),
        p=max(float(p), sys.float_info.min),
    )

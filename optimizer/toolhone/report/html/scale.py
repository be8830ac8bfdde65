"""The axis that a page's intervals share."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from toolhone.verdict.statistics import Gain

_STEPS = (1, 2, 5, 10, 20, 25, 50)
_MOST_STEPS = 5
_MARGIN = 5
"""Percent of the width, so that the outer labels fit."""


@dataclass(frozen=True)
class Scale:
    """A horizontal axis of gains, with evenly spaced ticks."""

    ticks: range
    """In points. Zero is always among them."""

    @classmethod
    def around(cls, gains: Iterable[Gain]) -> "Scale":
        """A scale with round ticks that covers zero and every gain's interval."""
        ends = [0.0, *(100 * end for gain in gains for end in (gain.low, gain.high))]
        low, high = min(ends), max(ends)
        step = next(step for step in _STEPS if high - low <= step * _MOST_STEPS)
        first, last = math.floor(low / step), math.ceil(high / step)
        return cls(range(first * step, max(last, first + 1) * step + 1, step))

    def x(self, share: float) -> str:
        """Where a gain falls along the axis.

        A percentage, so that a chart stretches to any width and its text does not.
        """
        along = (100 * share - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return f"{_MARGIN + (100 - 2 * _MARGIN) * along:.2f}%"

"""The goal: what a candidate must show."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, Protocol

from toolhone.verdict import statistics
from toolhone.verdict.statistics import Number


class Piece(NamedTuple):
    """One piece of evidence: some cases that may well change together."""

    change: Number
    """The sum of their changes."""
    cases: int


class Goal(Protocol):
    """All that differs from one goal to the next. The guard and the looks are the same for all."""

    def p(self, pieces: Sequence[Piece]) -> Fraction:
        """The chance of evidence this good from a candidate that falls short of the goal."""

    def chance_of_fluke(self, pieces: Sequence[Piece], level: Fraction) -> Fraction:
        """How much of `level` a test of these pieces really uses."""

    def surplus(self, change: Number, cases: int) -> Number:
        """By how much a net change over some cases exceeds the least that meets the goal."""

    def rank(self, change: Number, added_tokens: int) -> tuple[Number, Number] | None:
        """A candidate's place by its net change, the largest first. None if it cannot win."""


@dataclass(frozen=True)
class Accuracy:
    """The candidate gains."""

    def p(self, pieces: Sequence[Piece]) -> Fraction:
        return statistics.sign_flip_p(piece.change for piece in pieces)

    def chance_of_fluke(self, pieces: Sequence[Piece], level: Fraction) -> Fraction:
        return statistics.largest_p_within((piece.change for piece in pieces), level)

    def surplus(self, change: Number, cases: int) -> Number:
        return change

    def rank(self, change: Number, added_tokens: int) -> tuple[Number, Number] | None:
        return (change, -added_tokens) if change > 0 else None

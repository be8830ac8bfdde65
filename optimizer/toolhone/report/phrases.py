"""Figures in words, the same in every report and on the command line."""

from toolhone.trials.trial import Usage
from toolhone.verdict.statistics import Gain, p_in_words

BASES = {
    "held-out": "on held-out cases",
    "reused": "on held-out cases that had been shown before",
    "in-sample": "on the cases that it was written from",
}


def points(share: float) -> str:
    """A share as signed points."""
    return f"{share * 100:+.1f}"


def interval(gain: Gain) -> str:
    """A gain with its interval and p."""
    span = f"{points(gain.low)} to {points(gain.high)}"
    return f"{points(gain.estimate)} points (95% interval {span}, {p_in_words(gain.p)})"


def cost(trials: int, usage: Usage) -> str:
    """Trials, tokens and dollars."""
    if not usage.requests:
        return f"{trials:,} trials"
    dollars = "price unknown" if usage.unpriced else f"${usage.usd:.4f}"
    return (
        f"{trials:,} trials, {usage.input_tokens:,} tokens in ({usage.cached_tokens:,} cached), "
        f"{usage.output_tokens:,} out, {dollars}"
    )

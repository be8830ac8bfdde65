"""Figures in words, the same in every report and on the command line."""

from toolhone.trials.trial import Usage
from toolhone.verdict.comparison import Comparison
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


def cost(trials: int, usage: Usage, sheets: int = 0) -> str:
    """Trials, tokens and dollars."""
    if sheets:
        return cost(trials, usage).replace("trials", f"trials on {sheets:,} sheets", 1)
    if not usage.requests:
        return f"{trials:,} trials"
    dollars = "price unknown" if usage.unpriced else f"${usage.usd:.4f}"
    return (
        f"{trials:,} trials, {usage.input_tokens:,} tokens in ({usage.cached_tokens:,} cached), "
        f"{usage.output_tokens:,} out, {dollars}"
    )


def lookups(comparison: Comparison | None) -> list[str]:
    """A line on the lookups among some cases, or none if there were none."""
    pairs = comparison.pairs if comparison else ()
    before = sum(any(trial.lookups for trial in pair.before) for pair in pairs)
    after = sum(any(trial.lookups for trial in pair.after) for pair in pairs)
    line = f"Lookups on the way, which are no misses: in {before} cases before, and {after} after"
    return [line] if before or after else []

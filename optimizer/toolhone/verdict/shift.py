"""Notices that the client itself has changed since the baseline was run.

A round puts the baseline to the client again on a few cases, which is a probe. If those results
differ by more than chance, the round runs a whole baseline of its own.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from toolhone.candidates.edits import BASELINE
from toolhone.inputs.cases import Case
from toolhone.record.history import History, Run
from toolhone.trials.trial import Phase
from toolhone.values import digest
from toolhone.verdict.pairs import mean, score
from toolhone.verdict.statistics import sign_flip_p

FIRST_PROBE = 16
WIDER_PROBE = 100
_WORTH_A_WIDER_PROBE = Fraction(1, 8)
_SHIFTED = Fraction(1, 100)


class Probe(NamedTuple):
    """The baseline's score on the probed cases, then and now."""

    then: float
    now: float
    p: Fraction
    """One-sided, in the direction of the change."""

    @property
    def is_suspicious(self) -> bool:
        """Whether more cases are worth probing."""
        return self.p <= _WORTH_A_WIDER_PROBE

    @property
    def shows_shift(self) -> bool:
        """Whether the earlier baseline can no longer be trusted."""
        return self.p <= _SHIFTED


def baseline_run(history: History) -> Run:
    """The run that start made."""
    run = history.complete(history.record.baseline)
    assert run is not None, "callers make sure that the baseline is complete"
    return run


def baseline_before(history: History, run: Run) -> Run:
    """The latest whole baseline before a round's run."""
    latest = baseline_run(history)
    for round in history.record.rounds:
        if run.header.id in round.runs:
            break
        if (earlier := history.complete(round)) and earlier.results(BASELINE):
            latest = earlier
    return latest


def baseline_for(history: History, run: Run) -> Run:
    """The baseline of a round's own time."""
    return run if run.results(BASELINE) else baseline_before(history, run)


def each_round_has_a_baseline(history: History) -> bool:
    """With nothing held out the round is the proof, which a shift too small to probe could fake."""
    setup = history.record.setup
    return setup.held_out_share == 0 and not setup.held_out and not setup.measure.deterministic


def probe_order(history: History) -> list[Case]:
    """One seen case of each family, in an order that no result has a part in.

    Empty where a probe is of no use, as with a deterministic client or too few families.
    """
    if each_round_has_a_baseline(history):
        return []
    one_each = {history.family(case): case for case in history.runnable}
    if history.record.setup.measure.deterministic or Fraction(1, 2 ** len(one_each)) > _SHIFTED:
        return []
    return [one_each[family] for family in sorted(one_each, key=digest)]


def probe(history: History, run: Run, cases: Sequence[Case], phase: Phase = "probe") -> Probe:
    """Compare a round's probe of some cases, or its own baseline, with the baseline before it."""
    metric = history.record.setup.metric
    then, now = baseline_before(history, run).results(BASELINE), run.results(BASELINE, phase)
    ids = [case.id for case in cases if case.id in then and case.id in now]
    before = [score(then[id], metric) for id in ids]
    after = [score(now[id], metric) for id in ids]
    changes = [new - old for old, new in zip(before, after, strict=True)]
    p = min(sign_flip_p(changes), sign_flip_p(-change for change in changes))
    return Probe(float(mean(before)), float(mean(after)), p)

"""Which trials each kind of run is made of.

A plan is a pure function from the trials stored so far to those wanted next. So going on with a
run that was cut short is the same as beginning it.
"""

import random
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from toolhone.candidates.edits import BASELINE, Candidate
from toolhone.errors import BudgetError, PermanentError
from toolhone.inputs.cases import Case
from toolhone.record.formats import Measure
from toolhone.record.history import History, Run
from toolhone.trials.trial import Job, Phase
from toolhone.verdict.arguments import REFERENCES, needing_references
from toolhone.verdict.comparison import Comparison, compare
from toolhone.verdict.guard import RECHECKS
from toolhone.verdict.looks import look_pairs, rechecked
from toolhone.verdict.standings import standings

_SILENT_TRIALS = 20


class Wanted(NamedTuple):
    """What a plan asks for next. With no jobs, the run is whole."""

    jobs: Sequence[Job] = ()
    later: int = 0
    """How many more it is sure to ask for after these."""
    stopped: Mapping[str, str] = {}
    """The candidates that racing stopped, and why."""


Shortfall = Callable[[int], str]
"""Why the limits do not cover so many more trials. Empty if they do."""

Plan = Callable[[Run, Shortfall], Wanted]


class SilentClient(PermanentError):
    """The client calls no tool at all, so the run's trials say nothing about the text."""


def jobs(
    cases: Sequence[str], arms: Sequence[str], trials: int, phase: Phase = "planned"
) -> list[Job]:
    """Each case on each arm. They take turns at going first, so a drifting client favours none."""
    return [
        Job(case, arm, phase)
        for number, case in enumerate(cases)
        for trial in range(trials)
        for arm in (arms[::-1] if (number + trial) % 2 else arms)
    ]


def ids(cases: Sequence[Case]) -> list[str]:
    """The cases' ids."""
    return [case.id for case in cases]


def baseline_only(
    cases: Sequence[Case], trials: int, allow_no_calls: bool, at_once: bool = False
) -> Plan:
    """The baseline on every case, after a few trials that show whether any tool is ever called.

    `at_once` sends those few with the rest, as sheets must be, to be dealt like any other arm's.
    """
    wanting_a_call = ids([case for case in cases if case.required])
    random.Random(0).shuffle(wanting_a_call)
    first = [] if allow_no_calls else jobs(wanting_a_call[:_SILENT_TRIALS], [BASELINE], 1)

    def plan(run: Run, shortfall: Shortfall) -> Wanted:
        rest = run.missing(jobs(ids(cases), [BASELINE], trials))
        if due := rest if at_once else run.missing(first):
            return Wanted(due, later=len(rest) - len(due))
        if first and not any(trial.calls or trial.lookups for trial in run.trials):
            raise SilentClient(
                f"The client called no tool in {len(first)} trials that expect one, so it is "
                "probably not given the tools. Check its settings. If the tools truly never "
                "trigger, set optimize.allow_no_calls."
            )
        return Wanted(rest)

    return plan


def head_to_head(history: History, cases: Sequence[Case], winner: str) -> Plan:
    """The baseline and the winner on some cases, for finish and for a confirmation."""

    def plan(run: Run, shortfall: Shortfall) -> Wanted:
        measure = run.header.measure
        planned = jobs(ids(cases), [BASELINE, winner], measure.trials)
        planned += reference_jobs(history, [history.candidate(winner)], cases, measure)
        if due := run.missing(planned):
            return Wanted(due)
        pairs = look_pairs(history, cases, run, winner, {})
        due = rechecks(run, winner, compare(history, pairs, measure))
        if measure.on_sheets and run.header.role == "finish":
            due = _rechecks_that_could_decide(history, run, winner, due)
        return Wanted(afforded(due, shortfall, "the guard's rechecks"))

    return plan


def _rechecks_that_could_decide(
    history: History, run: Run, winner: str, due: list[Job]
) -> list[Job]:
    """Rechecks take eight sheets, so they wait until the falls would disqualify the winner.

    They then take in the seen cases that went without one in its round.
    """
    setup = history.record.setup
    seen = next(s.seen for s in standings(history) if s.candidate.id == winner)
    assert seen is not None
    held = look_pairs(history, history.held_out, run, winner, setup.families)
    if not seen.on([*rechecked(history, seen.pairs, run, winner), *held]).objections:
        return []
    return due + rechecks(run, winner, seen.on([p for p in seen.pairs if not p.recheck_after]))


def reference_jobs(
    history: History, candidates: Sequence[Candidate], cases: Sequence[Case], measure: Measure
) -> list[Job]:
    """The trials that show which arguments the baseline gives steadily, where that matters."""
    needing = [] if measure.deterministic else needing_references(history, candidates, cases)
    return jobs(ids(needing), [BASELINE], REFERENCES, "reference")


def rechecks(run: Run, arm: str, comparison: Comparison) -> list[Job]:
    """The trials that the guard still needs. Candidates of one round share the baseline's."""
    suspects = comparison.guard.suspects(comparison.pairs)
    return run.missing(jobs(suspects, [BASELINE, arm], RECHECKS, "recheck"))


def afforded(due: list[Job], shortfall: Shortfall, purpose: str) -> list[Job]:
    """The jobs, if the limits cover them. A verdict never rests on trials that were left out."""
    if due and (reason := shortfall(len(due))):
        raise BudgetError(f"The verdict waits for {purpose}: {reason}. Raise the limit.")
    return due

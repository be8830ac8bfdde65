"""How each candidate did on the seen cases, and which one leads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from toolhone.candidates.edits import BASELINE, Candidate, applied
from toolhone.inputs.cases import Case
from toolhone.inputs.catalog import Catalog
from toolhone.record.history import History, Run
from toolhone.values import tokens
from toolhone.verdict.comparison import Comparison, guard_of
from toolhone.verdict.pairs import Trials, paired, passes, score
from toolhone.verdict.statistics import ALPHA, Number

Status = Literal["allowed", "worse", "disqualified", "stopped", "pending", "abandoned"]


@dataclass(frozen=True)
class Standing:
    candidate: Candidate
    status: Status
    why: str = ""
    seen: Comparison | None = None
    """Present if it ran on every seen case."""
    screen: Mapping[str, Trials] = field(default_factory=dict)
    fixed: Sequence[str] = ()

    @property
    def sets_the_pace(self) -> bool:
        """Whether racing holds the others to it. A loss within noise is no reason to run more."""
        if self.seen is None or self.status == "disqualified":
            return False
        return self.status == "allowed" or self.seen.p_worse > ALPHA


def baseline_run(history: History) -> Run:
    run = history.complete(history.record.baseline)
    assert run is not None, "callers make sure that the baseline is complete"
    return run


def failing(history: History) -> list[Case]:
    """The seen cases on which the baseline leaves something to gain."""
    results, metric = baseline_run(history).results(BASELINE), history.record.setup.metric
    return [case for case in history.seen if score(results[case.id], metric) < 1]


def standing(history: History, candidate: Candidate, run: Run) -> Standing:
    setup, baseline = history.record.setup, baseline_run(history)
    screen = run.results(candidate.id, "screen")
    if not run.results(candidate.id):
        before = baseline.results(BASELINE)
        fixed = [
            case.id
            for case in history.seen
            if case.id in screen
            and passes(case, screen[case.id])
            and not passes(case, before[case.id])
        ]
        why = run.header.stopped.get(candidate.id, "")
        return Standing(candidate, "stopped", why, None, screen, fixed)
    grouping = history.complete(history.record.grouping)
    pairs = paired(history.seen, baseline, run, candidate.id, setup.metric, grouping)
    seen = Comparison(pairs, guard_of(history, setup.measure), setup.metric)
    status: Status = "disqualified" if seen.objections else "worse" if seen.net < 0 else "allowed"
    why = "it loses more than it gains" if status == "worse" else "; ".join(seen.objections)
    return Standing(candidate, status, why, seen, screen, [pair.case.id for pair in seen.fixed])


def standings(history: History) -> list[Standing]:
    """One for each candidate tried, in order."""
    unrun: Status = "abandoned" if history.record.finish else "pending"
    return [
        standing(history, candidate, run)
        if (run := history.complete(round))
        else Standing(candidate, unrun, "its round is incomplete")
        for round in history.tried_rounds
        for candidate in round.candidates
    ]


def leader(history: History, field: Sequence[Standing]) -> Standing | None:
    """The best that the guard allows, if it gains at all. A tie goes to the shorter text."""
    nets = {s.candidate.id: s.seen.net for s in field if s.seen and s.status == "allowed"}
    best = max(nets.values(), default=0)
    tied = [s for s in field if best > 0 and nets.get(s.candidate.id) == best]
    return min(tied, key=lambda s: added_tokens(history.catalog, s.candidate), default=None)


def added_tokens(catalog: Catalog, candidate: Candidate) -> int:
    """What the candidate adds to a request that shows every tool."""
    pairs = zip(catalog.tools, applied(catalog, candidate.tools).tools, strict=True)
    return sum(tokens(new.raw) - tokens(old.raw) for old, new in pairs if new is not old)


def promise(history: History, own: Standing, screened: Sequence[Case]) -> Number:
    """What racing ranks by: the score on the screened cases, less what is known to be broken.

    A candidate that has only been screened is taken to break nothing. So with a deterministic
    client, racing stops only candidates that could not have won.
    """
    metric, ids = history.record.setup.metric, {case.id for case in screened}
    on_screen = sum(score(trials, metric) for trials in own.screen.values())
    if own.seen is None:
        return on_screen
    in_full = sum(score(pair.after, metric) for pair in own.seen.pairs if pair.case.id in ids)
    lost = own.seen.pairs if own.seen.guard.deterministic else own.seen.broken
    return max(on_screen, in_full) + sum(p.change for p in lost if p.case.id not in ids)

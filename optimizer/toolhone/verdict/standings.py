"""How each candidate did on the seen cases, and which one leads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from toolhone.candidates.edits import BASELINE, Candidate, applied, edits
from toolhone.inputs.cases import Case
from toolhone.inputs.catalog import Catalog
from toolhone.record.history import History, Run
from toolhone.values import tokens
from toolhone.verdict.arguments import with_arguments_checked
from toolhone.verdict.comparison import Comparison, compare
from toolhone.verdict.pairs import Trials, paired, passes, score
from toolhone.verdict.saving import counted_saving
from toolhone.verdict.shift import baseline_for, baseline_run
from toolhone.verdict.statistics import ALPHA, Number

__all__ = [
    "Standing",
    "Status",
    "added_tokens",
    "baseline_run",
    "failing",
    "leader",
    "racing_score",
    "rank_of",
    "standing",
    "standings",
    "tokens_added",
    "untested_tools",
]

Status = Literal["allowed", "worse", "disqualified", "stopped", "pending", "abandoned"]


@dataclass(frozen=True)
class Standing:
    """How one candidate did."""

    candidate: Candidate
    status: Status
    why: str = ""
    seen: Comparison | None = None
    """Present if it ran on every seen case."""
    screen: Mapping[str, Trials] = field(default_factory=dict)
    fixed: Sequence[str] = ()
    baseline: str = ""
    """The id of the run whose baseline it was compared with."""

    @property
    def does_harm(self) -> bool:
        """Whether it is known to be no use."""
        return self.status in ("disqualified", "worse")

    @property
    def sets_the_pace(self) -> bool:
        """Whether racing holds the others to it. A loss within noise is no reason to run more."""
        if self.seen is None or self.status == "disqualified":
            return False
        return self.status == "allowed" or self.seen.p_worse > ALPHA


def failing(history: History) -> list[Case]:
    """The seen cases on which the baseline leaves something to gain."""
    results, metric = baseline_run(history).results(BASELINE), history.record.setup.metric
    return [case for case in history.runnable if score(results[case.id], metric) < 1]


def standing(history: History, candidate: Candidate, run: Run) -> Standing:
    """A candidate's standing, from the run of its round."""
    setup, baseline = history.record.setup, baseline_for(history, run)
    screen = run.results(candidate.id, "screen")
    if not run.results(candidate.id):
        before = baseline_run(history).results(BASELINE)
        fixed = [
            case.id
            for case in history.runnable
            if case.id in screen
            and passes(case, screen[case.id])
            and not passes(case, before[case.id])
        ]
        why = run.header.stopped.get(candidate.id, "")
        return Standing(candidate, "stopped", why, None, screen, fixed)
    # The grouping run is of the first baseline's time.
    first = baseline is baseline_run(history)
    grouping = history.complete(history.record.grouping) if first else None
    pairs = paired(
        history.runnable, baseline, run, candidate.id, setup.metric, grouping, setup.families
    )
    seen = compare(history, with_arguments_checked(history, candidate, run, pairs))
    status: Status = "allowed"
    why = "; ".join(seen.objections)
    if why:
        status = "disqualified"
    elif seen.surplus < 0:
        status, why = "worse", "it loses more than it gains"
        if setup.goal == "tokens":
            why = "it loses more than the margin"
    fixed = [pair.case.id for pair in seen.fixed]
    return Standing(candidate, status, why, seen, screen, fixed, baseline.header.id)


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
    """The best by the goal among those that the guard allows. A tie goes to the earlier one."""
    best, best_rank = None, None
    for entry in field:
        rank = rank_of(history, entry)
        if rank and (best_rank is None or rank > best_rank):
            best, best_rank = entry, rank
    return best


def rank_of(history: History, entry: Standing) -> tuple[Number, Number] | None:
    """A candidate's place by the goal, the largest first. None if it cannot win."""
    if entry.seen is None or entry.status != "allowed":
        return None
    added = tokens_added(history, entry.candidate)
    return entry.seen.goal.rank(entry.seen.net, added, len(entry.seen.pairs))


def tokens_added(history: History, candidate: Candidate) -> int:
    """As a tokenizer counted them for its round, or else roughly."""
    counted = counted_saving(history, candidate)
    return counted.after - counted.before if counted else added_tokens(history.catalog, candidate)


def added_tokens(catalog: Catalog, candidate: Candidate) -> int:
    """Roughly what the candidate's tools add to a request that shows them all."""
    pairs = zip(catalog.tools, applied(catalog, candidate.tools).tools, strict=True)
    return sum(tokens(new.raw) - tokens(old.raw) for old, new in pairs if new is not old)


def untested_tools(catalog: Catalog, candidate: Candidate, cases: Sequence[Case]) -> list[str]:
    """The tools that the candidate edits, and that none of the cases asks for."""
    asked_for = {tool for case in cases for tool in case.allowed}
    changes = edits(catalog, candidate.tools)
    return sorted({edit.tool for edit in changes if not edit.of_instructions} - asked_for)


def racing_score(history: History, entry: Standing, screened: Sequence[Case]) -> Number:
    """What racing ranks by: the score on the screened cases, less what is known to be broken.

    A candidate that has only been screened is taken to break nothing. So with a deterministic
    client, racing stops only candidates that could not have won.
    """
    metric, ids = history.record.setup.metric, {case.id for case in screened}
    on_screen = sum(score(trials, metric) for trials in entry.screen.values())
    if (seen := entry.seen) is None:
        return on_screen
    in_full = sum(score(pair.after, metric) for pair in seen.pairs if pair.case.id in ids)
    lost = seen.pairs if seen.guard.deterministic else seen.broken
    return max(on_screen, in_full) + sum(p.change for p in lost if p.case.id not in ids)


def promise(history: History, own: Standing, screened: Sequence[Case]) -> Number:
    """`racing_score`, under its released name."""
    return racing_score(history, own, screened)

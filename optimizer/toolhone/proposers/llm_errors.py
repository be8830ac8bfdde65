"""Which tools the llm proposer rewrites, and which cases it is shown for each."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, zip_longest
from typing import NamedTuple

from toolhone.evidence.model import CandidateEvidence, CaseEvidence, Evidence, ToolScore

GOOD_ENOUGH_F1 = 0.9
"""Where Zhou et al. (arXiv 2606.30775) stop refining a tool."""
_SAMPLE = 5
_SUCCESSES = 10
"""Shown beside all of the errors, since the guard turns down a rewrite that breaks too many."""


class Examples(NamedTuple):
    """The cases that bear on one tool."""

    missed: list[CaseEvidence]
    stolen: list[CaseEvidence]
    """False positives."""
    crowded: list[CaseEvidence]
    """The search step put the tool ahead of the right one."""
    misused: list[CaseEvidence]
    """The right tools were called, but not as the case asks."""
    right: list[CaseEvidence]

    @property
    def errors(self) -> int:
        """The number of cases that went wrong, of all kinds."""
        return len(self.missed) + len(self.stolen) + len(self.crowded) + len(self.misused)

    def at_most(self, count: int) -> "Examples":
        """Keep only the first `count` cases of each kind."""
        return Examples._make(cases[:count] for cases in self)


@dataclass(frozen=True)
class StartingPoint:
    """How the text that is about to be rewritten does."""

    evidence: Evidence
    base: CandidateEvidence | None
    """None for the baseline."""

    @cached_property
    def scores(self) -> dict[str, ToolScore]:
        """Each tool's score under this text."""
        baseline: dict[str, ToolScore] = {tool.name: tool for tool in self.evidence.tools}
        return self.base.scores if self.base else baseline

    @cached_property
    def cases(self) -> dict[str, CaseEvidence]:
        """The seen cases by id, each with its failures under this text."""
        if self.base is None:
            return {case.id: case for case in self.evidence.cases}
        passing = {c.id: c.model_copy(update={"failures": []}) for c in self.evidence.cases}
        return passing | {case.id: case for case in self.base.failures}

    @cached_property
    def crowded(self) -> dict[str, list[str]]:
        """For each tool, the ids of cases in which the search put it ahead of the right one."""
        return _by_tool(
            (key, case.id)
            for case in self.cases.values()
            for failure in case.failures
            if failure.never_retrieved or failure.retrieved_not_chosen
            for key in failure.wrongly_retrieved
        )

    @cached_property
    def misused(self) -> dict[str, list[str]]:
        """For each tool, the ids of cases that reached it but failed an assertion."""
        misrouted = {i for s in self.scores.values() for i in s.false_negatives + s.false_positives}
        return _by_tool(
            (key, case.id)
            for case in self.cases.values()
            if case.failures and case.assertions and case.id not in misrouted
            for key in case.expect
        )

    def f1(self, key: str) -> float:
        """The tool's F1, or 1 if it has no score, since nothing is known to be wrong with it."""
        score = self.scores.get(key)
        return 1.0 if score is None or score.f1 is None else score.f1

    def rival(self, key: str) -> str | None:
        """The tool that this one is most often confused with, if any."""
        return self.scores[key].rival if key in self.scores else None

    def examples(self, key: str, sampled: bool, seed: str) -> Examples:
        """Choose the cases to show for a tool: all of its errors, or one step's sample.

        Any first few of a list are a fair spread.
        """
        score, shuffle = self.scores.get(key), random.Random(f"{seed} {key}")
        missed = score.false_negatives if score else []
        stolen = score.false_positives if score else []
        right = score.true_positives if score else []
        wrong = {*missed, *stolen, *self.misused.get(key, [])}
        crowded = [name for name in self.crowded.get(key, []) if name not in wrong]
        most_errors = _SAMPLE if sampled else None
        errors = [
            self._spread(ids, shuffle)[:most_errors]
            for ids in (missed, stolen, crowded, self.misused.get(key, []))
        ]
        successes = self._spread([name for name in right if name not in wrong], shuffle)
        successes.sort(key=lambda case: case.group != "protected")
        count = len(errors[0]) + len(errors[1]) if sampled else _SUCCESSES
        return Examples._make([*errors, successes[: count or _SAMPLE]])

    def _spread(self, ids: Sequence[str], shuffle: random.Random) -> list[CaseEvidence]:
        """Shuffle the cases.

        Each kind of confusion takes its turn, so that a common one does not hide the rest.
        """
        kinds: dict[tuple[str, ...], list[CaseEvidence]] = {}
        for name in shuffle.sample(list(ids), len(ids)):
            case = self.cases[name]
            kinds.setdefault((*case.expect, "", *called(case)), []).append(case)
        return [case for case in chain(*zip_longest(*kinds.values())) if case is not None]


def called(case: CaseEvidence) -> list[str]:
    """The tools that a case's failed trials called."""
    return list(dict.fromkeys(call["name"] for f in case.failures for call in f.calls))


def targets(start: StartingPoint, editable: Iterable[str], iterative: bool) -> list[str]:
    """The tools to rewrite, worst first."""
    ranked = sorted(editable, key=lambda key: (start.f1(key), key))
    if iterative:
        return [key for key in ranked if start.f1(key) < GOOD_ENOUGH_F1]
    weak = [key for key in ranked if start.f1(key) < GOOD_ENOUGH_F1 or key in start.misused]
    return weak or [key for key in ranked if start.f1(key) < 1 or key in start.crowded]


def _by_tool(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for key, case in dict.fromkeys(pairs):
        found.setdefault(key, []).append(case)
    return found

"""An optimization as it stands: its record, with the runs that the record names."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from toolhone.candidates.edits import Candidate
from toolhone.inputs.cases import Case
from toolhone.inputs.catalog import Catalog
from toolhone.record.formats import Record, Round, RunHeader, Stage
from toolhone.trials.trial import NO_USAGE, Phase, Trial, Usage


@dataclass
class Run:
    header: RunHeader
    cases: Sequence[Case] = ()
    """Its own, for a confirmation or an ordinary run."""
    trials: list[Trial] = field(default_factory=list)
    _scored: dict[tuple[str, Phase], dict[str, list[Trial]]] = field(default_factory=dict)

    def add(self, trial: Trial) -> None:
        self.trials.append(trial)
        if trial.passed is not None:
            by_case = self._scored.setdefault((trial.arm, trial.phase), {})
            by_case.setdefault(trial.case, []).append(trial)

    def results(self, arm: str, phase: Phase = "planned") -> Mapping[str, Sequence[Trial]]:
        """An arm's passed and failed trials, by case."""
        return self._scored.get((arm, phase), {})

    @property
    def scored(self) -> int:
        return sum(trial.passed is not None for trial in self.trials)

    @property
    def usage(self) -> Usage:
        return total_usage(trial.usage for trial in self.trials)

    @property
    def facts(self) -> dict[str, list[str]]:
        pairs = sorted({pair for trial in self.trials for pair in trial.facts.items()})
        return {key: [value for own, value in pairs if own == key] for key, _ in pairs}


@dataclass(eq=False)
class History:
    record: Record
    catalog: Catalog
    """The baseline's. Every arm of every run is made from it."""
    cases: Sequence[Case]
    runs: dict[str, Run]

    @cached_property
    def held_out(self) -> list[Case]:
        ids = set(self.record.setup.held_out)
        return [case for case in self.cases if case.id in ids]

    @cached_property
    def seen(self) -> list[Case]:
        ids = set(self.record.setup.held_out)
        return [case for case in self.cases if case.id not in ids]

    def complete(self, stage: Stage | None) -> Run | None:
        attempts = (self.runs[id] for id in (stage.runs if stage else ()))
        return next((run for run in attempts if run.header.status == "complete"), None)

    @property
    def tried_rounds(self) -> list[Round]:
        """Candidates count as tried once any trial of theirs has run."""
        rounds = self.record.rounds
        return [round for round in rounds if any(self.runs[id].scored for id in round.runs)]

    @property
    def tried(self) -> list[Candidate]:
        return [candidate for round in self.tried_rounds for candidate in round.candidates]

    @property
    def waiting(self) -> list[Candidate]:
        """Candidates carried over from an earlier optimization, until the first round runs them."""
        return [] if self.tried_rounds else self.record.setup.carried

    @property
    def room(self) -> int:
        return self.record.setup.max_variants - len(self.tried)

    @property
    def pending_round(self) -> Round | None:
        """The latest round that lacks trials. One that never ran gives way to any later round."""
        rounds, tried = self.record.rounds, self.tried_rounds
        live = [round for round in rounds if round in tried or round is rounds[-1]]
        return next((round for round in reversed(live) if not self.complete(round)), None)

    @property
    def usage(self) -> Usage:
        proposals = (Usage.from_json(proposal.usage) for proposal in self.record.proposals)
        return total_usage([*(run.usage for run in self.runs.values()), *proposals])

    @property
    def trials_spent(self) -> int:
        return sum(run.scored for run in self.runs.values())


def total_usage(usages: Iterable[Usage]) -> Usage:
    spent = [usage for usage in usages if usage != NO_USAGE]
    return Usage._make(map(sum, zip(*spent, strict=True))) if spent else NO_USAGE

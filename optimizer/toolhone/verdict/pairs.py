"""Step 2: each case's trials under the baseline and under one candidate, and its group."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from toolhone.candidates.edits import BASELINE
from toolhone.inputs.cases import PROTECTED, Case
from toolhone.inputs.spec import Metric
from toolhone.record.history import Run
from toolhone.trials.trial import Trial
from toolhone.verdict.statistics import Number

Group = Literal["protected", "inferred"]
Trials = Sequence[Trial]


@dataclass(frozen=True, slots=True)
class Pair:
    case: Case
    group: Group | None
    before: Trials
    after: Trials
    change: Number
    """In the metric, from planned trials only."""
    recheck_before: Trials = ()
    recheck_after: Trials = ()


def mean(values: Sequence[Number]) -> Number:
    """Exact, and a plain integer where it can be, since fractions are slow."""
    return values[0] if len(values) == 1 else Fraction(sum(values)) / max(len(values), 1)


def score(trials: Trials, metric: Metric = "pass_rate") -> Number:
    if metric == "pass_rate" and trials:
        passed = sum(bool(trial.passed) for trial in trials)
        return (
            passed // len(trials) if passed in (0, len(trials)) else Fraction(passed, len(trials))
        )
    return mean([trial.score(metric) for trial in trials])


def passes(case: Case, trials: Trials) -> bool:
    share = score(trials)
    return 2 * share > 1 if case.pass_threshold is None else float(share) >= case.pass_threshold


def group(case: Case, deciding: Run) -> Group | None:
    """`deciding` is the grouping run if there is one, and otherwise the baseline's."""
    if case.tagged(PROTECTED):
        return "protected"
    return "inferred" if passes(case, deciding.results(BASELINE)[case.id]) else None


def paired(
    cases: Sequence[Case],
    baseline: Run,
    run: Run,
    arm: str,
    metric: Metric,
    grouping: Run | None = None,
) -> list[Pair]:
    before, after = baseline.results(BASELINE), run.results(arm)
    again_before, again_after = run.results(BASELINE, "recheck"), run.results(arm, "recheck")
    return [
        Pair(
            case,
            group(case, grouping or baseline),
            before[case.id],
            after[case.id],
            score(after[case.id], metric) - score(before[case.id], metric),
            again_before.get(case.id, ()),
            again_after.get(case.id, ()),
        )
        for case in cases
    ]

"""Step 2: each case's trials under the baseline and under one candidate, and its group."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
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
    """One case, on the baseline's arm and on a candidate's."""

    case: Case
    group: Group | None
    before: Trials
    after: Trials
    change: Number
    """In the metric, from planned trials only."""
    recheck_before: Trials = ()
    recheck_after: Trials = ()
    family: str = ""
    references: Trials = ()
    """The baseline's trials that its arguments were held to, where arguments count."""


def mean(values: Sequence[Number]) -> Number:
    """The exact mean. It is a plain integer where it can be, since fractions are slow."""
    return values[0] if len(values) == 1 else Fraction(sum(values)) / max(len(values), 1)


def score(trials: Trials, metric: Metric = "pass_rate") -> Number:
    """A case's score: the mean over its trials."""
    if metric == "pass_rate" and trials:
        passed = sum(bool(trial.passed) for trial in trials)
        return (
            passed // len(trials) if passed in (0, len(trials)) else Fraction(passed, len(trials))
        )
    return mean([trial.score(metric) for trial in trials])


def passes(case: Case, trials: Trials) -> bool:
    """Whether enough of a case's trials passed: most of them, unless the case says otherwise."""
    share = score(trials)
    return 2 * share > 1 if case.pass_threshold is None else float(share) >= case.pass_threshold


def group(case: Case, deciding: Run) -> Group | None:
    """Which kind of regression case it is, by the grouping run or else the baseline's."""
    if case.tagged(PROTECTED):
        return "protected"
    return "inferred" if passes(case, deciding.results(BASELINE).get(case.id, ())) else None


def paired(
    cases: Sequence[Case],
    baseline: Run,
    run: Run,
    arm: str,
    metric: Metric,
    grouping: Run | None = None,
    families: Mapping[str, str] | None = None,
) -> list[Pair]:
    """A pair for each case, but for those that the baseline's run set aside."""
    before, again_before = baseline.results(BASELINE), run.results(BASELINE, "recheck")
    names = families or {}
    return [
        Pair(
            case,
            group(case, grouping or baseline),
            before[case.id],
            after,
            score(after, metric) - score(before[case.id], metric),
            again_before.get(case.id, ()),
            run.outcome(case.id, arm, "recheck") if case.id in again_before else (),
            names.get(case.id, case.wording),
        )
        for case in cases
        if case.id in before and (after := run.outcome(case.id, arm))
    ]


def with_rechecks(pairs: Sequence[Pair], run: Run, arm: str) -> list[Pair]:
    """The pairs, with any recheck that they got only in a later run."""
    before, after = run.results(BASELINE, "recheck"), run.results(arm, "recheck")

    def updated(pair: Pair) -> Pair:
        id = pair.case.id
        return replace(pair, recheck_before=before[id], recheck_after=after[id])

    on_both_arms = before.keys() & after.keys()
    return [updated(pair) if pair.case.id in on_both_arms else pair for pair in pairs]


def by_sheet(pairs: Iterable[Pair]) -> list[list[Pair]]:
    """The pairs of each set of paired sheets. Those on no sheet go by family."""
    sheets: dict[str, list[Pair]] = defaultdict(list)
    others = []
    for pair in pairs:
        if sheet := pair.after[0].sheet:
            sheets[sheet.requests].append(pair)
        else:
            others.append(pair)
    return [*sheets.values(), *by_family(others)]


def by_family(pairs: Iterable[Pair]) -> list[list[Pair]]:
    """The pairs of each family."""
    families: dict[str, list[Pair]] = defaultdict(list)
    for pair in pairs:
        families[pair.family or pair.case.wording].append(pair)
    return list(families.values())


def in_families(pairs: Iterable[Pair], value: Callable[[Pair], Number]) -> Number:
    """The sum of a value over pairs, with each family weighing as much as one case."""
    return sum(mean([value(pair) for pair in family]) for family in by_family(pairs))

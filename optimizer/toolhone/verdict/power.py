"""What gain these cases can prove, and how many more it would take."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import NormalDist

from pydantic import BaseModel

from toolhone.candidates.edits import BASELINE
from toolhone.errors import listed
from toolhone.inputs.cases import Case
from toolhone.record.history import History
from toolhone.verdict.pairs import Trials, mean, score
from toolhone.verdict.split import FEWEST_TO_SPLIT
from toolhone.verdict.standings import baseline_run
from toolhone.verdict.statistics import ALPHA

_POWER = 0.8
_FEW_SEEN_CASES = 5
_USUAL_SHARE_FIXED = 0.5


class Power(BaseModel):
    detectable_gain: float | None
    """The smallest gain that would be proved 4 times in 5. None if no gain would be."""
    headroom: float
    """The gain if every seen failure that edits can reach were fixed."""
    apply_in_reach: bool
    add_cases: int
    """How many more cases it would take to prove a fix of half of those failures."""
    editable_cases: int
    """Seen cases that expect an editable tool, or wrongly call one."""
    tools_needing_cases: list[str]
    unpassable_cases: list[str]
    """Seen cases that this client cannot pass, whatever the text."""
    summary: str


def cases_to_prove(gain: float, noise: float, alpha: float = float(ALPHA)) -> int:
    """How many cases prove a gain 4 times in 5. `noise` is a case's squared change with no gain."""
    normal, spread = NormalDist(), gain + noise
    needed = normal.inv_cdf(1 - alpha) * math.sqrt(spread)
    needed += normal.inv_cdf(_POWER) * math.sqrt(max(spread - gain**2, 0))
    # However large the gain, n cases cannot give a p below 2^-n.
    return max(math.ceil((needed / gain) ** 2), math.ceil(-math.log2(alpha) / gain))


def cases_to_add(history: History, gain: float, noise: float) -> int:
    """To the eval, so that a new optimization would hold out enough to prove the gain."""
    setup = history.record.setup
    if setup.held_out_share == 0 and not setup.held_out:
        needed = cases_to_prove(gain, noise, float(ALPHA) / setup.max_variants)
    else:
        share = len(setup.held_out) / len(history.cases) or setup.held_out_share
        needed = math.ceil(cases_to_prove(gain, noise) / share)
        needed = needed if setup.held_out else max(needed, FEWEST_TO_SPLIT)
    return max(0, needed - len(history.cases))


def power(history: History) -> Power:
    """From the seen cases, and only the number of held-out ones."""
    setup, seen = history.record.setup, history.seen
    results = baseline_run(history).results(BASELINE)
    editable = set(setup.editable)
    touched = [case for case in seen if _involves(case, results[case.id], editable)]
    unpassable = {case.id for case in seen if _unpassable(case, setup.measure.on.client)}
    gaps = (1 - score(results[c.id], setup.metric) for c in touched if c.id not in unpassable)
    headroom = float(sum(gaps) / len(seen))
    noise = _noise(history)
    in_sample = setup.held_out_share == 0 and not setup.held_out
    count = len(seen) if in_sample else len(setup.held_out)
    alpha = float(ALPHA) / (setup.max_variants if in_sample else 1)
    gains = (step / 1000 for step in range(1, 1001))
    detectable = next((g for g in gains if cases_to_prove(g, noise, alpha) <= count), None)
    add = cases_to_add(history, headroom * _USUAL_SHARE_FIXED, noise) if headroom else 0
    per_tool = Counter(tool for case in seen for tool in set(case.required))
    thin = sorted(
        (t for t in editable if per_tool[t] < _FEW_SEEN_CASES), key=lambda t: (per_tool[t], t)
    )
    in_reach = detectable is not None and detectable <= headroom
    return Power(
        detectable_gain=detectable,
        headroom=headroom,
        apply_in_reach=in_reach,
        add_cases=add,
        editable_cases=len(touched),
        tools_needing_cases=thin[:50],
        unpassable_cases=sorted(unpassable)[:50],
        summary=_summary(count, in_sample, detectable, headroom, add, thin, len(unpassable)),
    )


def _summary(
    count: int,
    in_sample: bool,
    detectable: float | None,
    headroom: float,
    add: int,
    thin: Sequence[str],
    unpassable: int,
) -> str:
    cases = f"{count} {'' if in_sample else 'held-out '}cases"
    proves = f"a gain of {detectable * 100:.1f} points or more" if detectable else "no gain"
    parts = [
        f"{cases} can prove {proves}; edits can reach failures worth {headroom * 100:.0f} points."
    ]
    if detectable is None or detectable > headroom:
        parts.insert(0, "APPLY IS OUT OF REACH:")
    if add:
        parts.append(f"To prove a fix of half of them, add about {add} cases.")
    elif not headroom:
        parts.append("Add cases that the client gets wrong.")
    if thin:
        parts.append(f"Under {_FEW_SEEN_CASES} seen cases: {listed(thin, 8)}.")
    if unpassable:
        parts.append(
            f"The search client makes one call, with no arguments and no answer, "
            f"so it cannot pass {unpassable} seen cases."
        )
    return " ".join(parts)


def _involves(case: Case, trials: Trials, editable: set[str]) -> bool:
    called = {call.name for trial in trials for call in trial.calls}
    return not case.triggered or bool(editable & {*case.required, *case.forbid, *called})


def _unpassable(case: Case, client: str) -> bool:
    calls = [call for call in case.triggered.calls if call.required] if case.triggered else []
    count = case.assertions.call_count
    several = len(calls) > 1 or (count is not None and count.least > 1)
    return client == "search" and (several or case.needs_answer or any(c.arguments for c in calls))


def _noise(history: History) -> float:
    """Twice the variance of a case's score, from all of the baseline's repeats."""
    setup = history.record.setup
    runs = [baseline_run(history), history.complete(history.record.grouping)]
    variances = []
    for case in history.seen:
        trials = [trial for run in runs if run for trial in run.results(BASELINE)[case.id]]
        scores = [trial.score(setup.metric) for trial in trials]
        centre = mean(scores) if len(set(scores)) > 1 else scores[0]
        variances.append(sum((s - centre) ** 2 for s in scores) / max(len(scores) - 1, 1))
    return 2 * float(sum(variances)) / len(variances) / setup.measure.trials

"""Problems that wording will not fix."""

from collections import Counter
from functools import lru_cache

from pydantic import BaseModel

from toolhone.errors import listed
from toolhone.record.history import History
from toolhone.verdict.comparison import Comparison
from toolhone.verdict.duplicates import conflicts
from toolhone.verdict.recommendation import Verdict
from toolhone.verdict.routing import Routing

# The gap that Zhou et al. (arXiv 2606.30775) saw for tools whose scopes overlap.
_SEEN_GAIN = 0.2
_HELD_OUT_GAIN = 0.05
_FEWEST_CASES = 8
_STILL_CONFUSED = 0.25
"""Mix-ups with the one rival, as a share of the tool's cases. Fewer would name it by chance."""


class Finding(BaseModel):
    tool: str | None = None
    rival: str | None = None
    text: str


@lru_cache(maxsize=1)  # the result and both reports each ask
def diagnose(history: History, verdict: Verdict) -> list[Finding]:
    """Tools whose scopes overlap, and cases whose labels clash."""
    return _overlaps(verdict) + [
        Finding(
            text=f"The cases {listed((case.id for case in group), 6)} are near-identical but "
            "expect different tools. Check their labels, or merge the tools."
        )
        for group in conflicts(history.seen)[:10]
    ]


def _overlaps(verdict: Verdict) -> list[Finding]:
    seen, held = verdict.seen, verdict.measured
    if seen is None or held is None or verdict.basis == "in-sample":
        return []
    (seen_before, seen_after), (before, after) = routings(seen), routings(held)
    cases = Counter(tool for pair in held.pairs for tool in set(pair.case.required))
    findings: list[Finding] = []
    for tool in sorted(tool for tool, count in cases.items() if count >= _FEWEST_CASES):
        on_seen = _f1(seen_after, tool) - _f1(seen_before, tool)
        on_held = _f1(after, tool) - _f1(before, tool)
        rival = after.rivals.get(tool)
        mixed_up = after.flows.get((tool, rival), 0) + after.flows.get((rival, tool), 0)
        stuck = on_held < _HELD_OUT_GAIN and mixed_up >= max(2, _STILL_CONFUSED * cases[tool])
        told = any((other.tool, other.rival) == (rival, tool) for other in findings)
        if on_seen > _SEEN_GAIN and stuck and rival and not told:
            text = (
                f"{tool} gained {on_seen * 100:.0f} points of F1 on seen cases but "
                f"{round(on_held * 100)} on its {cases[tool]} held-out ones, where it is still "
                f"confused with {rival}. Unless a stray word explains that, their scopes "
                "overlap and wording won't fix it: merge them, or redraw the line between them."
            )
            findings.append(Finding(tool=tool, rival=rival, text=text))
    return findings


def routings(comparison: Comparison) -> tuple[Routing, Routing]:
    """Where requests went under the baseline, and under the candidate."""
    return (
        Routing((pair.case, pair.before) for pair in comparison.pairs),
        Routing((pair.case, pair.after) for pair in comparison.pairs),
    )


def _f1(routing: Routing, tool: str) -> float:
    return routing.tools[tool].f1 or 0.0

"""Step 3: what a candidate may not break. Every count here is of families."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from toolhone.errors import listed
from toolhone.verdict.pairs import Pair, Trials, by_family, in_families, mean, passes, score
from toolhone.verdict.statistics import ALPHA, Number, p_in_words, sign_flip_p

RECHECKS = 4
NO_TOOL = "requests that need no tool"
_BROKEN_BY = 3
_PASSES_OF_A_LIVE_TOOL = 5


@dataclass(frozen=True)
class Guard:
    """The rules by which a candidate is disqualified, whatever it gains."""

    max_regression: float
    destructive: frozenset[str]
    deterministic: bool
    ruled_wrong: frozenset[tuple[str, str]] = frozenset()
    """The id and wording of each case whose label the user has ruled wrong."""

    def suspects(self, pairs: Sequence[Pair]) -> list[str]:
        """The ids of the cases to recheck."""
        if self.deterministic:
            return []
        return [pair.case.id for pair in pairs if _fell(pair) or self._may_stray(pair)]

    def broken(self, pairs: Sequence[Pair]) -> list[Pair]:
        """The regression cases that fell, unless a recheck put that down to chance."""
        return [pair for pair in pairs if _is_broken(pair)]

    def strays(self, pair: Pair) -> set[str]:
        """The destructive tools that the candidate newly and wrongly calls on this case."""
        tools = self._wrongly_called(pair, _called(pair.after))
        return {tool for tool in tools if self._only(tool)._rise(pair) > 0}

    def objections(self, pairs: Sequence[Pair]) -> list[str]:
        """Why the candidate is disqualified. Empty if it is allowed."""
        counted = self.counted(pairs)
        return [*self._regressions(counted), *self.harmed_tools(pairs), *self._stray_calls(counted)]

    def harmed_tools(self, pairs: Sequence[Pair]) -> list[str]:
        """The objections that are about one tool's cases."""
        counted = self.counted(pairs)
        return [*worse_tools(counted), *_dead_tools(counted)]

    def counted(self, pairs: Sequence[Pair]) -> list[Pair]:
        """The pairs whose labels stand."""
        return [pair for pair in pairs if (pair.case.id, pair.case.wording) not in self.ruled_wrong]

    def _regressions(self, pairs: Sequence[Pair]) -> Iterator[str]:
        if protected := [pair.case.id for pair in self.broken(pairs) if pair.group == "protected"]:
            yield f"it breaks {len(protected)} tagged regression ({listed(protected, 5)})"
        inferred = [pair for pair in pairs if pair.group == "inferred"]
        lost, families = in_families(inferred, _is_broken), len(by_family(inferred))
        if lost > Fraction(str(self.max_regression)) * families:
            noun = "cases" if families == len(inferred) else "families"
            yield (
                f"it breaks {round(float(lost), 1):g} of the {families} {noun} that passed, "
                f"more than max_regression ({self.max_regression:.0%})"
            )

    def _stray_calls(self, pairs: Sequence[Pair]) -> Iterator[str]:
        strayed = [pair for pair in pairs if self.strays(pair)]
        on_protected = [pair for pair in strayed if pair.group == "protected"]
        if strayed and in_families(pairs, self._rise) > 0:
            yield f"it draws more unexpected calls in all to {self._named(strayed)}"
        elif on_protected:
            yield f"on a protected case, it draws unexpected calls to {self._named(on_protected)}"

    def _named(self, strayed: Sequence[Pair]) -> str:
        tools = sorted({tool for pair in strayed for tool in self.strays(pair)})
        return f"the destructive {listed(tools, 5)} ({listed((p.case.id for p in strayed), 5)})"

    def _only(self, tool: str) -> "Guard":
        """Counted alone, since a call that moves from one destructive tool to another is new."""
        return replace(self, destructive=frozenset([tool]))

    def _may_stray(self, pair: Pair) -> bool:
        tools = self._wrongly_called(pair, _called(pair.after))
        return any(self._only(tool)._planned_rise(pair) > 0 for tool in tools)

    def _rise(self, pair: Pair) -> Number:
        """The change in a case's unexpected destructive calls. A rise must survive its recheck."""
        rise = self._planned_rise(pair)
        if rise <= 0 or not pair.recheck_after:
            return rise
        before, after = (
            sum(self._stray_counts(pair, trials))
            for trials in (pair.recheck_before, pair.recheck_after)
        )
        return rise if after - before >= (_BROKEN_BY if before else 1) else 0

    def _planned_rise(self, pair: Pair) -> Number:
        if not self.destructive:
            return 0
        before, after = (self._stray_counts(pair, trials) for trials in (pair.before, pair.after))
        return mean(after) - mean(before) if any(before + after) else 0

    def _stray_counts(self, pair: Pair, trials: Trials) -> list[int]:
        return [len(self._wrongly_called(pair, _called([trial]))) for trial in trials]

    def _wrongly_called(self, pair: Pair, called: set[str]) -> set[str]:
        return pair.case.expectation.unexpected(called & self.destructive)


def allowance(max_regression: float, inferred: int) -> int:
    """How many inferred families a candidate may break."""
    return int(Fraction(str(max_regression)) * inferred)


def worse_tools(pairs: Sequence[Pair]) -> Iterator[str]:
    """An objection for each tool that is significantly worse, corrected across tools."""
    by_tool = _by_tool(pairs)
    for tool, its_pairs in by_tool.items():
        losses = [-sum(pair.change for pair in family) for family in by_family(its_pairs)]
        if (p := sign_flip_p(losses)) <= ALPHA / len(by_tool):
            yield f"it makes {tool} significantly worse ({p_in_words(p)})"


def _dead_tools(pairs: Sequence[Pair]) -> Iterator[str]:
    for tool, its_pairs in _by_tool(pairs).items():
        if any(score(pair.after) for pair in its_pairs):
            continue
        had = len(by_family(pair for pair in its_pairs if passes(pair.case, pair.before)))
        if had >= _PASSES_OF_A_LIVE_TOOL:
            yield f"it leaves no pass to {tool}, which had {had}"


def _by_tool(pairs: Sequence[Pair]) -> dict[str, list[Pair]]:
    by_tool: dict[str, list[Pair]] = defaultdict(list)
    for pair in pairs:
        for tool in set(pair.case.required) or [NO_TOOL]:
            by_tool[tool].append(pair)
    return dict(sorted(by_tool.items()))


def _fell(pair: Pair) -> bool:
    """Whether a regression case's pass share fell by half or more."""
    return pair.group is not None and 0 < score(pair.before) >= 2 * score(pair.after)


def _is_broken(pair: Pair) -> bool:
    """With a deterministic client there is no recheck, and a fall is a break."""
    if not _fell(pair):
        return False
    lost = _passed(pair.recheck_before) - _passed(pair.recheck_after)
    return not pair.recheck_after or lost >= _BROKEN_BY


def _passed(trials: Trials) -> int:
    return sum(bool(trial.passed) for trial in trials)


def _called(trials: Trials) -> set[str]:
    return {call.name for trial in trials for call in trial.calls}

"""Step 3: what a candidate may not break."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

from toolhone.errors import listed
from toolhone.verdict.pairs import Pair, Trials, score
from toolhone.verdict.statistics import ALPHA, Number, p_in_words, sign_flip_p

RECHECKS = 4
_BROKEN_BY = 3


@dataclass(frozen=True)
class Guard:
    max_regression: float
    destructive: frozenset[str]
    deterministic: bool

    def suspects(self, pairs: Sequence[Pair]) -> list[str]:
        """The cases to recheck."""
        if self.deterministic:
            return []
        return [pair.case.id for pair in pairs if _fell(pair) or self._new_strays(pair)]

    def broken(self, pairs: Sequence[Pair]) -> list[Pair]:
        """With no recheck (a deterministic client, or no budget for one) a fall is a break."""
        return [
            pair
            for pair in pairs
            if _fell(pair)
            and (
                not pair.recheck_after
                or _passed(pair.recheck_before) - _passed(pair.recheck_after) >= _BROKEN_BY
            )
        ]

    def objections(self, pairs: Sequence[Pair]) -> list[str]:
        """Why the candidate is disqualified. Empty if it is allowed."""
        return [*self._regressions(pairs), *worse_tools(pairs), *self._stray_calls(pairs)]

    def _regressions(self, pairs: Sequence[Pair]) -> Iterator[str]:
        broken = self.broken(pairs)
        if protected := [pair.case.id for pair in broken if pair.group == "protected"]:
            yield f"it breaks {len(protected)} tagged regression ({listed(protected, 5)})"
        lost, inferred = len(broken) - len(protected), sum(p.group == "inferred" for p in pairs)
        if lost > allowance(self.max_regression, inferred):
            yield (
                f"it breaks {lost} of the {inferred} cases that passed, "
                f"more than max_regression ({self.max_regression:.0%})"
            )

    def strays(self, pair: Pair) -> set[str]:
        """The destructive tools that the candidate newly and wrongly calls on this case."""
        tools = self._new_strays(pair)
        if tools and pair.recheck_after:
            tools &= _called(pair.recheck_after) - _called(pair.recheck_before)
        return tools

    def _stray_calls(self, pairs: Sequence[Pair]) -> Iterator[str]:
        cases = defaultdict(list)
        for pair in pairs:
            for tool in self.strays(pair):
                cases[tool].append(pair.case.id)
        for tool, ids in sorted(cases.items()):
            yield f"it draws new, unexpected calls to the destructive {tool} ({listed(ids, 5)})"

    def _new_strays(self, pair: Pair) -> set[str]:
        if not self.destructive:
            return set()
        new = (_called(pair.after) - _called(pair.before)) & self.destructive
        # A case that lists no calls has no view on them, beyond what it forbids.
        return new - pair.case.allowed if pair.case.triggered else new & set(pair.case.forbid)


def allowance(max_regression: float, inferred: int) -> int:
    """How many inferred cases a candidate may break."""
    return int(Fraction(str(max_regression)) * inferred)


def _fell(pair: Pair) -> bool:
    """Whether a regression case's pass share fell by half or more."""
    return pair.group is not None and 0 < score(pair.before) >= 2 * score(pair.after)


def worse_tools(pairs: Sequence[Pair]) -> Iterator[str]:
    losses: dict[str, list[Number]] = defaultdict(list)
    for pair in pairs:
        for tool in set(pair.case.required) or ["requests that need no tool"]:
            losses[tool].append(-pair.change)
    for tool, own in sorted(losses.items()):
        if sum(own) > 0 and (p := sign_flip_p(own)) <= ALPHA / len(losses):
            yield f"it makes {tool} significantly worse ({p_in_words(p)})"


def _passed(trials: Trials) -> int:
    return sum(bool(trial.passed) for trial in trials)


def _called(trials: Trials) -> set[str]:
    return {call.name for trial in trials for call in trial.calls}

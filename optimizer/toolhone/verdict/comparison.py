"""Steps 3 and 4 on one set of cases: the baseline against one candidate."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from toolhone.inputs.spec import Metric
from toolhone.record.formats import Measure
from toolhone.record.history import History
from toolhone.verdict import statistics
from toolhone.verdict.guard import Guard
from toolhone.verdict.pairs import Pair, mean, passes, score
from toolhone.verdict.statistics import Gain, Number


@dataclass(frozen=True)
class Comparison:
    pairs: Sequence[Pair]
    guard: Guard
    metric: Metric

    @cached_property
    def net(self) -> Number:
        return sum(pair.change for pair in self.pairs)

    @cached_property
    def _changes(self) -> list[Number]:
        """Copies of one request are one piece of evidence, so they flip together."""
        by_request: dict[str, Number] = defaultdict(int)
        for pair in self.pairs:
            if pair.change:
                by_request[pair.case.wording] += pair.change
        return list(by_request.values())

    @cached_property
    def p(self) -> Fraction:
        return statistics.sign_flip_p(self._changes)

    @cached_property
    def p_worse(self) -> Fraction:
        return statistics.sign_flip_p(-change for change in self._changes)

    @cached_property
    def gain(self) -> Gain:
        return statistics.gain([pair.change for pair in self.pairs], self.p)

    @cached_property
    def before(self) -> float:
        return float(mean([score(pair.before, self.metric) for pair in self.pairs]))

    @cached_property
    def after(self) -> float:
        return float(mean([score(pair.after, self.metric) for pair in self.pairs]))

    @cached_property
    def fixed(self) -> list[Pair]:
        return [p for p in self.pairs if passes(p.case, p.after) and not passes(p.case, p.before)]

    @cached_property
    def broken(self) -> list[Pair]:
        return self.guard.broken(self.pairs)

    @cached_property
    def strayed(self) -> list[Pair]:
        """The cases with a new, unexpected call to a destructive tool."""
        return [pair for pair in self.pairs if self.guard.strays(pair)]

    @cached_property
    def objections(self) -> list[str]:
        return self.guard.objections(self.pairs)

    def on(self, pairs: Sequence[Pair]) -> "Comparison":
        return Comparison(pairs, self.guard, self.metric)


def guard_of(history: History, measure: Measure) -> Guard:
    destructive = (tool.key for tool in history.catalog.tools if tool.marked("destructiveHint"))
    return Guard(history.record.setup.max_regression, frozenset(destructive), measure.deterministic)

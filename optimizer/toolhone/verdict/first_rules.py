"""The rules of the first release. A record that they judged must always open to the same verdict.

They count cases and not families, object to any new destructive call, and give each look a whole
0.025. Change nothing here but wording.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from toolhone.errors import listed
from toolhone.record.history import History
from toolhone.verdict import advice, statistics
from toolhone.verdict.comparison import Comparison, compare, figures
from toolhone.verdict.guard import Guard, worse_tools
from toolhone.verdict.looks import Basis, Confirmed
from toolhone.verdict.pairs import Pair, Trials, paired
from toolhone.verdict.recommendation import Verdict, shows_half, with_confirmation
from toolhone.verdict.standings import Standing
from toolhone.verdict.statistics import ALPHA, Gain


@dataclass(frozen=True)
class FirstGuard(Guard):
    """The guard of the first release."""

    def suspects(self, pairs: Sequence[Pair]) -> list[str]:
        fell = set(Guard(self.max_regression, frozenset(), self.deterministic).suspects(pairs))
        drew = {p.case.id for p in pairs if not self.deterministic and self._newly_called(p)}
        return [pair.case.id for pair in pairs if pair.case.id in fell | drew]

    def strays(self, pair: Pair) -> set[str]:
        tools = self._newly_called(pair)
        if tools and pair.recheck_after:
            tools &= _called(pair.recheck_after) - _called(pair.recheck_before)
        return tools

    def objections(self, pairs: Sequence[Pair]) -> list[str]:
        counted = _each_case_alone(self.counted(pairs))
        return [*self._regressions(counted), *worse_tools(counted), *self._stray_calls(counted)]

    def harmed_tools(self, pairs: Sequence[Pair]) -> list[str]:
        return list(worse_tools(_each_case_alone(self.counted(pairs))))

    def _stray_calls(self, pairs: Sequence[Pair]) -> Iterator[str]:
        cases = defaultdict(list)
        for pair in pairs:
            for tool in self.strays(pair):
                cases[tool].append(pair.case.id)
        for tool, ids in sorted(cases.items()):
            yield f"it draws new, unexpected calls to the destructive {tool} ({listed(ids, 5)})"

    def _newly_called(self, pair: Pair) -> set[str]:
        return self._wrongly_called(pair, _called(pair.after) - _called(pair.before))


@dataclass(frozen=True)
class FirstComparison(Comparison):
    """Its test counts each wording once, and its interval counts each case."""

    @cached_property
    def gain(self) -> Gain:
        return statistics.gain([pair.change for pair in self.pairs], self.p)


def decide_by_first_rules(history: History, field: Sequence[Standing], winner: Standing) -> Verdict:
    """The verdict that the first release gives."""
    record, seen, arm = history.record, winner.seen, winner.candidate.id
    assert record.finish is not None and seen is not None
    verdict = Verdict("inconclusive", "", "", field, "in-sample", winner, seen, seen)
    if run := history.complete(record.finish):
        held = paired(history.held_out, run, run, arm, record.setup.metric)
        verdict = replace(verdict, overall=seen.on([*seen.pairs, *held]))
        known = {case.wording for case in history.seen}
        if fresh := [pair for pair in held if pair.case.wording not in known]:
            basis: Basis = "reused" if record.finish.opened_by else "held-out"
            verdict = replace(verdict, basis=basis, measured=seen.on(fresh))
    verdict = _tested(history, verdict)
    for confirmation in record.confirmations:
        if run := history.complete(confirmation):
            pairs = paired(run.cases, run, run, arm, record.setup.metric)
            confirmed = Confirmed(confirmation, compare(history, pairs, confirmation.measure))
            verdict = replace(verdict, confirmations=[*verdict.confirmations, confirmed])
            verdict = _confirmed(history, verdict, confirmed)
    return verdict


def _tested(history: History, verdict: Verdict) -> Verdict:
    overall, held, tried = verdict.overall, verdict.measured, len(verdict.standings)
    assert overall is not None and held is not None
    objections = overall.objections or held.guard.harmed_tools(held.pairs)
    if objections or overall.net < 0:
        reason = "; ".join(objections) or f"it shows {figures(overall)}"
        return verdict.for_harm(
            f"The winner fails with the held-out cases, whatever it gains: {reason}."
        )
    if overall.p > ALPHA / tried:
        why = (
            f"The winner's {figures(overall)} could be chance: with {tried} tried, "
            f"p must be at most {float(ALPHA / tried):.2g}."
        )
        return verdict.saying("inconclusive", why, _start_anew(history))
    if verdict.basis != "in-sample":
        return _on_held_out(history, verdict)
    why = f"The winner gains {figures(overall)}, on the cases that it was written from."
    if history.record.setup.held_out_share == 0:
        return verdict.saying("apply", f"{why} The eval holds none out.")
    return verdict.saying("provisional", why, _new_cases(history, overall))


def _on_held_out(history: History, verdict: Verdict) -> Verdict:
    held, seen = verdict.measured, verdict.seen
    assert held is not None and seen is not None
    if held.p <= ALPHA:
        why = f"The winner passes the guard, and gains {figures(held)} that were held out."
        return verdict.saying("apply", why)
    shows = f"The winner gains {figures(seen)} that were seen, and {figures(held)} held out."
    if shows_half(held, seen):
        why = f"{shows} Those are too few to prove it."
        return verdict.saying("provisional", why, _new_cases(history, held))
    why = f"{shows} Most of the gain does not carry over to new requests."
    return verdict.saying("inconclusive", why, f"{advice.AFTER_MEMORISING} {_start_anew(history)}")


def _confirmed(history: History, verdict: Verdict, confirmed: Confirmed) -> Verdict:
    confirmation, comparison = confirmed.confirmation, confirmed.comparison
    if verdict.recommendation == "provisional" and confirmation.new_cases and not confirmed.failure:
        ids = set(confirmation.held_out)
        pairs = [pair for pair in comparison.pairs if pair.case.id in ids]
        # Held-out results stand unless they were measured again: leaving cases out drops none.
        if verdict.measured and verdict.basis != "in-sample":
            rerun = {pair.case.wording for pair in pairs}
            pairs += [pair for pair in verdict.measured.pairs if pair.case.wording not in rerun]
        basis: Basis = "reused" if verdict.basis == "reused" else "held-out"
        verdict = _on_held_out(
            history, replace(verdict, measured=comparison.on(pairs), basis=basis)
        )
    return with_confirmation(verdict, confirmed)


def _new_cases(history: History, measured: Comparison) -> str:
    return advice.new_cases(history, measured, float(ALPHA), len(history.held_out))


def _start_anew(history: History) -> str:
    return f"Add new cases, and start anew from {history.record.id}."


def _each_case_alone(pairs: Sequence[Pair]) -> list[Pair]:
    return [replace(pair, family=str(number)) for number, pair in enumerate(pairs)]


def _called(trials: Trials) -> set[str]:
    return {call.name for trial in trials for call in trial.calls}

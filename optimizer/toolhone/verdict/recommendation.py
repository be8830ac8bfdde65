"""Steps 4 to 7: from a finished optimization's runs to its recommendation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from toolhone.record.formats import Confirmation
from toolhone.record.history import History
from toolhone.verdict.comparison import Comparison, guard_of
from toolhone.verdict.guard import worse_tools
from toolhone.verdict.pairs import paired
from toolhone.verdict.power import cases_to_add, cases_to_prove, power
from toolhone.verdict.standings import Standing, standings
from toolhone.verdict.statistics import ALPHA, p_in_words

Recommendation = Literal["apply", "provisional", "reject", "inconclusive"]
Basis = Literal["held-out", "reused", "in-sample"]

_AGAIN = (
    "The held-out cases are now seen, so add as many new ones, and start anew from this "
    "optimization (--from, or from_id)."
)


@dataclass(frozen=True)
class Confirmed:
    confirmation: Confirmation
    comparison: Comparison

    @property
    def failure(self) -> str:
        """Why it does not confirm the gain. Empty if it does."""
        own = self.comparison
        return "; ".join(own.objections) or ("" if own.p <= ALPHA else f"it shows {figures(own)}")


@dataclass(frozen=True, eq=False)
class Verdict:
    recommendation: Recommendation
    why: str
    settle: str
    """What would settle it. Empty for apply."""
    standings: Sequence[Standing]
    basis: Basis = "in-sample"
    winner: Standing | None = None
    measured: Comparison | None = None
    """Where the gain comes from: the held-out cases, or the seen ones where there are none."""
    overall: Comparison | None = None
    """Seen and held-out cases together."""
    confirmations: Sequence[Confirmed] = ()

    @property
    def seen(self) -> Comparison | None:
        return self.winner.seen if self.winner else None


def figures(comparison: Comparison) -> str:
    gain = comparison.gain
    return (
        f"{gain.estimate * 100:+.1f} points on {len(comparison.pairs)} cases ({p_in_words(gain.p)})"
    )


def decide(history: History) -> Verdict:
    """For an optimization whose finish is complete."""
    record, field = history.record, standings(history)
    assert record.finish is not None
    winner = next((s for s in field if s.candidate.id == record.finish.winner), None)
    if winner is None or winner.seen is None:
        return _without_winner(history, field)
    verdict = Verdict("inconclusive", "", "", field, "in-sample", winner, winner.seen, winner.seen)
    if run := history.complete(record.finish):
        held = paired(history.held_out, run, run, winner.candidate.id, record.setup.metric)
        verdict = replace(verdict, overall=winner.seen.on([*winner.seen.pairs, *held]))
        # A tagged case may repeat a seen request, and then shows nothing about new ones.
        known = {case.wording for case in history.seen}
        if fresh := [pair for pair in held if pair.case.wording not in known]:
            basis: Basis = "reused" if record.finish.opened_by else "held-out"
            verdict = replace(verdict, basis=basis, measured=winner.seen.on(fresh))
    verdict = _tested(history, verdict)
    for confirmation in record.confirmations:
        if run := history.complete(confirmation):
            pairs = paired(run.cases, run, run, winner.candidate.id, record.setup.metric)
            guard = guard_of(history, confirmation.measure)
            confirmed = Confirmed(confirmation, Comparison(pairs, guard, record.setup.metric))
            verdict = _confirmed(history, verdict, confirmed)
    return verdict


def _without_winner(history: History, field: Sequence[Standing]) -> Verdict:
    if not field:
        return Verdict("inconclusive", "No candidate was tried.", "Start anew and try one.", field)
    settle = "Start anew, with candidates that answer the failures in the evidence."
    if all(standing.status in ("disqualified", "worse") for standing in field):
        return Verdict("reject", "Every candidate was disqualified or is worse.", settle, field)
    why = "No candidate that the guard allows did better than the baseline on the seen cases."
    return Verdict("inconclusive", why, f"{settle} {power(history).summary}", field)


def _tested(history: History, verdict: Verdict) -> Verdict:
    """Steps 3 and 4 on all cases, and then step 5."""
    overall, tried = verdict.overall, len(verdict.standings)
    assert overall is not None
    objections = overall.objections or _harm_on_held_out(verdict)
    if objections or overall.net < 0:
        reason = "; ".join(objections) or f"it shows {figures(overall)}"
        return _fallen(
            verdict, f"The winner fails with the held-out cases, whatever it gains: {reason}."
        )
    if overall.p > ALPHA / tried:
        why = (
            f"The winner's {figures(overall)} could be chance: with {tried} tried, "
            f"p must be at most {float(ALPHA / tried):.2g}."
        )
        return replace(verdict, why=why, settle=_more_cases(history, verdict))
    if verdict.basis != "in-sample":
        return _on_held_out(history, verdict)
    why = f"The winner gains {figures(overall)}, on the cases that it was written from."
    if history.record.setup.held_out_share == 0:
        return replace(verdict, recommendation="apply", why=f"{why} The eval holds none out.")
    settle = _new_cases(history, overall)
    return replace(verdict, recommendation="provisional", why=why, settle=settle)


def _harm_on_held_out(verdict: Verdict) -> list[str]:
    """A tool's gain on seen cases must not hide its loss on the others."""
    held = verdict.measured
    return list(worse_tools(held.pairs)) if held and verdict.basis != "in-sample" else []


def _on_held_out(history: History, verdict: Verdict) -> Verdict:
    held, seen = verdict.measured, verdict.seen
    assert held is not None and seen is not None
    if held.p <= ALPHA:
        why = f"The winner passes the guard, and gains {figures(held)} that were held out."
        return replace(verdict, recommendation="apply", why=why, settle="")
    shows = f"The winner gains {figures(seen)} that were seen, and {figures(held)} held out"
    if 2 * held.net * len(seen.pairs) >= seen.net * len(held.pairs):
        why = f"{shows}. Those are too few to prove it."
        settle = _new_cases(history, held)
        return replace(verdict, recommendation="provisional", why=why, settle=settle)
    why = f"{shows}. Most of the gain does not carry over to new requests."
    settle = f"Describe what users intend, not the seen cases. {_more_cases(history, verdict)}"
    return replace(verdict, recommendation="inconclusive", why=why, settle=settle)


def _confirmed(history: History, verdict: Verdict, confirmed: Confirmed) -> Verdict:
    verdict = replace(verdict, confirmations=[*verdict.confirmations, confirmed])
    own, confirmation = confirmed.comparison, confirmed.confirmation
    if verdict.recommendation not in ("apply", "provisional"):
        return verdict
    client = confirmation.measure.on.model or confirmation.measure.on.client
    if confirmed.failure:
        why = f"A confirmation on {client} failed: {confirmed.failure}."
        if own.objections or own.net < 0:
            return _fallen(verdict, why)
        settle = "Optimize on that client itself, or start anew with more cases."
        return replace(verdict, recommendation="inconclusive", why=why, settle=settle)
    if verdict.recommendation == "provisional" and confirmation.new_cases:
        ids = set(confirmation.held_out)
        again = [pair for pair in own.pairs if pair.case.id in ids]
        # Held-out results stand unless they were measured again: leaving cases out drops none.
        rerun = {pair.case.wording for pair in again}
        earlier = (
            verdict.measured.pairs if verdict.measured and verdict.basis != "in-sample" else ()
        )
        held = own.on([*again, *(pair for pair in earlier if pair.case.wording not in rerun)])
        basis: Basis = "reused" if verdict.basis == "reused" else "held-out"
        verdict = _on_held_out(history, replace(verdict, measured=held, basis=basis))
    return replace(verdict, why=f"{verdict.why} A confirmation on {client} shows {figures(own)}.")


def _fallen(verdict: Verdict, why: str) -> Verdict:
    """The winner did harm. That rejects the lot only if the others had fallen too."""
    others = (s.status for s in verdict.standings if s is not verdict.winner)
    lost = all(status in ("disqualified", "worse") for status in others)
    settle = f"Mend the text for the cases that it harms. {_AGAIN}"
    return replace(
        verdict, recommendation="reject" if lost else "inconclusive", why=why, settle=settle
    )


def _noise(comparison: Comparison) -> float:
    squares = float(sum(pair.change**2 for pair in comparison.pairs)) / len(comparison.pairs)
    return max(0.0, squares - comparison.gain.estimate)


def _more_cases(history: History, verdict: Verdict) -> str:
    own, again = verdict.measured, f"start anew from {history.record.id}"
    assert own is not None
    if own.net <= 0:
        return f"With more cases, {again}. {power(history).summary}"
    count = max(10, cases_to_add(history, own.gain.estimate, _noise(own)))
    return f"To prove a gain of this size, add about {count} cases and {again}.{_thin(history)}"


def _new_cases(history: History, own: Comparison) -> str:
    count = max(10, cases_to_prove(own.gain.estimate, _noise(own)) - len(history.held_out))
    return (
        f"Add about {count} new cases to the eval, and finish with a confirmation.{_thin(history)}"
    )


def _thin(history: History) -> str:
    tools = power(history).tools_needing_cases
    return f" Begin with {', '.join(tools[:8])}." if tools else ""

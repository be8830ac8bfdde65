"""What a reader of the result should know, beyond its figures."""

from collections import Counter
from collections.abc import Iterator

from toolhone.candidates.edits import BASELINE, edits
from toolhone.errors import listed
from toolhone.inputs.cases import AGENT_AUTHOR
from toolhone.record.history import History, Run
from toolhone.values import clip
from toolhone.verdict import shift
from toolhone.verdict.arguments import unfilled_parameters
from toolhone.verdict.recommendation import Verdict
from toolhone.verdict.standings import untested_tools

_REASON_CHARS = 300
_A_FULL_SHEET = 5


def cautions(history: History, verdict: Verdict | None) -> list[str]:
    """The warnings. Until there is a verdict, they come from the seen cases only."""
    record = history.record
    found = [*record.setup.warnings, *(record.rounds[-1].warnings if record.rounds else ())]
    found += [*_about_authors(history, verdict), *_about_runs(history, verdict)]
    found += [warning for run in history.runs.values() for warning in unrunnable_cases(run)]
    found += _about_shifts(history)
    found += [*_about_confirmations(history), *_about_sheets(history)]
    found += [
        f"The user ruled the label of case {ruling.case} wrong, so the guard ignores it: "
        f'"{ruling.reason}"'
        for ruling in record.rulings
    ]
    if verdict:
        found += _about_the_winner(history, verdict)
    return list(dict.fromkeys(found))


def untested(history: History, verdict: Verdict) -> list[str]:
    """The tools whose new text no case put to the test."""
    if verdict.winner is None or verdict.overall is None:
        return []
    cases = [pair.case for pair in verdict.overall.pairs]
    return untested_tools(history.catalog, verdict.winner.candidate, cases)


def untested_parameters(history: History, verdict: Verdict) -> list[str]:
    """The parameters whose new text no case put to the test."""
    if verdict.winner is None or verdict.overall is None:
        return []
    return unfilled_parameters(history, verdict.winner.candidate, verdict.overall.pairs)


def _about_the_winner(history: History, verdict: Verdict) -> Iterator[str]:
    record = history.record
    if tools := untested(history, verdict):
        yield f"Untested: no case asks for {listed(tools, 50)}, whose text the winner changes."
    if parameters := untested_parameters(history, verdict):
        yield (
            f"Untested: no case filled {len(parameters)} parameters whose text the winner changes "
            f"({listed(parameters, 8)})."
        )
    looks = [look for look in (record.finish, *record.confirmations) if look]
    if sources := sorted({source for look in looks for source in look.opened_by}):
        yield (
            f"Some held-out cases had been shown by {listed(sources, 3)}. Whoever read that may "
            "have written for them, so only other cases can prove the gain."
        )


def _about_authors(history: History, verdict: Verdict | None) -> Iterator[str]:
    record, measured = history.record, verdict.measured if verdict else None
    cases = [pair.case for pair in measured.pairs] if measured else history.seen
    authors = {str(case.meta("author")) for case in cases if case.meta("labelled_by") == "model"}
    sources = [record.setup.source, *(c.source for c in record.confirmations if c.new_cases)]
    inline = any(s.kind == "inline" and "cases" in (s.document or {}) for s in sources)
    tested = history.held_out or (verdict and verdict.basis != "in-sample")
    if tested and (inline or authors & {AGENT_AUTHOR, record.setup.proposer_model}):
        yield (
            "Whoever proposes the candidates may have written the held-out cases too, so the gain "
            "may be smaller on real requests. Confirm it on cases from someone else."
        )


def unrunnable_cases(run: Run) -> Iterator[str]:
    """A warning for each case that a run gave up on."""
    set_aside = run.set_aside
    for (case, arm), whole_reason in run.given_up.items():
        reason = clip(whole_reason, _REASON_CHARS)
        if arm == BASELINE and case in set_aside:
            yield f"Case {case} cannot be run, and is set aside: {reason}"
        elif arm != BASELINE and case not in set_aside:
            yield f'Case {case} cannot be run under "{arm}", which counts against it: {reason}'


def _about_sheets(history: History) -> Iterator[str]:
    wanting_a_call = {case.id for case in history.cases if case.required}
    answered = [(t.sheet, t) for run in history.runs.values() for t in run.trials if t.sheet]
    asked = Counter(sheet.id for sheet, trial in answered if trial.case in wanting_a_call)
    called = {sheet.id for sheet, trial in answered if trial.calls}
    if not_fresh := {sheet.id for sheet, _ in answered if not sheet.fresh}:
        yield (
            f"{len(not_fresh)} sheets were answered by someone who had seen more of this "
            "optimization. If a held-out one is among them, the verdict is provisional at best."
        )
    if blank := [id for id, count in asked.items() if count >= _A_FULL_SHEET and id not in called]:
        yield f"No call at all was given on the sheets {listed(blank, 5)}. Was the answerer lazy?"


def _about_shifts(history: History) -> Iterator[str]:
    for round in history.record.rounds:
        if (run := history.complete(round)) and run.results(BASELINE):
            change = shift.probe(history, run, history.runnable, "planned")
            if change.shows_shift or not shift.each_round_has_a_baseline(history):
                yield (
                    f"The client has shifted: on unchanged text it scored {change.then:.0%}, and "
                    f"now scores {change.now:.0%}. From {listed(c.id for c in round.candidates)} "
                    "on, candidates are compared with a baseline of their own time."
                )


def _about_confirmations(history: History) -> Iterator[str]:
    for confirmation in history.record.confirmations:
        measure = confirmation.measure
        client = measure.on.model or measure.on.client
        trials = sum(history.runs[id].scored for id in confirmation.runs)
        if confirmation.abandoned and trials:
            yield f"A confirmation on {client} was dropped after {trials} trials, unscored."
        elif confirmation.new_cases and not measure.same_client(history.record.setup.measure):
            yield f"New cases were measured on {client}, which is not the optimization's client."


def _about_runs(history: History, verdict: Verdict | None) -> Iterator[str]:
    if round := history.pending_round:
        names = listed(candidate.id for candidate in round.candidates)
        fate = "was abandoned" if history.record.finish else "is not scored yet"
        yield f"The round with {names} is incomplete, and {fate}."
    headers = [run.header for run in history.runs.values() if run.header.status == "complete"]
    moved = {key for header in headers for key in header.moved}
    if verdict and verdict.winner:
        moved &= {edit.tool for edit in edits(history.catalog, verdict.winner.candidate.tools)}
    if moved:
        yield (
            f"The live text of {listed(sorted(moved))} has moved since the baseline, which "
            "trials kept. Merge any new text with it by hand."
        )
    reported = [header.measure.on.facts for header in headers if header.role != "confirmation"]
    for fact in ("agent_version", "model", "code"):
        values = sorted({value for facts in reported for value in facts.get(fact, ())})
        if len(values) > 1:
            yield f"The client's {fact} changed between trials: {listed(values)}."

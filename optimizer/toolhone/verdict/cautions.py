"""What a reader of the result should know, beyond its figures."""

from collections.abc import Iterator

from toolhone.candidates.edits import edits
from toolhone.errors import listed
from toolhone.inputs.cases import AGENT_AUTHOR
from toolhone.record.history import History
from toolhone.verdict.recommendation import Verdict


def cautions(history: History, verdict: Verdict | None) -> list[str]:
    """Until there is a verdict, these come from the seen cases only."""
    record = history.record
    found = [*record.setup.warnings, *(record.rounds[-1].warnings if record.rounds else ())]
    found += [*_about_cases(history, verdict), *_about_runs(history, verdict)]
    found += _about_confirmations(history)
    if verdict and verdict.basis == "reused" and record.finish:
        found.append(
            f"Held-out cases had been opened by {listed(record.finish.opened_by, 3)}. Whoever "
            "read that may have written for them, and every further look makes a fluke likelier."
        )
    return list(dict.fromkeys(found))


def _about_cases(history: History, verdict: Verdict | None) -> Iterator[str]:
    record, measured = history.record, verdict.measured if verdict else None
    cases = [pair.case for pair in measured.pairs] if measured else history.seen
    authors = {str(case.meta("author")) for case in cases if case.meta("labelled_by") == "model"}
    sources = [record.setup.source, *(own.source for own in record.confirmations if own.new_cases)]
    inline = any(own.kind == "inline" and "cases" in (own.document or {}) for own in sources)
    tested = history.held_out or (verdict and verdict.basis != "in-sample")
    if tested and (inline or authors & {AGENT_AUTHOR, record.setup.proposer_model}):
        yield (
            "Whoever proposes the candidates may have written the held-out cases too, so the gain "
            "may be smaller on real requests. Confirm it on cases from someone else."
        )
    known = {case.wording for case in history.seen}
    if (repeats := len(history.seen) - len(known)) > len(history.seen) / 20:
        yield f"{repeats} seen cases repeat another's request. The test counts each request once."
    if verdict and (copies := sum(case.wording in known for case in history.held_out)):
        yield f"{copies} held-out cases repeat a seen request, and are left out of the gain."


def _about_confirmations(history: History) -> Iterator[str]:
    for own in history.record.confirmations:
        client = own.measure.on.model or own.measure.on.client
        if own.abandoned and (trials := sum(history.runs[id].scored for id in own.runs)):
            yield f"A confirmation on {client} was dropped after {trials} trials, unscored."
        elif own.new_cases and not own.measure.same_client(history.record.setup.measure):
            yield f"New cases were measured on {client}, which is not the optimization's client."


def _about_runs(history: History, verdict: Verdict | None) -> Iterator[str]:
    if round := history.pending_round:
        names = listed(candidate.id for candidate in round.candidates)
        fate = "was abandoned" if history.record.finish else "is pending; retry runs it in full"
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
    own = [header.measure.on.facts for header in headers if header.role != "confirmation"]
    for fact in ("agent_version", "model", "code"):
        if len(values := sorted({value for facts in own for value in facts.get(fact, ())})) > 1:
            yield f"The client's {fact} changed between trials: {listed(values)}."

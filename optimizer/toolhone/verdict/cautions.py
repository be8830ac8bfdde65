"""What a reader of the result should know, beyond its figures."""

from collections import Counter
from collections.abc import Iterator

from toolhone.candidates.edits import edits
from toolhone.errors import listed
from toolhone.record.history import History
from toolhone.verdict.recommendation import Verdict

AGENT_AUTHOR = "mcp-agent"
"""The `author` of cases that came over MCP."""


def cautions(history: History, verdict: Verdict | None) -> list[str]:
    """Until there is a verdict, these come from the seen cases only."""
    record = history.record
    found = [*record.setup.warnings, *(record.rounds[-1].warnings if record.rounds else ())]
    found += [*_about_cases(history, verdict), *_about_runs(history, verdict)]
    if verdict and verdict.basis == "reused" and record.finish:
        found.append(
            f"Held-out cases had been opened by {listed(record.finish.opened_by, 3)}. Whoever "
            "read that may have written for them, and every further look makes a fluke likelier."
        )
    return list(dict.fromkeys(found))


def _about_cases(history: History, verdict: Verdict | None) -> Iterator[str]:
    setup = history.record.setup
    cases = history.held_out if verdict else history.seen
    authors = {str(case.meta("author")) for case in cases if case.meta("labelled_by") == "model"}
    if history.held_out and (
        (setup.source.kind == "inline" and "cases" in (setup.source.document or {}))
        or AGENT_AUTHOR in authors
        or setup.proposer_model in authors
    ):  # fmt: skip
        yield (
            "The proposer may have written the held-out cases too, so the gain may be smaller "
            "on real requests. Confirm it on cases from someone else."
        )
    uses = Counter(case.wording for case in history.seen)
    if (repeats := len(history.seen) - len(uses)) > len(history.seen) / 20:
        yield (
            f"{repeats} seen cases repeat another's request. The test counts each as separate "
            'evidence, which overstates it: remove them, and use "trials" to repeat.'
        )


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
    for fact in ("agent_version", "model"):
        if len(values := sorted({value for facts in own for value in facts.get(fact, ())})) > 1:
            yield f"The client's {fact} changed between trials: {listed(values)}."

"""recommendation.md"""

import re
from collections.abc import Iterable, Iterator, Sequence

from toolhone.candidates.edits import edits
from toolhone.candidates.facts import changes, facts, findings
from toolhone.errors import listed
from toolhone.record.history import History
from toolhone.report.phrases import (
    BASES,
    cost,
    facts_note,
    interval,
    lookups,
    saving_headline,
    tokens_in_words,
)
from toolhone.values import clip
from toolhone.verdict.cautions import cautions, untested_parameters
from toolhone.verdict.diagnosis import diagnose
from toolhone.verdict.pairs import Pair
from toolhone.verdict.recommendation import Verdict
from toolhone.verdict.saving import saving
from toolhone.verdict.standings import tokens_added

_FIXED_SHOWN = 30


def recommendation(history: History, verdict: Verdict) -> str:
    """The whole file. Short of apply, the harmed cases come before the text."""
    text, cases = list(_text(history, verdict)), list(_cases(verdict))
    blocks = [
        *_verdict(history, verdict),
        *_bullets("Warnings", cautions(history, verdict)),
        *_bullets("Diagnosis", [finding.text for finding in diagnose(history, verdict)]),
        *(text + cases if verdict.recommendation == "apply" else cases + text),
        *_candidates(history, verdict),
    ]
    return "\n\n".join(blocks) + "\n"


def _verdict(history: History, verdict: Verdict) -> Iterator[str]:
    record, on = history.record, history.record.setup.measure.on
    yield f"# {_plain(record.eval)}: {verdict.recommendation}"
    if headline := saving_headline(history, verdict):
        yield f"**{_plain(headline)}**"
    yield _plain(verdict.why)
    if verdict.settle:
        yield f"What would settle it: {_plain(verdict.settle)}"
    lines = []
    if verdict.winner and (measured := verdict.measured):
        lines += [
            f"Best candidate: {verdict.winner.candidate.id}",
            f"Gain: {interval(measured.gain)}, {BASES[verdict.basis]}",
            f"{record.setup.metric}: {measured.before:.1%} before, {measured.after:.1%} after",
            f"Catalog: {tokens_in_words(saving(history, verdict.winner.candidate, measured))}",
        ]
    for confirmed in verdict.confirmations:
        confirmed_on = confirmed.confirmation.measure.on
        outcome = f"failed, since {confirmed.failure}" if confirmed.failure else "passed"
        gain = interval(confirmed.comparison.gain)
        lines.append(
            f"Confirmation on {confirmed_on.model or confirmed_on.client}: {gain}; {outcome}"
        )
    lines += [
        f"Measured on: {on.client}{f' ({on.model})' if on.model else ''}. {on.note}",
        f"Cases: {len(history.seen)} seen, {len(history.held_out)} held out",
        *lookups(verdict.measured),
        f"Cost: {cost(history.trials_spent, history.usage, history.sheets)}",
        f"Optimization: {record.id}",
    ]
    yield "\n".join(f"- {_plain(line)}" for line in lines)


def _text(history: History, verdict: Verdict) -> Iterator[str]:
    if verdict.winner is None:
        return
    if verdict.recommendation == "apply":
        yield "## The text to paste"
        yield (
            "It was measured as a whole, so use all of it or none. patch.json has the tools' part."
        )
    else:
        yield "## The best candidate's text"
        yield f"The verdict is {verdict.recommendation}, so this and patch.json are for reference."
    if history.record.setup.base_text:
        yield "It goes on top of the base variant's text."
    text, by_model = verdict.winner.candidate.tools, history.record.facts
    yield facts_note(facts(history.catalog, text, by_model))
    for edit in (edit for edit in edits(history.catalog, text) if edit.pointer == "/name"):
        yield f"### {_plain(edit.tool)}: name"
        yield _fenced(edit.new or "")
    for change, places in changes(history.catalog, text).items():
        first = places[0]
        yield f"### {_plain(first.tool)}: {_plain(first.pointer[1:])}"
        if others := [f"{edit.tool} {edit.pointer[1:]}" for edit in places[1:]]:
            yield f"And wherever else the old text stands: {_plain(listed(others, 5))}."
        yield _fenced(change.new) if change.new else "Remove this text."
        dropped, claimed = findings(change, by_model)
        notes = [*(f"Drops: {fact}" for fact in dropped), *(f"Claims: {fact}" for fact in claimed)]
        if notes:
            yield "\n".join(f"- {_plain(note)}" for note in notes)
    if parameters := untested_parameters(history, verdict):
        yield f"## Edited parameters that no case filled: {len(parameters)}"
        yield _plain(", ".join(parameters))


def _cases(verdict: Verdict) -> Iterator[str]:
    if overall := verdict.overall:
        if overall.strayed:
            yield from _case_table("New destructive calls", overall.strayed, len(overall.strayed))
        yield from _case_table("Cases broken", overall.broken, len(overall.broken))
        yield from _case_table("Cases fixed", overall.fixed, _FIXED_SHOWN)
    else:
        for entry in verdict.standings:
            if entry.seen and entry.seen.strayed:
                title = f"New destructive calls under {_plain(entry.candidate.id)}"
                yield from _case_table(title, entry.seen.strayed, len(entry.seen.strayed))
    for number, confirmed in enumerate(verdict.confirmations, 1):
        broken = confirmed.comparison.broken
        yield from _case_table(f"Cases broken in confirmation {number}", broken, len(broken))


def _case_table(title: str, pairs: Sequence[Pair], most: int) -> Iterator[str]:
    yield f"## {title}: {len(pairs)}" + (f" (the first {most})" if len(pairs) > most else "")
    rows = [
        (
            pair.case.id,
            clip(pair.case.input, 160),
            ", ".join(pair.case.required) or "no tool",
            next((t.reason for t in (*pair.after, *pair.before) if t.reason), ""),
        )
        for pair in pairs[:most]
    ]
    if rows:
        yield _table(("case", "request", "expects", "the failing trial"), rows)


def _candidates(history: History, verdict: Verdict) -> Iterator[str]:
    rows = [
        (
            entry.candidate.id,
            entry.status + (f": {entry.why}" if entry.why else ""),
            interval(entry.seen.gain) if entry.seen else "not measured",
            str(len(entry.fixed)),
            (", ".join(p.case.id for p in entry.seen.broken) or "none")
            if entry.seen
            else "not measured",
            f"{tokens_added(history, entry.candidate):+}",
            entry.candidate.description,
        )
        for entry in verdict.standings
    ]
    if rows:
        yield "## Candidates"
        yield "These figures are from the seen cases, which the candidates were written from."
        yield _table(
            ("id", "on seen cases", "gain", "fixed", "broken", "tokens", "hypothesis"), rows
        )


def _bullets(title: str, lines: Sequence[str]) -> Iterator[str]:
    if lines:
        yield f"## {title}"
        yield "\n".join(f"- {_plain(line)}" for line in lines)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *([_plain(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _plain(text: str) -> str:
    """On one line, and read as text by Markdown. An underscore within a word already is."""
    return re.sub(r"[\\`*\[\]<>|~&#]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(text.split()))


def _fenced(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text}\n{fence}"

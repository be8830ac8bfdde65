"""The `llm` proposer: a model rewrites tools from their errors (Zhou et al., arXiv 2606.30775).

It keeps no state. Its own earlier candidates, known by their ids, tell it which step is next.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from toolhone.candidates.check import Rules, check_candidates
from toolhone.candidates.edits import Edit, applied, edits
from toolhone.candidates.shape import as_list
from toolhone.errors import InputError, ToolhoneError, listed
from toolhone.evidence.model import CandidateEvidence
from toolhone.inputs.spec import LlmProposer
from toolhone.proposers import llm_prompt
from toolhone.proposers.brief import Brief
from toolhone.proposers.llm_errors import StartingPoint, targets
from toolhone.proposers.llm_pages import Layout, Page, name_pages
from toolhone.providers.prices import estimate_usd
from toolhone.providers.text import json_in
from toolhone.providers.wire import Prompt, said
from toolhone.providers.writer import Writer, open_writer, work_through
from toolhone.values import Json, clip, tokens

_FROM_NAME = "llm-from-name"
_REWRITE = "llm-rewrite"
_STEP = "llm-step-{}"
_MOST_TOOLS = 500
_HYPOTHESIS_CHARS = 1000
_TOKENS_A_TOOL = 150


class _Plan(NamedTuple):
    name: str
    base: Mapping[str, Json]
    """The text to build on."""
    instructions: str
    pages: list[Page]


async def propose_rewrite(options: LlmProposer, brief: Brief) -> list[Json]:
    """Have a model write one candidate, or none when the strategy has run its course."""
    plan = _plan(options, brief)
    if plan is None:
        return []
    draft = _Draft(plan.name, brief.rules, plan.base)
    async with open_writer(options, brief.afford, brief.spend) as writer:
        undone, error = await work_through(
            plan.pages, lambda page: _ask(writer, plan.instructions, page, draft)
        )
    if undone:
        keys = [key for page in undone for key in page.keys]
        brief.warn(f"The proposer did not rewrite {listed(keys)}: {error}")
    return [draft.candidate(plan.pages)]


def estimate_rewrite_usd(options: LlmProposer, brief: Brief) -> float | None:
    """About what `propose_rewrite` costs, reasoning tokens aside. None if no price is known."""
    plan = _plan(options, brief)
    if plan is None:
        return 0.0
    sizes = [
        (tokens([plan.instructions, p.text]), len(p.keys) * _TOKENS_A_TOOL) for p in plan.pages
    ]
    costs = [estimate_usd(options.provider, options, *size) for size in sizes]
    return None if None in costs else sum(cost or 0.0 for cost in costs)


def _plan(options: LlmProposer, brief: Brief) -> _Plan | None:
    evidence = brief.evidence
    if min(evidence.variants_left, brief.rules.room) < 1:
        return None
    tried = {c.id for c in evidence.candidates} | {c.id for c in brief.rules.earlier}
    if options.from_name and _FROM_NAME not in tried:
        return _Plan(_FROM_NAME, {}, llm_prompt.FROM_NAME, _by_name(brief))
    if options.strategy == "iterative":
        name = next(step for step in map(_STEP.format, count(1)) if step not in tried)
        base = _best(evidence.candidates)
    elif _REWRITE in tried:
        return None
    else:
        name, base = _REWRITE, _best([c for c in evidence.candidates if c.id == _FROM_NAME])
    pages = _by_errors(options, brief, base, name)
    instructions = llm_prompt.rewrite_instructions(evidence, brief.ranking)
    if not pages:
        return None
    return _Plan(name, base.tools if base else {}, instructions, pages)


class _Draft:
    """The candidate, as a change from the baseline. It grows by one checked reply at a time."""

    def __init__(self, name: str, rules: Rules, base: Mapping[str, Json]) -> None:
        self._name = name
        self._rules = rules
        self._edits = {(e.tool, e.pointer): e for e in edits(rules.catalog, base)}
        self._hypotheses: dict[str, str] = {}

    def add(self, reply: str, page: Page) -> None:
        """Check a reply and merge its edits into the draft.

        Raises InputError, with every problem, and leaves the draft as it was.
        """
        found = json_in(reply)
        if found is None:
            raise InputError('The reply holds no valid JSON object with "tools".')
        items = [i | {"id": self._name} if isinstance(i, dict) else i for i in as_list(found)]
        page_rules = replace(self._rules, editable=page.keys, earlier=(), room=1)
        (new,) = check_candidates(items, page_rules)
        merged = self._merged(new.tools)
        check_candidates([{"id": self._name, "tools": _as_text(merged)}], self._rules)
        self._edits = merged
        self._hypotheses[page.keys[0]] = new.description

    def candidate(self, pages: Sequence[Page]) -> Json:
        """The draft as a candidate, with its hypotheses joined in the order of `pages`."""
        hypotheses = filter(None, (self._hypotheses.get(page.keys[0]) for page in pages))
        description = clip(" ".join(dict.fromkeys(hypotheses)), _HYPOTHESIS_CHARS)
        return {"id": self._name, "description": description, "tools": _as_text(self._edits)}

    def _merged(self, text: Mapping[str, Json]) -> dict[tuple[str, str], Edit]:
        """The draft's edits with a reply's laid over them.

        A reply is a change from the text that it was shown, and may undo an earlier edit.
        """
        shown = applied(self._rules.catalog, _as_text(self._edits))
        return self._edits | {(edit.tool, edit.pointer): edit for edit in edits(shown, text)}


async def _ask(writer: Writer, instructions: str, page: Page, draft: _Draft) -> None:
    reply = await writer.write(Prompt(instructions, [said(page.text)]))
    try:
        return draft.add(reply, page)
    except InputError as refusal:
        mend = llm_prompt.MEND.format(problems=refusal)
    messages = [said(page.text), said(reply.strip() or "(nothing)", "assistant"), said(mend)]
    reply = await writer.write(Prompt(instructions, messages))
    try:
        return draft.add(reply, page)
    except InputError as refusal:
        raise ToolhoneError(
            f"The proposer, {writer.who}, wrote a candidate that was refused twice. Propose "
            f"again, use a stronger model, or write one yourself. The problems:\n{refusal}"
        ) from None


def _best(candidates: Sequence[CandidateEvidence]) -> CandidateEvidence | None:
    """The one to build on. None stands for the baseline."""
    sound = [c for c in candidates if c.status == "allowed" and (c.gain or 0) > 0]
    return max(sound, key=lambda candidate: candidate.gain or 0, default=None)


def _by_name(brief: Brief) -> list[Page]:
    if brief.evidence.regime in ("all-tools", "pool", "sheets"):
        brief.warn(
            "from_name tends to hurt when the client sees all of its tools, as this one does. "
            "It helps where a search step picks them."
        )
    editable = [tool for tool in brief.rules.catalog.tools if tool.key in brief.rules.editable]
    new = [tool for tool in editable if not tool.description.strip()]
    return list(name_pages(_capped([tool.key for tool in new or editable], brief)))


def _by_errors(
    options: LlmProposer, brief: Brief, base: CandidateEvidence | None, seed: str
) -> list[Page]:
    start, iterative = StartingPoint(brief.evidence, base), options.strategy == "iterative"
    weak = _capped(targets(start, brief.rules.editable, iterative), brief)
    editable = set(brief.rules.editable)
    rivals = []
    if options.edit_rival:
        rivals = [rival for rival in map(start.rival, weak) if rival]
    locked = [rival for rival in dict.fromkeys(rivals) if rival not in editable]
    if locked:
        brief.warn(f'edit_rival left {listed(locked)} alone. Add a rival to "editable" to edit it.')
    keys = list(dict.fromkeys([*weak, *(rival for rival in rivals if rival in editable)]))
    catalog = applied(brief.rules.catalog, base.tools if base else {})
    layout = Layout(start, catalog, iterative, seed)
    sheets = {key: layout.sheet(key) for key in keys}
    cut = [sheet for sheet in sheets.values() if sheet.left_out]
    if cut:
        brief.warn(
            f"{sum(sheet.left_out for sheet in cut):,} errors of {listed(s.key for s in cut)} did "
            "not fit in the proposer's prompt. It saw a spread of the others."
        )
    return list(layout.pages([sheets[key] for key in pair] for pair in _paired(keys, start)))


def _capped(keys: list[str], brief: Brief) -> list[str]:
    if len(keys) > _MOST_TOOLS:
        brief.warn(
            f"The proposer takes at most {_MOST_TOOLS} tools, of {len(keys):,} here. "
            'Choose among them with "editable".'
        )
    return keys[:_MOST_TOOLS]


def _paired(keys: list[str], start: StartingPoint) -> Iterator[list[str]]:
    """Each tool once, beside its rival where that is rewritten too and still free."""
    free = set(keys)
    for key in keys:
        if key in free:
            free.remove(key)
            rival = start.rival(key)
            pair = [key, rival] if rival in free else [key]
            free.difference_update(pair)
            yield pair


def _as_text(changes: Mapping[tuple[str, str], Edit]) -> dict[str, Json]:
    text: dict[str, Json] = {}
    for (key, pointer), edit in sorted(changes.items()):
        tool = text.setdefault(key, {})
        if pointer.startswith("/inputSchema"):
            tool.setdefault("schemaText", {})[pointer.removeprefix("/inputSchema")] = edit.new
        else:
            tool[pointer.removeprefix("/")] = edit.new
    return text

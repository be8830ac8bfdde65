"""A proposer that needs no model: it adds the words that a tool's users say and others' don't."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from anyio.to_thread import run_sync

from toolhone.candidates.edits import edits
from toolhone.evidence.model import CandidateEvidence, CaseEvidence
from toolhone.inputs.spec import KeywordsProposer, SearchClient
from toolhone.proposers.brief import Brief
from toolhone.proposers.keywords import wording
from toolhone.proposers.keywords.corpus import Corpus, Ints
from toolhone.proposers.keywords.forecast import forecast
from toolhone.proposers.keywords.rehearsal import Rehearsal
from toolhone.proposers.keywords.selection import LEVELS, Care, select
from toolhone.values import Json

__all__ = ["propose_keywords"]

_NO_SEARCH = (
    "The keywords proposer is meant for clients that find tools by search. This client has no "
    "search step, so the words were chosen for plain BM25. For a model, use the llm proposer."
)
_FEW_CASES = (
    "Cross-validation on the seen cases suggests that these keywords may not prove themselves on "
    "new requests. More cases for each tool would help."
)
_DOUBTFUL_CHANCE = 0.25


async def propose_keywords(options: KeywordsProposer, brief: Brief) -> list[Json]:
    """Propose a candidate that adds keywords to descriptions.

    At most one candidate, since each one that is tried tightens the test for all.
    """
    if brief.ranking is None:
        brief.warn(_NO_SEARCH)
    evidence = brief.evidence
    hypotheses = [_hypothesis(options, len(evidence.cases), care) for care in LEVELS]
    earlier = [c for c in evidence.candidates if c.description in hypotheses]
    levels = LEVELS[max((hypotheses.index(c.description) + 1 for c in earlier), default=0) :]
    if not levels or any(candidate.status != "disqualified" for candidate in earlier):
        return []
    if all(case.passed == case.trials for case in evidence.cases):
        return []
    editable = set(brief.rules.editable) - _tools_that_broke_cases(earlier)
    draft = await _draft(brief, levels, editable, options.max_chars)
    if draft is None or _was_tried(draft.text, brief):
        return []
    if draft.chance < _DOUBTFUL_CHANCE:
        brief.warn(_FEW_CASES)
    hypothesis = hypotheses[LEVELS.index(draft.care)]
    return [{"id": _free_id(brief), "description": hypothesis, "tools": draft.text}]


class _Draft(NamedTuple):
    text: dict[str, Json]
    care: Care
    chance: float


async def _draft(
    brief: Brief, levels: Sequence[Care], editable: Collection[str], max_chars: int
) -> _Draft | None:
    evidence, catalog = brief.evidence, brief.rules.catalog
    cases = sorted(evidence.cases, key=lambda case: case.id)
    lessons = [case for case in cases if _teaches(case, brief)]
    if not any(case.expect for case in lessons):
        return None
    corpus = await run_sync(Corpus.of, catalog.tools, lessons)
    room = np.array([wording.room(t, max_chars) if t.key in editable else 0 for t in corpus.tools])
    first, chance = await run_sync(
        forecast, corpus, room, levels, evidence.held_out, evidence.max_regression
    )
    rehearsal = Rehearsal(brief, cases)
    # A careful level may find nothing to add, and a bold one nothing that survives rehearsal.
    for care in sorted(levels, key=lambda care: care != first):
        phrases = await run_sync(_phrases, corpus, lessons, room, care)
        text = wording.tool_text(catalog, await rehearsal.mended(phrases))
        if text:
            return _Draft(text, care, chance if care == first else 0)
    return None


def _hypothesis(options: KeywordsProposer, cases: int, care: Care) -> str:
    """The candidate's description, by which this proposer later recognizes it.

    It names all that the text depends on.
    """
    return (
        "For clients that find tools by search: requests miss their tools for want of shared "
        f"words. Adds up to {options.max_chars} characters of what each tool's users say and "
        f"others' don't, a {care.name} choice from {cases:,} seen cases."
    )


def _teaches(case: CaseEvidence, brief: Brief) -> bool:
    if not case.expect:
        return not case.forbid and not case.assertions
    # The search client calls one tool, so no wording passes a case that needs two.
    return len(set(case.expect)) == 1 or not isinstance(brief.ranking, SearchClient)


def _tools_that_broke_cases(earlier: Sequence[CandidateEvidence]) -> set[str]:
    """The tools that took cases which passed. The rehearsal let that by, so it would again."""
    return {
        call["name"]
        for candidate in earlier
        for broke in [set(candidate.broken)]
        for case in candidate.failures
        if case.id in broke
        for failure in case.failures
        for call in failure.calls
        if call["name"] not in case.expect
    }


def _phrases(
    corpus: Corpus, cases: Sequence[CaseEvidence], room: Ints, care: Care
) -> wording.Phrases:
    requests = defaultdict(list)
    for case in cases:
        for key in case.expect:
            requests[key].append(case.input)
    return {
        key: wording.without_copies([corpus.phrases[number] for number in numbers], requests[key])
        for tool, numbers in select(corpus, room, care).items()
        for key in [corpus.tools[tool].key]
    }


def _was_tried(text: dict[str, Json], brief: Brief) -> bool:
    changes = edits(brief.rules.catalog, text)
    return any(edits(brief.rules.catalog, c.tools) == changes for c in brief.evidence.candidates)


def _free_id(brief: Brief) -> str:
    taken = {candidate.id for candidate in brief.evidence.candidates}
    names = ("keywords" if number == 1 else f"keywords-{number}" for number in count(1))
    return next(name for name in names if name not in taken)

"""A proposer that needs no model: it adds the words that a tool's users say."""

from collections import Counter

from toolhone.inputs import skills
from toolhone.inputs.spec import KeywordsProposer
from toolhone.proposers.brief import Brief
from toolhone.retrieval.terms import document, terms
from toolhone.values import Json, words

__all__ = ["propose_keywords"]


async def propose_keywords(options: KeywordsProposer, brief: Brief) -> list[Json]:
    cases = brief.evidence.cases
    if brief.ranking is None:
        brief.warn("The keywords proposer is meant for clients that find tools by search.")
    if any(c.id == "keywords" for c in brief.evidence.candidates):
        return []
    if all(case.passed == case.trials for case in cases):
        return []
    everyone = Counter(word for case in cases for word in set(words(case.input)))
    text = {}
    for key in sorted(brief.rules.editable):
        tool = brief.rules.catalog.by_key[key]
        said = Counter(w for c in cases if key in c.expect for w in sorted(set(words(c.input))))
        known = set(terms(document(tool)))
        room = options.max_chars - len(" Keywords: .")
        if tool.skill:
            room = min(room, skills.DESCRIPTION_CHARS - len(tool.description + " Keywords: ."))
        chosen: list[str] = []
        for word, count in said.most_common():
            new = word.isalpha() and set(terms(word)) - known
            if new and count >= max(2, everyone[word] / 2) and len(word) + 2 <= room:
                chosen.append(word)
                known.update(terms(word))
                room -= len(word) + 2
        if chosen:
            text[key] = {"description": f"{tool.description} Keywords: {', '.join(chosen)}."}
    hypothesis = "For clients that find tools by search: add the words that each tool's users say."
    return [{"id": "keywords", "description": hypothesis, "tools": text}] if text else []

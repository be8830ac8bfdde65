"""evidence: what a proposer may see, whole or in pages."""

from toolhone.candidates.edits import BASELINE
from toolhone.evidence import pages
from toolhone.evidence.gather import add_matched_words, gather
from toolhone.evidence.model import Evidence
from toolhone.loop.results.result import Next
from toolhone.loop.results.state import require_baseline
from toolhone.loop.results.summary import summarize
from toolhone.loop.steps.status import status
from toolhone.record.history import History
from toolhone.record.holder import holder
from toolhone.record.store import Store
from toolhone.values import Json, clip

_PAGES_TO_READ = 3


def evidence(store: Store, id: str) -> Evidence:
    history = store.history(store.find(id))
    require_baseline(history)
    return gather(history)


def evidence_page(
    store: Store,
    id: str,
    tool: str | None = None,
    cursor: str | None = None,
    candidate: str | None = None,
) -> Json:
    history = store.history(store.find(id))
    require_baseline(history)
    key = history.catalog.keys([tool], "tool")[0] if tool else None
    found = gather(history, candidate or BASELINE)
    if found.regime == "search":
        add_matched_words(history, found)
    page, result = pages.page(found, key, cursor), summarize(store, history)
    if holder(store.files, store.find(id)):
        result = status(store, id)
    elif result.state == "ready" and result.next.tool == "optimize_evidence":
        result.next = _after_evidence(history)
        if page["next_cursor"] and "failures" in page and page["page"] < _PAGES_TO_READ:
            asked = {"id": id, "tool": tool, "candidate": candidate, "cursor": page["next_cursor"]}
            arguments = {name: value for name, value in asked.items() if value}
            result.next = Next(tool="optimize_evidence", arguments=arguments, why="Read on.")
    on = history.record.setup.measure.on
    return page | {
        "state": result.state,
        "next": result.next.model_dump(),
        "measured_on": on.model_dump(exclude={"facts"}),
        "warnings": [clip(warning, 200) for warning in result.warnings[:3]],
    }


def _after_evidence(history: History) -> Next:
    setup, id = history.record.setup, {"id": history.record.id}
    own = "write candidates in the form of `sample`, and send them to optimize_try"
    suits = setup.proposer_model or setup.measure.on.regime in ("search", "retrieve")
    if suits and all(round.proposed for round in history.record.rounds):
        why = f"This has the built-in proposer write them. Or {own}."
        return Next(tool="optimize_propose", arguments=id, why=why)
    return Next(tool="optimize_try", arguments=id, why=f"Now {own} as `candidates`.")

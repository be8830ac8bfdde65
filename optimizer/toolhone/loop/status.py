"""status, evidence and cancel: the steps that spend nothing."""

import anyio
import anyio.to_thread

from toolhone.candidates.edits import BASELINE
from toolhone.errors import InputError, RecordError
from toolhone.evidence import pages
from toolhone.evidence.gather import add_matched_words, gather
from toolhone.evidence.model import Evidence
from toolhone.loop.ordinary import run_status
from toolhone.loop.result import Next, Result
from toolhone.loop.state import stored_position
from toolhone.loop.summary import running, summarize
from toolhone.record.history import History
from toolhone.record.holder import ask_to_cancel, holder
from toolhone.record.store import Store
from toolhone.report import render
from toolhone.values import Json, clip
from toolhone.verdict.recommendation import decide

_CANCEL_SECONDS = 20
_LISTED = 50
_PAGES_TO_READ = 3


def status(store: Store, id: str) -> Result:
    folder = store.find(id)
    if other := holder(store.files, folder):
        return running(store.record(folder), other)
    return summarize(store, store.history(folder))


def optimizations(store: Store) -> list[Json]:
    """The latest ones first. A damaged one is named, and the rest still show."""
    rows = []
    for folder in sorted(store.optimizations(), key=lambda f: f.rpartition("/")[2])[::-1][:_LISTED]:
        eval, _, id = folder.split("/")
        row: Json = {"id": id, "eval": eval}
        try:
            at = stored_position(store, store.record(folder))
            row["state"] = "running" if holder(store.files, folder) else at.state
        except RecordError as error:
            row |= {"state": "failed", "error": str(error)}
        rows.append(row)
    return rows


def status_json(store: Store, id: str) -> Json:
    """For an optimization or an ordinary run."""
    folder = store.ordinary_run(id)
    return (run_status(store, folder) if folder else status(store, id)).to_json()


def folder_of(store: Store, id: str) -> str:
    return store.ordinary_run(id) or store.find(id)


def measured_on(store: Store, id: str) -> Json:
    folder = store.ordinary_run(id)
    own = store.header(folder) if folder else store.record(store.find(id)).setup
    return own.measure.on.model_dump()


async def cancel(store: Store, id: str) -> Json:
    folder = folder_of(store, id)
    if other := holder(store.files, folder):
        ask_to_cancel(store.files, folder, other)
        with anyio.move_on_after(_CANCEL_SECONDS):
            while holder(store.files, folder):
                await anyio.sleep(0.05)
    result = await anyio.to_thread.run_sync(status_json, store, id)
    result["warnings"] += [] if other else ["No step was running."]
    return result


def report(store: Store, id: str, name: str) -> str:
    history = store.history(store.find(id))
    finish = history.record.finish
    if finish is None or (finish.runs and not history.complete(finish)):
        raise InputError(f"Optimization {id} has no report until it is finished.")
    return render(name, history, decide(history))


def require_baseline(history: History) -> None:
    if not history.complete(history.record.baseline):
        raise InputError(
            f"The baseline of {history.record.id} is incomplete. "
            "Wait for it if it is running; otherwise use retry, or start again."
        )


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
        why = f"The built-in proposer suits this client. Or {own}."
        return Next(tool="optimize_propose", arguments=id, why=why)
    return Next(tool="optimize_try", arguments=id, why=f"Now {own} as `candidates`.")

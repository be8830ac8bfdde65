"""The winner's text as a JSON Patch (RFC 6902) on the baseline's {"tools": [...]}."""

from toolhone.candidates.edits import edits
from toolhone.record.history import History
from toolhone.values import Json
from toolhone.verdict.recommendation import Verdict


def patch(history: History, verdict: Verdict) -> list[Json]:
    """Each tool's name is tested first, so the patch fails on a list in another order."""
    if verdict.winner is None:
        return []
    numbers = {tool.key: number for number, tool in enumerate(history.catalog.tools)}
    operations: list[Json] = []
    previous = None
    for edit in edits(history.catalog, verdict.winner.candidate.tools):
        if edit.of_instructions:  # they are not in the list of tools
            continue
        at, raw = f"/tools/{numbers[edit.tool]}", history.catalog.by_key[edit.tool].raw
        if edit.tool != previous:
            operations.append({"op": "test", "path": f"{at}/name", "value": raw["name"]})
            previous = edit.tool
        if edit.new is None:
            operations.append({"op": "remove", "path": at + edit.pointer})
        else:
            op = "add" if edit.old is None else "replace"
            operations.append({"op": op, "path": at + edit.pointer, "value": edit.new})
    return operations

"""The catalog that the servers serve now, and whether it is still the baseline's."""

from fnmatch import fnmatchcase

from toolhone.candidates.check import with_base_text
from toolhone.candidates.schema_text import text_slots
from toolhone.errors import DriftError, InputError
from toolhone.inputs.catalog import Catalog, Tool, change, differences
from toolhone.inputs.evals import Eval
from toolhone.inputs.servers import open_servers

_MOST_SHOWN = 8
_IGNORE = (
    'If that text changes by itself, list the tool under "ignore_drift" in the eval: '
    "trials then keep the baseline's text."
)


async def read_catalog(eval: Eval) -> Catalog:
    """List the tools that the eval's servers serve now, with the variant's text applied."""
    async with open_servers(eval.spec.servers, eval.folder) as servers:
        return with_base_text(servers.catalog, eval.base_text)


def check_catalog(baseline: Catalog, live: Catalog, eval: Eval, advice: str) -> list[str]:
    """Raise DriftError if the live catalog differs from the baseline's.

    Returns the keys of the tools whose text changed but which `ignore_drift` excuses.
    """
    old, new = baseline.by_key, live.by_key
    changes = [f"tool {key} was removed" for key in old if key not in new]
    changes += [f"tool {key} was added" for key in new if key not in old]
    excused, text_changed = [], False
    for key, tool in old.items():
        if key not in new or new[key].raw is tool.raw:
            continue
        ignored = _is_ignored(tool, eval)
        for pointer, before, after in differences(tool.raw, new[key].raw):
            if ignored and _is_text(tool, pointer):
                excused.append(key)
            else:
                changes.append(f"tool {key}, {pointer}: {change(before, after)}")
                text_changed = text_changed or _is_text(tool, pointer)
    for server, before, after in differences(dict(baseline.instructions), dict(live.instructions)):
        if server[1:] not in eval.spec.ignore_drift and "*" not in eval.spec.ignore_drift:
            changes.append(f"instructions of server {server[1:]}: {change(before, after)}")
            text_changed = True
    refuse_drift(changes, f"{advice} {_IGNORE}" if text_changed else advice)
    return list(dict.fromkeys(excused))


def check_ignore_drift(eval: Eval, catalog: Catalog) -> None:
    """Raise InputError if `ignore_drift` names an unknown tool.

    A misspelt name would quietly ignore nothing.
    """
    names = [n for n in eval.spec.ignore_drift if "*" not in n and n not in eval.spec.servers]
    try:
        catalog.keys(names, "ignore_drift")
    except InputError as error:
        raise InputError(f"{error} A server's label, or a pattern with *, also works.") from None


def _is_ignored(tool: Tool, eval: Eval) -> bool:
    names = (tool.key, tool.server, f"{tool.server}.{tool.name}")
    return any(fnmatchcase(name, pattern) for name in names for pattern in eval.spec.ignore_drift)


def _is_text(tool: Tool, pointer: str) -> bool:
    if pointer.startswith("/inputSchema/"):
        return pointer.removeprefix("/inputSchema") in text_slots(tool.schema)
    return pointer in ("/description", "/title", "/annotations/title")


def refuse_drift(changes: list[str], advice: str) -> None:
    """Raise a DriftError that lists the changes, if there are any."""
    if changes:
        lines = [f"- {line}" for line in changes[:_MOST_SHOWN]]
        if len(changes) > _MOST_SHOWN:
            lines.append(f"- and {len(changes) - _MOST_SHOWN} more")
        raise DriftError("\n".join(["This differs from the baseline:", *lines, advice]))

"""Whether what is measured now is what the baseline measured."""

from collections.abc import Iterator

from toolhone.candidates.live_catalog import check_catalog, read_catalog, refuse_drift
from toolhone.errors import InputError
from toolhone.inputs.catalog import Catalog, change, differences
from toolhone.inputs.evals import Eval, Source
from toolhone.loop.running.reading import reading
from toolhone.loop.running.workspace import Workspace
from toolhone.record.formats import Measure


async def verify(
    workspace: Workspace, source: Source, catalog: Catalog, measure: Measure, advice: str
) -> tuple[Eval, list[str]]:
    """Load the eval afresh. Returns it, with the tools whose text moved under ignore_drift."""
    eval = workspace.load(source)
    moved = check_catalog(catalog, await read_catalog(eval), eval, advice)
    try:
        now = reading(workspace.store, eval, catalog, measure.added_cases).measure
    except InputError:
        hint = "`toolhone run --dry-run` shows why."
        raise InputError(f"The cases no longer load; {hint} {advice}") from None
    # Which cases changed goes unsaid, since they may be held out.
    cases = f"the cases changed ({measure.case_count} then, {now.case_count} now)"
    refuse_drift(
        [cases] * (measure.cases != now.cases) + list(_setting_changes(measure, now)), advice
    )
    return eval, moved


def check_settings(old: Measure, new: Measure, advice: str) -> None:
    refuse_drift(list(_setting_changes(old, new)), advice)


def _setting_changes(old: Measure, new: Measure) -> Iterator[str]:
    for pointer, before, after in differences(old.settings, new.settings):
        yield f"{pointer[1:].replace('/', '.')}: {change(before, after)}"
    if old.settings == new.settings and old.variables != new.variables:
        yield "an environment variable in the client's or a judge's settings changed"

"""The whole loop in one call."""

import inspect
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from toolhone.errors import BudgetError, DriftError, InputError, ToolhoneError
from toolhone.evidence.model import Evidence
from toolhone.inputs.evals import Source
from toolhone.loop.results.result import Result
from toolhone.loop.running.workspace import Workspace
from toolhone.loop.steps.evidence import evidence
from toolhone.loop.steps.finish import finish
from toolhone.loop.steps.propose import NO_PROPOSER, lacks_a_proposer, propose
from toolhone.loop.steps.rounds import try_candidates
from toolhone.loop.steps.start import start
from toolhone.loop.steps.status import status
from toolhone.secrets import redact

Candidates = list[dict[str, Any]]
ProposeVariants = Callable[[Evidence], Candidates | Awaitable[Candidates]]


async def run_tool_optimization(
    eval: str | Path | dict[str, Any],
    propose_variants: ProposeVariants | None = None,
    root: str | Path | None = None,
) -> Result:
    """Start, run rounds until the proposer or the budget is done, and finish.

    `propose_variants(evidence)` returns a round's candidates, or an empty list to stop. Without it,
    the eval's proposer is used. The record is written under `root`, by default the current folder;
    a dict with no `root` runs in memory. If a limit stops a run halfway, the result has no verdict
    and its `error` says why.
    """
    workspace = Workspace.at(root if root is not None or isinstance(eval, dict) else Path.cwd())
    try:
        return await _optimize(workspace, Source.trusted(eval), propose_variants)
    except ToolhoneError as error:
        error.args = (redact(str(error)),)
        raise


async def _optimize(
    workspace: Workspace, source: Source, propose_variants: ProposeVariants | None
) -> Result:
    eval = workspace.load(source)
    if eval.spec.sheets and not eval.spec.sheets.answerer:
        raise InputError(
            'client: in one call, nobody could hand out the sheets. Give them an "answerer".'
        )
    if propose_variants is None and lacks_a_proposer(eval, eval.spec.optimize.goal):
        raise InputError(f'{NO_PROPOSER} Pass propose_variants, or name a "proposer" in the eval.')
    result = await start(workspace, source)
    assert result.id is not None
    id, warnings = result.id, []
    try:
        while result.variants_left:
            tried = len(result.candidates)
            try:
                result = await _round(workspace, id, propose_variants) or result
            except InputError as error:
                # A later refusal must not cost the rounds that have been paid for.
                harmless = tried or isinstance(error, BudgetError)
                if error.remedy or isinstance(error, DriftError) or not harmless:
                    raise
                warnings.append(f"The rounds ended early: {error}")
            if len(result.candidates) == tried:
                break
        result = await finish(workspace, id)
    except BudgetError as error:
        if not error.remedy:
            raise
        result = status(workspace.store, id)  # no verdict yet, and its error says why
    result.warnings += warnings
    return result


async def _round(
    workspace: Workspace, id: str, propose_variants: ProposeVariants | None
) -> Result | None:
    """None if the caller's proposer has nothing more to offer."""
    if propose_variants is None:
        return await propose(workspace, id)
    proposed = propose_variants(evidence(workspace.store, id))
    candidates = await proposed if inspect.isawaitable(proposed) else proposed
    return await try_candidates(workspace, id, candidates) if candidates else None

"""The whole loop in one call."""

import inspect
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from toolhone.errors import BudgetError
from toolhone.evidence.model import Evidence
from toolhone.inputs.evals import Source
from toolhone.loop.finish import finish
from toolhone.loop.propose import propose
from toolhone.loop.result import Result
from toolhone.loop.rounds import try_candidates
from toolhone.loop.start import start
from toolhone.loop.status import evidence
from toolhone.loop.workspace import Workspace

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
    a dict with no `root` runs in memory.
    """
    workspace = Workspace.at(root if root is not None or isinstance(eval, dict) else Path.cwd())
    result = await start(workspace, Source.trusted(eval))
    assert result.id is not None
    id, warnings = result.id, []
    while result.variants_left:
        tried = len(result.candidates)
        try:
            if propose_variants is None:
                result = await propose(workspace, id)
            else:
                proposed = propose_variants(evidence(workspace.store, id))
                if not (
                    candidates := await proposed if inspect.isawaitable(proposed) else proposed
                ):
                    break
                result = await try_candidates(workspace, id, candidates)
        except BudgetError as error:
            warnings.append(f"The rounds ended early: {error}")
            break
        if len(result.candidates) == tried:
            break
    result = await finish(workspace, id)
    result.warnings += warnings
    return result

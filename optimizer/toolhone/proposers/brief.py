"""What a proposer is given."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from toolhone.candidates.check import Rules
from toolhone.evidence.model import Evidence
from toolhone.inputs.spec import Ranking
from toolhone.trials.trial import Usage
from toolhone.values import Json


@dataclass(frozen=True)
class Brief:
    """The evidence that a proposer learns from, its rules, and its ways to report back."""

    evidence: Evidence
    rules: Rules
    """The baseline catalog, the editable tools and the room left; for `check_candidates`."""
    ranking: Ranking | None
    """The search that the client is, or that stands in front of it."""
    afford: Callable[[float | None], None] = lambda usd: None
    """Call with a request's estimated dollars before making it. Raises past `limits.max_usd`."""
    spend: Callable[[Usage], None] = lambda usage: None
    warn: Callable[[str], None] = lambda warning: None
    sees_arguments: bool = True
    """Whether the client fills in parameters, so that a cut of their text can be tested."""


Proposer = Callable[[Brief], Awaitable[list[Json]]]
"""Returns the next round's candidates, or an empty list when it has no more to offer."""

"""How many tokens a candidate adds to, or saves from, each request."""

from statistics import fmean

from pydantic import BaseModel

from toolhone.candidates.edits import Candidate, applied
from toolhone.candidates.token_counts import ROUGHLY, catalog_tokens
from toolhone.record.history import History
from toolhone.values import tokens
from toolhone.verdict.comparison import Comparison


class Saving(BaseModel):
    """The catalog's tokens under the baseline and under a candidate."""

    before: int
    after: int
    share: float
    """How much of `before` is saved. Below 0 if the candidate is longer."""
    counted_by: str

    @classmethod
    def of(cls, before: int, after: int, counted_by: str) -> "Saving":
        """From the two counts."""
        share = (before - after) / max(before, 1)
        return cls(before=before, after=after, share=share, counted_by=counted_by)


def counted_saving(history: History, candidate: Candidate) -> Saving | None:
    """As a tokenizer counted it when the candidate's round began, if one did."""
    for round in history.record.rounds:
        if round.tokens and candidate.id in round.tokens.after and candidate in round.candidates:
            counts = round.tokens
            return Saving.of(counts.before, counts.after[candidate.id], counts.counted_by)
    return None


def saving(history: History, candidate: Candidate, measured: Comparison | None) -> Saving:
    """By the provider's own usage where there is one, else by a tokenizer, else roughly."""
    if billed := measured and _by_usage(history, measured):
        return billed
    if counted := counted_saving(history, candidate):
        return counted
    sent = history.record.setup.instructions
    catalogs = history.catalog, applied(history.catalog, candidate.tools)
    before, after = (catalog_tokens(catalog, ROUGHLY, sent) for catalog in catalogs)
    return Saving.of(before, after, ROUGHLY.name)


def _by_usage(history: History, measured: Comparison) -> Saving | None:
    """From the cases that took one request on each arm, less the request's own text."""
    measure = history.record.setup.measure
    if measure.on.client not in ("openai", "anthropic") or measure.settings["judges"]:
        return None
    system, counts = tokens(measure.settings["client"].get("system") or ""), []
    on_another_client = {
        id
        for look in history.record.confirmations
        if (look.measure.on.model, look.measure.settings) != (measure.on.model, measure.settings)
        for id in look.added
    }
    for pair in measured.pairs:
        if pair.case.id in on_another_client:
            continue
        old, new = pair.before[0].usage, pair.after[0].usage
        if old.requests == new.requests == 1 and not pair.case.history:
            rest = system + tokens(pair.case.input)
            counts.append((old.input_tokens - rest, new.input_tokens - rest))
    if all(old == new for old, new in counts):  # it counts no tools
        return None
    before, after = (round(fmean(side)) for side in zip(*counts, strict=True))
    return Saving.of(before, after, f"the usage that {measure.on.model} reports")

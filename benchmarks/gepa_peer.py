"""GEPA 0.1.4 as a peer: it gets the same tool text, cases, client, rewriter and call budget."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import gepa

Case = TypeVar("Case")
Texts = dict[str, str]
"""A description for each tool."""


@dataclass(frozen=True)
class GepaResult:
    """The text that GEPA chose, what it claims for it, and what that took."""

    winner: Texts
    changed: bool
    """Whether the winner differs from the text that GEPA was given."""
    claimed_gain: float
    """The winner's mean score on GEPA's validation cases, less the given text's."""
    calls: int
    """Counted here, since GEPA finishes its iteration after the budget has run out."""
    rewrites: int


def run_gepa(
    texts: Texts,
    cases: Sequence[Case],
    score: Callable[[Texts, Case], float],
    rewrite: Callable[[Texts, list[tuple[Case, float]]], Texts],
    budget: int,
    *,
    seed: int = 0,
    validation_share: float = 0.4,
    minibatch: int = 3,
) -> GepaResult:
    """Optimize `texts` until `budget` calls of `score` are spent.

    `score` is one client call, and gives 0 to 1. `rewrite` gets a candidate and a minibatch of
    training cases with their scores under it, and returns new text for any of the tools.
    A `minibatch` of 3 is GEPA's default.
    """
    shuffled = random.Random(seed).sample(list(cases), len(cases))
    cut = max(1, round(validation_share * len(cases)))
    adapter = _Adapter(score, rewrite)
    result = gepa.optimize(
        seed_candidate=dict(texts),
        trainset=shuffled[cut:],
        valset=shuffled[:cut],
        adapter=adapter,
        custom_candidate_proposer=adapter.propose,
        module_selector="all",
        reflection_minibatch_size=minibatch,
        max_metric_calls=budget,
        track_best_outputs=False,
        logger=_Silent(),
        seed=seed,
    )
    # GEPA logs a rewriter's exception and goes on, which would pass for "nothing helped".
    if adapter.error:
        raise adapter.error
    if not adapter.rewrites:
        raise RuntimeError(f"GEPA never asked for a rewrite within its budget of {budget} calls.")
    winner, scores = result.candidates[result.best_idx], result.val_aggregate_scores
    gain = scores[result.best_idx] - scores[0]
    return GepaResult(winner, winner != texts, gain, adapter.calls, adapter.rewrites)


class _Adapter(Generic[Case]):
    propose_new_texts = None

    def __init__(
        self,
        score: Callable[[Texts, Case], float],
        rewrite: Callable[[Texts, list[tuple[Case, float]]], Texts],
    ) -> None:
        self._score = score
        self._rewrite = rewrite
        self.calls = 0
        self.rewrites = 0
        self.error: Exception | None = None

    def evaluate(self, batch: list[Case], candidate: Texts, capture_traces: bool = False) -> Any:
        """Score a batch of cases under a candidate, and count the calls."""
        self.calls += len(batch)
        scores = [float(self._score(candidate, case)) for case in batch]
        traces = list(zip(batch, scores, strict=True)) if capture_traces else None
        return gepa.EvaluationBatch(outputs=scores, scores=scores, trajectories=traces)

    def make_reflective_dataset(
        self, candidate: Texts, eval_batch: Any, components_to_update: list[str]
    ) -> dict[str, list[dict[str, Any]]]:
        """Give every tool the same records: each case of the batch, with its score."""
        records = [{"case": case, "score": score} for case, score in eval_batch.trajectories]
        return dict.fromkeys(components_to_update, records)

    def propose(
        self,
        candidate: Texts,
        reflective_dataset: Mapping[str, Sequence[Mapping[str, Any]]],
        components_to_update: list[str],
    ) -> Texts:
        """Rewrite the candidate from those records, and keep any error that GEPA would hide."""
        records = reflective_dataset[components_to_update[0]]
        try:
            new = self._rewrite(candidate, [(each["case"], each["score"]) for each in records])
        except Exception as error:
            self.error = error
            raise
        self.rewrites += 1
        return candidate | new


class _Silent:
    def log(self, message: str) -> None:
        """Drop the message: GEPA would print every candidate in full."""

"""Runs the stages before finish: the baseline, the grouping run and a round."""

from collections.abc import Mapping, Sequence

from toolhone.candidates.edits import Candidate, applied
from toolhone.candidates.token_counts import catalog_tokens, open_counter
from toolhone.inputs.evals import Eval
from toolhone.loop.running import plans, racing
from toolhone.loop.running.budget import Meter
from toolhone.loop.running.step import Step
from toolhone.record import ledger
from toolhone.record.formats import Round, Stage, TokenCounts
from toolhone.record.history import History
from toolhone.values import Json


def opening_trials(history: History, step: Step | None = None) -> int:
    """What the baseline, the grouping run and any carried candidates still need.

    With a step, the trials of a run that was cut short are not counted again.
    """
    setup, total = history.record.setup, 0
    for stage, trials in _opening_stages(history):
        planned = trials * len(history.runnable)
        total += step.trials_left(stage, planned) if step else planned
    if history.waiting:
        in_full = 1 if setup.race else len(setup.carried)
        total += in_full * setup.measure.trials * len(history.runnable)
    return total


async def catch_up(step: Step) -> None:
    """Run whatever start has left undone."""
    history = step.history
    record, setup = history.record, history.record.setup
    for stage, trials in _opening_stages(history):
        meter = Meter.of(history, (await step.verified()).spec)
        meter.require(step.trials_left(stage, trials * len(history.runnable)))
        first = stage is record.baseline
        plan = plans.baseline_only(
            history.runnable, trials, setup.allow_no_calls or not first, setup.on_sheets
        )
        await step.run(stage, "baseline" if first else "grouping", plan, meter)
    first_round = record.rounds[0] if record.rounds else Round(candidates=setup.carried)
    if setup.carried and len(record.rounds) <= 1 and not history.complete(first_round):
        await race(step, first_round)


async def race(step: Step, round: Round) -> None:
    """Run a round, or the rest of it."""
    history, rounds = step.history, step.history.record.rounds
    meter = Meter.of(history, (await step.verified()).spec)
    round.tokens = round.tokens or count_tokens(history, round.candidates, step.load())
    meter.require(step.trials_left(round, racing.round_size(history, len(round.candidates))[0]))

    def attach() -> None:
        ledger.note_evidence(step.workspace.store, history)  # a round's result shows cases too
        if not round.runs:
            rounds.append(round)

    plan = racing.race(history, round.candidates)
    await step.run(round, "round", plan, meter, round.candidates, attach)


def count_tokens(
    history: History, candidates: Sequence[Candidate], eval: Eval
) -> TokenCounts | None:
    """The catalog's tokens under each arm. A tokenizer is fetched only where it is asked for."""
    setup = history.record.setup
    if setup.goal != "tokens" and not eval.spec.tokenizer:
        return None
    counter = open_counter(eval.spec.tokenizer, eval.folder)

    def count(text: Mapping[str, Json]) -> int:
        return catalog_tokens(applied(history.catalog, text), counter, setup.instructions)

    after = {candidate.id: count(candidate.tools) for candidate in candidates}
    return TokenCounts(counted_by=counter.name, before=count({}), after=after)


def _opening_stages(history: History) -> list[tuple[Stage, int]]:
    """Those that are incomplete, each with its trials for one case."""
    record, setup = history.record, history.record.setup
    grouping_trials = 1 if setup.race else setup.measure.trials
    stages = [(record.baseline, setup.measure.trials), (record.grouping, grouping_trials)]
    return [(stage, trials) for stage, trials in stages if stage and not history.complete(stage)]

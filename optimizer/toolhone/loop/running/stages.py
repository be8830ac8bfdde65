"""Runs the stages before finish: the baseline, the grouping run and a round."""

from toolhone.loop.running import plans
from toolhone.loop.running.budget import Meter
from toolhone.loop.running.step import Step
from toolhone.record.formats import Round
from toolhone.record.history import History


def opening_trials(history: History) -> int:
    """What the baseline, the grouping run and any carried candidates still need."""
    record, setup = history.record, history.record.setup
    per_case = 0 if history.complete(record.baseline) else setup.measure.trials
    if record.grouping and not history.complete(record.grouping):
        per_case += _grouping_trials(history)
    if history.waiting:
        per_case += setup.measure.trials * (1 if setup.race else len(setup.carried))
    return per_case * len(history.seen)


async def catch_up(step: Step) -> None:
    """Run whatever start has left undone."""
    history = step.history
    record, setup = history.record, history.record.setup
    stages = [(record.baseline, setup.measure.trials), (record.grouping, _grouping_trials(history))]
    for stage, trials in stages:
        if stage and not history.complete(stage):
            meter = Meter.of(history, (await step.verified()).spec)
            meter.require(trials * len(history.seen))
            first = stage is record.baseline
            plan = plans.baseline_only(history.seen, trials, setup.allow_no_calls or not first)
            await step.run(stage, "baseline" if first else "grouping", plan, meter)
    first_round = record.rounds[0] if record.rounds else Round(candidates=setup.carried)
    if setup.carried and len(record.rounds) <= 1 and not history.complete(first_round):
        await race(step, first_round)


def _grouping_trials(history: History) -> int:
    setup = history.record.setup
    return 1 if setup.race else setup.measure.trials


async def race(step: Step, round: Round) -> None:
    history, rounds = step.history, step.history.record.rounds
    meter = Meter.of(history, (await step.verified()).spec)
    meter.require(plans.round_size(history, len(round.candidates))[0])

    def attach() -> None:
        if not round.runs:
            rounds.append(round)

    plan = plans.race(history, round.candidates)
    await step.run(round, "round", plan, meter, round.candidates, attach)

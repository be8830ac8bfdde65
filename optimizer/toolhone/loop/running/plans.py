"""Which trials each kind of run is made of."""

import random
from collections.abc import Sequence

from toolhone.candidates.edits import BASELINE, Candidate
from toolhone.errors import PermanentError
from toolhone.inputs.cases import Case
from toolhone.loop.running.collect import Collector, Plan
from toolhone.record.history import History
from toolhone.trials.trial import Job, Phase
from toolhone.verdict.comparison import guard_of
from toolhone.verdict.guard import RECHECKS
from toolhone.verdict.pairs import paired
from toolhone.verdict.standings import Standing, failing, promise, standing, standings

_SILENT_TRIALS = 20


def jobs(
    cases: Sequence[str], arms: Sequence[str], trials: int, phase: Phase = "planned"
) -> list[Job]:
    """The arms take turns, and turns at going first, so that a drifting client favours none."""
    return [
        Job(case, arm, phase)
        for number, case in enumerate(cases)
        for trial in range(trials)
        for arm in (arms[::-1] if (number + trial) % 2 else arms)
    ]


def ids(cases: Sequence[Case]) -> list[str]:
    return [case.id for case in cases]


def baseline_only(cases: Sequence[Case], trials: int, allow_no_calls: bool) -> Plan:
    async def plan(collector: Collector) -> None:
        wanting = ids([case for case in cases if case.required])
        random.Random(0).shuffle(wanting)
        first = [] if allow_no_calls else wanting[:_SILENT_TRIALS]
        rest = [
            job
            for case in cases
            for job in jobs([case.id], [BASELINE], trials - (case.id in first))
        ]
        collector.expect(len(rest))
        await collector.put(jobs(first, [BASELINE], 1))
        if first and not any(trial.calls for trial in collector.run.trials):
            raise PermanentError(
                f"The client called no tool in {len(first)} trials that expect one, so it is "
                "probably not given the tools. Check its settings. If the tools truly never "
                "trigger, set optimize.allow_no_calls (--allow-no-calls)."
            )
        collector.expect(-len(rest))
        await collector.put(rest)

    return plan


def head_to_head(history: History, cases: Sequence[Case], winner: str) -> Plan:
    """For finish and for a confirmation."""

    async def plan(collector: Collector) -> None:
        run = collector.run
        await collector.put(jobs(ids(cases), [BASELINE, winner], run.header.measure.trials))
        pairs = paired(cases, run, run, winner, history.record.setup.metric)
        await _recheck(collector, winner, guard_of(history, run.header.measure).suspects(pairs))

    return plan


def round_size(history: History, candidates: int) -> tuple[int, int]:
    """The fewest and the most trials that a round plans, rechecks aside."""
    full = len(history.seen) * history.record.setup.measure.trials
    if not _races(history, candidates, _incumbents(history)):
        return full * candidates, full * candidates
    screen = len(failing(history)) * candidates
    return screen + full, screen + full * candidates


def race(history: History, candidates: Sequence[Candidate]) -> Plan:
    """Screen each candidate once on the cases that the baseline fails, then run the best in full.

    Screening trials were chosen by the baseline's results, so they rank and do nothing else.
    """
    seen, trials = ids(history.seen), history.record.setup.measure.trials

    async def in_full(collector: Collector, candidate: Candidate) -> Standing:
        await collector.put(jobs(seen, [candidate.id], trials))
        first = standing(history, candidate, collector.run).seen
        assert first is not None
        await _recheck(collector, candidate.id, first.guard.suspects(first.pairs))
        return standing(history, candidate, collector.run)

    async def plan(collector: Collector) -> None:
        ahead = _incumbents(history)
        if not _races(history, len(candidates), ahead):
            # Each one's trials are promised, so rechecks for an earlier one cannot use them up.
            collector.meter.reserve += len(seen) * trials * len(candidates)
            for candidate in candidates:
                collector.meter.reserve -= len(seen) * trials
                await in_full(collector, candidate)
            return
        screened = failing(history)
        await collector.put(
            [j for c in candidates for j in jobs(ids(screened), [c.id], 1, "screen")]
        )
        hopes = {
            c.id: promise(history, standing(history, c, collector.run), screened)
            for c in candidates
        }
        for candidate in sorted(candidates, key=lambda c: -hopes[c.id]):
            best = max(ahead, key=lambda s: promise(history, s, screened), default=None)
            if best and promise(history, best, screened) >= hopes[candidate.id]:
                why = f'on the cases that the baseline fails, it did not beat "{best.candidate.id}"'
                collector.run.header.stopped[candidate.id] = why
            elif shortfall := collector.meter.shortfall(len(seen) * trials):
                collector.run.header.stopped[candidate.id] = shortfall
            elif (own := await in_full(collector, candidate)).sets_the_pace:
                ahead.append(own)

    return plan


def _incumbents(history: History) -> list[Standing]:
    return [own for own in standings(history) if own.sets_the_pace]


def _races(history: History, candidates: int, incumbents: Sequence[Standing]) -> bool:
    """A lone first candidate leads whatever a screen would show."""
    return history.record.setup.race and (candidates > 1 or bool(incumbents))


async def _recheck(collector: Collector, arm: str, suspects: Sequence[str]) -> None:
    """As many as the limits cover. The guard counts a suspect that is left out as broken."""
    done = collector.run.results(BASELINE, "recheck")
    planned: list[Job] = []
    for case in suspects:
        more = jobs([case], [arm] if case in done else [BASELINE, arm], RECHECKS, "recheck")
        if not collector.meter.shortfall(len(planned) + len(more)):
            planned += more
    await collector.put(planned)

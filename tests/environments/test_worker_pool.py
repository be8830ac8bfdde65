"""The accounts that are kept while a unit is spread over workers."""

from collections import Counter

import anyio
import pytest

from toolhone.environments.child import Lost
from toolhone.environments.messages import Setup, attempt_to_json
from toolhone.environments.pool import open_pool
from toolhone.errors import BudgetError, CutOff, InfrastructureError, PermanentError
from toolhone.inputs.cases import Case
from toolhone.inputs.spec import Spec
from toolhone.loop.running.budget import Meter
from toolhone.scheduling.scheduler import Policy, Scheduler
from toolhone.scheduling.work import Attempt, Unit
from toolhone.trials.trial import Job, Trial, Usage

pytestmark = pytest.mark.anyio

CASES = {f"c{n}": Case(id=f"c{n}", input="x", expect=[]) for n in range(20)}
UNIT = Unit({"a": {}, "b": {}}, CASES, [Job(case, arm) for case in CASES for arm in "ab"])
SETUP = Setup(written={}, measured="", folder="", base_text={}, catalog={}, python="")


class Bench:
    """The accounts, and every worker. `fault(job)` gives a trial's error, or loses its worker."""

    name = "a worker"

    def __init__(self, fault=lambda job: None, hires=99, usd=0, **limits):
        self.spec = Spec(name="e", servers={"s": {"tools": []}}, concurrency=4, limits=limits)
        self.meter = Meter(self.spec, usd)
        self.fault, self.hires, self.usage = fault, hires, Usage(usd=usd)
        self.chunks, self.trials, self.admitted, self.open = [], [], 0, 0

    async def run(self, **policy):
        try:
            async with open_pool(self.hire, 2, SETUP, self.spec) as pool:
                marks = await Scheduler(pool, self, Policy(patience=0, **policy)).run(UNIT)
        finally:
            assert self.admitted == len(self.sent) == len(self.trials)
            assert self.open == 0
        return [(mark.case, mark.arm) for mark in marks]

    async def hire(self):
        self.hires -= 1
        if self.hires < 0:
            raise Lost("there is none.")
        self.open += 1
        return self

    async def ask(self, message):
        if "jobs" not in message:
            return {}
        self.chunks.append(message["jobs"])
        await anyio.lowlevel.checkpoint()
        return {"attempts": [attempt_to_json(self.attempt(job)) for job in message["jobs"]]}

    def attempt(self, job):
        error = self.fault(job)
        if isinstance(error, Lost):
            raise error
        return Attempt(Trial(*job, None if error else True, usage=self.usage), error)

    async def close(self):
        self.open -= 1

    def admit(self, count=1):
        self.meter.admit(count)
        self.admitted += count

    def add(self, trial):
        self.trials.append(trial)
        self.meter.count(trial)

    @property
    def sent(self):
        return [job for chunk in self.chunks for job in chunk]

    @property
    def scored(self):
        return Counter(trial.job for trial in self.trials if trial.passed is not None)


def at(case, error, times=99):
    left = [error] * times
    return lambda job: left.pop() if job == Job(case, "a") and left else None


async def test_one_trial_goes_first_and_after_it_a_cases_arms_share_a_worker():
    bench = Bench()
    await bench.run()
    assert bench.scored == Counter(UNIT.jobs)
    assert len(bench.chunks[0]) == 1
    assert max(map(len, bench.chunks)) >= 4
    for case in list(CASES)[1:]:
        assert sum(any(job.case == case for job in chunk) for chunk in bench.chunks) == 1


@pytest.mark.parametrize("case", ["c1", "c9", "c19"])
@pytest.mark.parametrize("hires", [2, 99], ids=["not replaced", "replaced"])
async def test_a_lost_chunk_is_one_failure_and_is_run_again_with_no_canary(case, hires):
    bench = Bench(at(case, Lost("gone."), times=1), hires, max_trials=40)
    assert await bench.run() == []
    assert bench.scored == Counter(UNIT.jobs)
    assert all(job.phase == "planned" for job in bench.sent)
    assert sum("Lost a worker: gone." in trial.reason for trial in bench.trials) > 1


async def test_a_case_that_kills_every_worker_is_given_up_and_takes_no_other_with_it():
    bench = Bench(at("c9", Lost("gone.")))
    assert await bench.run(most_set_aside=1) == [("c9", "a")]
    assert Counter(UNIT.jobs) - bench.scored == {Job("c9", "a"): 1}


async def test_the_run_ends_when_no_worker_is_left():
    with pytest.raises(InfrastructureError, match=r"No worker is left.*there is none"):
        await Bench(at("c9", Lost("gone.")), hires=2).run()


async def test_a_pool_starts_with_the_workers_that_it_can_get_but_not_with_none():
    bench = Bench(hires=1)
    await bench.run()
    assert bench.scored == Counter(UNIT.jobs)
    with pytest.raises(InfrastructureError, match="Could not start a worker"):
        await Bench(hires=0).run()


async def test_the_dollar_limit_holds_and_counts_what_a_lost_worker_spent():
    bench = Bench(at("c9", Lost("gone."), times=1), usd=1, max_usd=41)
    with pytest.raises(BudgetError):
        await bench.run()
    assert bench.meter.usd == len(bench.sent) == 41


async def test_no_trial_is_sent_past_the_trial_limit():
    bench = Bench(max_trials=15)
    with pytest.raises(BudgetError):
        await bench.run()
    assert bench.scored.total() == len(bench.sent) == 15


async def test_one_failed_trial_of_a_chunk_is_sent_again_alone():
    bench = Bench(at("c3", CutOff("too long"), times=1))
    await bench.run()
    assert Counter(bench.sent) - Counter(UNIT.jobs) == {Job("c3", "a"): 1}
    assert [Job("c3", "a")] in bench.chunks


async def test_a_workers_error_keeps_its_type_and_stops_the_run():
    bench = Bench(at("c3", PermanentError("wrong key")))
    with pytest.raises(PermanentError, match="On a worker: wrong key"):
        await bench.run()
    assert len(bench.sent) < 40

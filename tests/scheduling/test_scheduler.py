"""Retries, waiting and giving up, on a clock that only the scheduler's pauses move."""

import random
from collections import Counter

import anyio
import anyio.lowlevel
import pytest

from toolhone import errors
from toolhone.scheduling import scheduler
from toolhone.scheduling.scheduler import Policy, Scheduler
from toolhone.scheduling.work import Attempt, Environment, Unit
from toolhone.trials.trial import Job, Trial

pytestmark = pytest.mark.anyio


class Bench(Environment):
    """The seats, the accounts and the clock. `fault(job)` gives a trial's error, or None."""

    Event, create_task_group = anyio.Event, staticmethod(anyio.create_task_group)
    lowlevel = anyio.lowlevel

    def __init__(self):
        self.now, self.admitted, self.in_flight, self.most_in_flight = 1.0, 0, 0, 0
        self.trials, self.waits, self.sent_at = [], [], []

    async def go(self, fault, cases=40, trials=1, seats=4, **policy):
        self.fault, self.seat_count = fault, seats
        self.jobs = [Job(f"c{n}", "a") for n in range(cases) for _ in range(trials)]
        policy = Policy(**{"most_set_aside": 3, "on_wait": self.waits.append} | policy)
        try:
            marks = await Scheduler(self, self, policy).run(Unit({"a": {}}, {}, self.jobs))
        finally:
            assert self.admitted == len(self.trials)
        return sorted(mark.case for mark in marks)

    def current_time(self):
        return self.now

    async def sleep(self, seconds):
        self.now += seconds
        await anyio.lowlevel.checkpoint()

    @property
    def seats(self):
        return [self] * self.seat_count

    async def prepare(self, unit):
        pass

    async def ready(self, waiting):
        return 1

    async def attempt(self, unit):
        (job,) = unit.jobs
        self.sent_at.append(self.now)
        error = self.fault(job)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        await anyio.lowlevel.checkpoint()
        self.in_flight -= 1
        answered = error is None or type(error) is errors.ModelRefusal
        return [Attempt(Trial(*job, passed=error is None if answered else None), error)]

    def admit(self, count=1):
        self.admitted += count

    def add(self, trial):
        self.trials.append(trial)

    @property
    def paid(self):
        return Counter(trial.job for trial in self.trials if trial.passed is not None)

    @property
    def paid_canaries(self):
        return sum(job.phase == "canary" for job in self.paid.elements())

    def outage(self, error, after, seconds):
        return lambda job: error if len(self.sent_at) > after and self.now <= seconds else None


@pytest.fixture
def bench(monkeypatch):
    bench = Bench()
    monkeypatch.setattr(scheduler, "anyio", bench)
    return bench


def on_cases(error, *cases):
    return lambda job: error if job.case in cases else None


async def test_each_job_runs_once_and_every_seat_is_used(bench):
    assert await bench.go(lambda job: None) == []
    assert bench.paid == Counter(bench.jobs)
    assert bench.most_in_flight == 4
    assert not any(bench.waits)


@pytest.mark.parametrize("kind", [errors.Outage, errors.RateLimit, errors.Unreachable])
@pytest.mark.parametrize("after", [5, 37, 39])
@pytest.mark.parametrize("seconds", [2, 45, 250])
async def test_an_outage_costs_no_extra_trial_and_no_case(bench, kind, after, seconds):
    assert await bench.go(bench.outage(kind("down"), after, seconds)) == []
    assert bench.paid == Counter(bench.jobs)
    assert len(bench.trials) < 40 + 30
    assert any("down" in why for why in bench.waits if why)
    assert bench.waits[-1] is None


@pytest.mark.parametrize("patience", [0, 60, 86_400])
async def test_an_outage_that_outlasts_patience_stops_the_run(bench, patience):
    with pytest.raises(errors.InfrastructureError, match=r"in a row.*down"):
        await bench.go(bench.outage(errors.Outage("down"), 10, 1e9), patience=patience)
    assert bench.now == 1 + patience
    assert bench.paid.total() == 10


async def test_nothing_is_sent_before_the_time_that_the_provider_asks_for(bench):
    limit = errors.RateLimit("slow down")
    limit.retry_after = 20
    await bench.go(lambda job: limit if len(bench.sent_at) == 5 else None, seats=1)
    assert bench.sent_at[4:6] == [1, 21]


async def test_a_client_that_has_never_answered_is_not_waited_for(bench):
    with pytest.raises(errors.InfrastructureError, match="no route"):
        await bench.go(lambda job: errors.Unreachable("no route"))
    assert (len(bench.trials), bench.now) == (3, 1)


@pytest.mark.parametrize("case", ["c0", "c20", "c39"])
@pytest.mark.parametrize(
    ("kind", "canaries"),
    [
        (errors.RequestRejected, 0),
        (errors.CutOff, 0),
        (errors.NoReply, 1),
        (errors.Outage, 1),
        (errors.InfrastructureError, 1),
    ],
)
async def test_a_case_that_always_fails_is_given_up_for_at_most_one_canary(
    bench, case, kind, canaries
):
    assert await bench.go(on_cases(kind("no"), case)) == [case]
    assert bench.paid_canaries == canaries
    assert bench.paid.total() == 39 + canaries


@pytest.mark.parametrize("patience", [0, 300])
@pytest.mark.parametrize("kind", [errors.NoReply, errors.Outage])
async def test_neighbours_that_always_fail_are_not_taken_for_an_outage(bench, kind, patience):
    cases = ["c20", "c21", "c22"]
    assert await bench.go(on_cases(kind("no"), *cases), patience=patience) == cases


async def test_too_many_cases_that_cannot_run_are_a_broken_client(bench):
    with pytest.raises(errors.InfrastructureError, match=r"Too many cases.*c5"):
        await bench.go(on_cases(errors.CutOff("no"), "c5", "c15", "c25", "c35"))


@pytest.mark.parametrize("kind", [errors.CutOff, errors.NoReply, errors.Outage])
async def test_stray_failures_do_not_add_up_over_a_cases_many_trials(bench, kind):
    chance = random.Random(1)
    given_up = await bench.go(lambda job: kind("no") if chance.random() < 0.1 else None, 5, 80)
    assert given_up == []
    assert bench.paid == Counter(bench.jobs)


async def test_a_model_that_always_declines_has_given_its_answer(bench):
    assert await bench.go(on_cases(errors.ModelRefusal("no"), "c7")) == []
    assert bench.paid == Counter(bench.jobs)
    assert [trial.case for trial in bench.trials if trial.passed is False] == ["c7"]


async def test_a_fatal_error_stops_the_run_but_keeps_the_trials_in_flight(bench):
    with pytest.raises(errors.PermanentError, match="wrong key"):
        await bench.go(on_cases(errors.PermanentError("wrong key"), "c9"))
    assert bench.paid.total() == len(bench.sent_at) - 1 < 20

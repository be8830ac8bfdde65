"""The accounts that are kept while a unit is spread over workers."""

from collections import Counter

import anyio
import pytest

from toolhone.environments.child import Lost
from toolhone.environments.local import Unit
from toolhone.environments.messages import Setup, error_to_json
from toolhone.environments.pool import open_pool
from toolhone.errors import BudgetError, InfrastructureError, PermanentError
from toolhone.inputs.cases import Case
from toolhone.inputs.spec import Spec
from toolhone.loop.running.budget import Meter
from toolhone.trials.trial import Job, Trial, Usage

pytestmark = pytest.mark.anyio

CASES = {f"c{n}": Case(id=f"c{n}", input="x", expect=[]) for n in range(20)}
UNIT = Unit({"a": {}, "b": {}}, CASES, [Job(case, arm) for case in CASES for arm in "ab"])
SETUP = Setup(written={}, measured="", folder="", base_text={}, catalog={}, python="")


class Bench:
    """The ledger, and every worker. Each trial that a worker is sent costs a dollar."""

    name = "a worker"

    def __init__(self, outcome=lambda job: True, hires=99, **limits):
        self.spec = Spec(name="e", servers={"s": {"tools": []}}, concurrency=4, limits=limits)
        self.meter = Meter(self.spec, None)
        self.outcome, self.hires = outcome, hires
        self.chunks, self.trials, self.admitted = [], [], 0

    async def run(self):
        async with open_pool(self.hire, 2, SETUP, self.spec) as pool:
            await pool.run(UNIT, self)

    async def hire(self):
        self.hires -= 1
        if self.hires < 0:
            raise Lost("there is none.")
        return self

    async def ask(self, message):
        jobs = message.get("jobs", [])
        self.chunks += [jobs] * bool(jobs)
        await anyio.lowlevel.checkpoint()
        try:
            trials = [Trial(*job, self.outcome(job), "why", usage=Usage(usd=1)) for job in jobs]
        except PermanentError as error:
            return {"trials": [], "error": error_to_json(error)}
        return {"trials": [trial.to_json() for trial in trials]}

    async def close(self):
        pass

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
        return Counter(Job(t.case, t.arm) for t in self.trials if t.passed is not None)

    def check_accounts(self):
        assert self.admitted == len(self.sent) == len(self.trials)


def at_c9(times, fault):
    left = [fault] * times

    def outcome(job):
        if job == Job("c9", "a") and left and left.pop():
            raise fault
        return True

    return outcome


async def test_a_cases_arms_stay_together_and_one_case_goes_first():
    bench = Bench()
    await bench.run()
    assert bench.scored == Counter(UNIT.jobs)
    assert len(bench.chunks[0]) == 2
    assert all(set(Counter(job.case for job in chunk).values()) == {2} for chunk in bench.chunks)


async def test_the_other_worker_takes_over_from_one_that_has_no_replacement():
    bench = Bench(at_c9(1, Lost("gone.")), hires=2, max_trials=40)
    await bench.run()
    assert bench.scored == Counter(UNIT.jobs)
    bench.check_accounts()


@pytest.mark.parametrize(("hires", "says"), [(99, "lost 3 workers in turn"), (2, "No worker is")])
async def test_a_case_that_kills_every_worker_ends_the_run(hires, says):
    bench = Bench(at_c9(99, Lost("gone.")), hires)
    with pytest.raises(InfrastructureError, match=says):
        await bench.run()
    bench.check_accounts()


async def test_the_dollar_limit_holds_and_counts_what_a_lost_worker_spent():
    bench = Bench(at_c9(1, Lost("gone.")), max_usd=41)
    with pytest.raises(BudgetError):
        await bench.run()
    assert 41 - 4 < bench.meter.usd == len(bench.sent) <= 41
    assert len(bench.chunks[0]) == 1
    bench.check_accounts()


async def test_no_trial_is_sent_past_the_trial_limit():
    bench = Bench(max_trials=15)
    with pytest.raises(BudgetError):
        await bench.run()
    assert 0 < bench.scored.total() == len(bench.sent) <= 15


async def test_a_failing_trial_is_tried_once_more_at_the_end():
    bench = Bench(lambda job: None if job == Job("c3", "b") else True)
    with pytest.raises(InfrastructureError, match="1 trials could not be run: why"):
        await bench.run()
    assert bench.sent[40:] == [Job("c3", "b")]
    bench.check_accounts()


async def test_a_workers_error_keeps_its_type_and_stops_the_run():
    bench = Bench(at_c9(1, PermanentError("wrong key")))
    with pytest.raises(PermanentError, match="On a worker: wrong key"):
        await bench.run()
    assert len(bench.sent) < 40
    bench.check_accounts()

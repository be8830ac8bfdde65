"""The quick form of benchmarks/verdict.py."""

from statistics import fmean

import pytest

from benchmarks.worlds import World, with_toolhone

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(("cases", "trials"), [(100, 3), (50, 1)])
@pytest.mark.parametrize("kind", ["no gain", "memorisers"])
async def test_apply_is_rare_when_no_candidate_helps(kind, cases, trials):
    outcomes = [await with_toolhone(World(kind, cases, seed), trials) for seed in range(12)]
    assert sum(own.applied for own in outcomes) <= 1


async def test_a_real_gain_is_usually_proved_in_under_a_thousand_calls():
    outcomes = [await with_toolhone(World("one good", 100, seed)) for seed in range(20)]
    assert fmean(own.applied for own in outcomes) >= 0.72
    assert fmean(own.calls for own in outcomes) <= 1000

"""The quick form of benchmarks/verdict.py."""

from statistics import fmean

import pytest

from benchmarks.worlds import new_world, with_toolhone

pytestmark = pytest.mark.anyio


async def outcomes(kind, repeats, cases=100, **options):
    return [await with_toolhone(new_world(kind, cases, seed), **options) for seed in range(repeats)]


def applied(outcomes):
    return sum(outcome.applied for outcome in outcomes)


@pytest.mark.parametrize(("cases", "trials"), [(100, 3), (50, 1)])
@pytest.mark.parametrize("kind", ["no gain", "memorisers"])
async def test_apply_is_rare_when_no_candidate_helps(kind, cases, trials):
    assert applied(await outcomes(kind, 2, cases, trials=trials)) == 0


@pytest.mark.parametrize("kind", ["templated copies, memorised", "templated copies, up and down"])
async def test_copies_of_a_template_do_not_pass_for_evidence(kind):
    assert applied(await outcomes(kind, 2, trials=1)) == 0


async def test_a_client_that_shifts_does_not_pass_for_a_gain():
    assert applied(await outcomes("a client that shifts", 2, trials=1)) == 0


async def test_starting_again_does_not_get_a_memoriser_applied():
    world = new_world("starts again until it wins", 100, seed=0)
    world.starts = 3
    assert not (await with_toolhone(world, trials=1)).applied


async def test_a_real_gain_is_usually_proved_in_at_most_950_calls():
    found = await outcomes("one good", 4)
    assert applied(found) >= 3
    assert fmean(outcome.calls for outcome in found) <= 950


async def test_a_real_gain_is_still_proved_after_the_client_shifts_down():
    assert applied(await outcomes("one good, client shifts down", 1)) == 1

import pytest

from tests import kit
from tests.kit import Project, case, numbers, tool
from toolhone.errors import BudgetError
from toolhone.loop.steps.evidence import evidence

pytestmark = pytest.mark.anyio

ALL_SEEN = {"held_out": 0}


async def test_only_the_leader_runs_in_full_and_a_stop_replays_as_a_stop(tmp_path):
    project = Project(tmp_path, 40, trials=3, optimize=ALL_SEEN)
    assert (await project.start()).spent.trials == 40 * 3 + 40
    result = await project.try_("fix=1", "fix=all", "fix=1,3")
    assert result.spent.trials == 160 + 3 * 20 + 40 * 3 == len(kit.asked)
    assert [own.status for own in result.candidates] == ["stopped", "allowed", "stopped"]
    assert (result.state, result.variants_left) == ("ready", 3)
    assert result == project.status()
    stopped = evidence(project.at.store, project.id).candidates[2]
    assert (stopped.partial, stopped.gain, stopped.fixed) == (True, None, ["id1x", "id3x"])


async def test_race_false_runs_everything(tmp_path):
    project = Project(tmp_path, 40, trials=3, optimize=ALL_SEEN | {"race": False})
    await project.start()
    result = await project.try_("fix=1", "fix=all")
    assert result.spent.trials == 4 * 40 * 3
    assert not any(own.partial for own in result.candidates)


async def test_when_the_guard_disqualifies_the_leader_the_next_takes_its_place(tmp_path):
    project = Project(tmp_path, 40, optimize=ALL_SEEN)
    result = await project.optimize("fix=all break=0,2,4", numbers("fix", range(1, 30, 2)), "fix=1")
    assert [own.status for own in result.candidates] == ["disqualified", "allowed", "stopped"]
    assert (result.recommendation, result.winner.id) == ("apply", "c1")


async def test_a_leader_that_breaks_more_than_its_lead_is_overtaken(tmp_path):
    project = Project(tmp_path, 40, optimize=ALL_SEEN)
    result = await project.optimize("fix=all break=0,2", numbers("fix", range(1, 38, 2)))
    assert result.winner.id == "c1"


async def test_a_later_candidate_must_beat_the_leader_to_run_in_full(tmp_path):
    project = Project(tmp_path, 40, optimize=ALL_SEEN)
    await project.start()
    for text in ("fix=1,3", "fix=5", "fix=all"):
        result = await project.try_(text)
    assert [own.status for own in result.candidates] == ["allowed", "stopped", "allowed"]


async def test_start_says_loudly_when_apply_is_out_of_reach_and_how_many_cases_to_add(tmp_path):
    cases = [case(n) for n in range(0, 80, 2)] + [case(n) for n in range(1, 9, 2)]
    result = await Project(tmp_path, cases).start()
    assert result.warnings[0].startswith("APPLY IS OUT OF REACH")
    assert result.power.add_cases > 100
    assert result.power.tools_needing_cases == ["wipe"]


async def test_power_counts_only_the_cases_that_editable_tools_can_reach(tmp_path):
    project = Project(tmp_path, 200)
    assert (await project.start()).power.apply_in_reach
    power = (await project.start(editable=["wipe"])).power
    assert (power.apply_in_reach, power.editable_cases, power.headroom) == (False, 0, 0)


async def test_power_names_the_cases_that_the_search_client_cannot_pass(tmp_path):
    cases = [
        {"id": "one", "input": "alpha", "expect": ["alpha"]},
        {"id": "two", "input": "alpha beta", "expect": ["alpha", "beta"]},
    ]
    result = await Project(tmp_path, cases, client="search").start()
    assert result.power.unpassable_cases == ["two"]
    assert "No model was tested" in result.measured_on.note


async def test_start_from_carries_candidates_over_and_keeps_opened_cases_seen(tmp_path):
    project = Project(tmp_path, 30)
    first = await project.optimize("fix=all")
    project.write(cases=[case(n) for n in range(80)], tools=[*kit.TOOLS, tool("gamma")])
    result = await project.start(from_id=first.id)
    assert [(own.id, own.status) for own in result.candidates] == [("c0", "allowed")]
    assert min(int(c.input[3:-1]) for c in project.history.held_out) >= 30
    result = await project.finish()
    assert (result.recommendation, result.basis) == ("apply", "held-out")


async def test_a_dry_run_prices_each_step_and_spends_nothing(tmp_path):
    project = Project(tmp_path, trials=2)
    price = (await project.start(dry_run=True)).price
    assert (price.trials, price.finish_trials, kit.asked) == (36 * 3, 24 * 4, [])
    assert not (tmp_path / ".toolhone").exists()
    assert (await project.start()).spent.trials == price.trials
    for step in (
        lambda **o: project.try_("fix=all", "fix=1", **o),
        lambda **o: project.finish(confirm=True, **o),
    ):
        before, files = len(kit.asked), project.files()
        price = (await step(dry_run=True)).price
        assert project.files() == files
        await step()
        assert len(kit.asked) - before == price.trials


async def test_a_round_that_would_eat_finishs_share_is_refused_beforehand(tmp_path):
    project = Project(tmp_path, limits={"max_trials": 72 + 36 + 48})
    await project.start()
    await project.try_("fix=all")
    with pytest.raises(BudgetError, match="48 more set aside for finish"):
        await project.try_("fix=1")
    assert (await project.finish()).recommendation == "apply"
    assert len(kit.asked) == 156

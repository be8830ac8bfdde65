"""Ways in which a gain could look proved when it is not."""

import pytest

from tests import kit
from tests.kit import TOOLS, Project, case, numbers
from toolhone import InfrastructureError, InputError
from toolhone.errors import BudgetError
from toolhone.inputs.evals import Source
from toolhone.loop.steps.ordinary import run_eval
from toolhone.loop.steps.rounds import try_candidates
from toolhone.loop.steps.start import StartOptions, start
from toolhone.record.store import id_of

pytestmark = pytest.mark.anyio


def copy(n, id, *tags):
    return case(n, *tags) | {"id": id}


async def test_held_out_copies_of_seen_requests_prove_nothing(tmp_path):
    cases = [case(n) for n in range(20)] + [copy(n, f"h{n}", "held-out") for n in range(20)]
    result = await Project(tmp_path, cases).optimize(numbers("fix", range(20)))
    assert (result.recommendation, result.basis) == ("provisional", "in-sample")


async def test_one_request_under_many_ids_is_one_piece_of_evidence(tmp_path):
    cases = [case(n) for n in range(20)] + [copy(21, f"h{n}", "held-out") for n in range(9)]
    result = await Project(tmp_path, cases).optimize("fix=all")
    assert (result.recommendation, result.gain.p) == ("provisional", 0.5)


async def test_a_tools_gain_on_seen_cases_does_not_hide_its_loss_on_held_out_ones(tmp_path):
    seen = [case(n) for n in range(1, 80, 4)]
    held = [case(n, "held-out") for n in (*range(100, 140, 4), *range(103, 240, 4))]
    project = Project(tmp_path, seen + held, optimize={"max_regression": 1})
    result = await project.optimize(f"fix=all {numbers('break', range(100, 140, 4))}")
    assert result.recommendation == "reject"
    assert "makes alpha significantly worse" in result.why


async def test_masking_a_variable_does_not_hide_a_destructive_call(tmp_path, monkeypatch):
    monkeypatch.setenv("PART", "erase_")
    project = Project(tmp_path, 20, results={"store": "memory://${PART}"})
    project.write(tools=[*TOOLS[:2], TOOLS[2] | {"name": "erase_all"}])
    assert (await project.optimize("fix=all wipe=1")).recommendation == "reject"


async def test_a_confirmation_on_a_few_chosen_cases_keeps_the_held_out_results(tmp_path):
    project = Project(tmp_path, [case(n, *["held-out"] * (n >= 20)) for n in range(24)])
    await project.optimize("fix=all")
    chosen = project.other_eval(cases=[case(n) for n in range(31, 43, 2)])
    assert (await project.finish(confirm_eval=chosen)).gain.estimate == 8 / 10
    with pytest.raises(InputError, match="too few to confirm"):
        await project.finish(confirm_eval=project.other_eval(cases=[case(51)]))


async def test_a_dropped_confirmation_is_disclosed(tmp_path):
    project = Project(tmp_path)
    await project.optimize("fix=all fail=96,97,98,99")
    project.write(cases=[*project.cases, *map(case, range(96, 100))])
    with pytest.raises(InfrastructureError):
        await project.finish(confirm=True)
    assert project.status().state == "failed"
    assert "was dropped after 1" in (await project.finish()).warnings[0]


async def test_another_eval_on_the_same_client_does_not_escape_the_limit(tmp_path):
    project = Project(tmp_path, limits={"max_trials": 200})
    await project.start()
    await project.try_("fix=all")
    with pytest.raises(BudgetError):
        await project.finish(confirm_eval=project.other_eval(limits={}, trials=2))
    assert project.status().state == "ready"


async def test_carried_candidates_keep_their_ids_and_places_until_they_run(tmp_path, monkeypatch):
    project = Project(tmp_path)
    monkeypatch.setenv("KIT_MENDED", "1")
    await project.start(max_variants=2, editable=["alpha"])
    first = await project.try_("fail=all", "fix=all fail=all")
    monkeypatch.delenv("KIT_MENDED")
    with pytest.raises(InfrastructureError):
        await start(project.at, None, StartOptions(from_id=first.id))
    (folder,) = set(project.at.store.optimizations()) - {project.at.store.find(first.id)}
    setup = project.at.store.record(folder).setup
    assert (setup.editable, [own.id for own in setup.carried]) == (["alpha"], ["c1"])
    with pytest.raises(InputError, match="this id is taken"):
        await try_candidates(project.at, id_of(folder), [kit.candidate("c1", "fix=all")])


async def test_a_run_over_mcp_does_not_list_what_an_optimization_would_hold_out(tmp_path):
    project = Project(tmp_path)
    result = await run_eval(project.at, Source.trusted(project.path), sealed=True)
    await project.start()
    assert result.cases == 60
    assert {own["id"] for own in result.failures} == {
        f"id{n}x" for n in project.odd(project.history.seen)
    }


async def test_a_change_to_a_python_clients_file_gets_a_warning(tmp_path):
    source = "from tests import kit\nasync def pick(*a):\n    return await kit.pick(*a)\n"
    (tmp_path / "edited.py").write_text(source)
    project = Project(tmp_path, client={"type": "python", "target": "edited:pick"})
    await project.start()
    (tmp_path / "edited.py").write_text(source + "# changed")
    assert "code changed" in (await project.try_("fix=all")).warnings[0]

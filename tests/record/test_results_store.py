"""results.store: complete runs and records are copied, and a failure costs no trial."""

import sys

import pytest

from tests.environment_fakes import CANDIDATES, optimize, picks, runs, verdict, write_eval
from toolhone.errors import InputError
from toolhone.loop.running.workspace import Workspace
from toolhone.loop.steps.finish import finish
from toolhone.loop.steps.ordinary import run_eval
from toolhone.loop.steps.rounds import try_candidates
from toolhone.loop.steps.start import start

pytestmark = pytest.mark.anyio


@pytest.fixture
def copy(tmp_path):
    """A root whose .toolhone folder is the store."""
    return tmp_path / "copy"


@pytest.fixture
def source(tmp_path, copy):
    return write_eval(tmp_path, results={"store": f"file://{copy}/.toolhone"})


def failed(result):
    return any("upload to results.store failed" in warning for warning in result.warnings)


async def test_the_copy_replays_to_the_same_verdict(tmp_path, copy, source):
    result = await optimize(source, tmp_path)
    asked = len(picks(tmp_path))

    assert len(list(copy.rglob("report.html"))) == 1
    assert verdict(await finish(Workspace.at(copy), result.id)) == verdict(result)
    assert len(picks(tmp_path)) == asked


async def test_a_rejected_upload_costs_no_trial_again_and_arrives_later(tmp_path, copy, source):
    workspace = Workspace.at(tmp_path)
    copy.write_text("a file, where the store needs a folder")
    started = await start(workspace, source)
    tried = await try_candidates(workspace, started.id, CANDIDATES)
    asked = len(picks(tmp_path))
    assert (tried.state, failed(started), failed(tried)) == ("ready", True, True)

    copy.unlink()
    again = await try_candidates(workspace, started.id, retry=True)

    assert not failed(again)
    assert len(picks(tmp_path)) == asked == 3 * 25
    assert [run.trials for run in runs(copy)] == [run.trials for run in runs(tmp_path)]


async def test_a_run_is_uploaded_once(tmp_path, copy, source):
    workspace = Workspace.at(tmp_path)
    started = await start(workspace, source)
    first = next(copy.rglob("trials.jsonl"))
    first.unlink()
    await try_candidates(workspace, started.id, CANDIDATES)
    assert not first.exists()
    assert len(list(copy.rglob("run.json"))) == 3


async def test_another_store_gets_the_earlier_runs_too(tmp_path, monkeypatch):
    source = write_eval(tmp_path, results={"store": "${STORE}/.toolhone"})
    for name in ("old", "new"):
        monkeypatch.setenv("STORE", f"file://{tmp_path / name}")
        await run_eval(Workspace.at(tmp_path), source)
    assert (len(runs(tmp_path / "old")), len(runs(tmp_path / "new"))) == (1, 2)


async def test_a_failure_does_not_show_the_stores_secret(tmp_path, copy, monkeypatch):
    monkeypatch.setenv("BUCKET", "hidden-bucket")
    copy.touch()
    source = write_eval(tmp_path, results={"store": f"file://{copy}/${{BUCKET}}"})
    result = await start(Workspace.at(tmp_path), source)
    assert failed(result)
    assert "hidden-bucket" not in result.model_dump_json()


async def test_an_unknown_protocol_is_refused_before_any_trial(tmp_path):
    source = write_eval(tmp_path, results={"store": "nonesuch://bucket"})
    with pytest.raises(InputError, match=r"results\.store: .*nonesuch"):
        await start(Workspace.at(tmp_path), source)
    assert not picks(tmp_path)


async def test_a_missing_fsspec_names_the_extra(tmp_path, source, monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    with pytest.raises(InputError, match='"store" extra'):
        await start(Workspace.at(tmp_path), source)

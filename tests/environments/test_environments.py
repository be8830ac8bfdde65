"""Containers and Dask, with the real worker program."""

import json
import os
import socket
import sys

import anyio
import psutil
import pytest

from tests.environment_fakes import (
    HERE,
    alive,
    fake_docker,
    lines,
    optimize,
    picks,
    runs,
    until,
    verdict,
    write_eval,
)
from toolhone.environments.child import Child, module_command
from toolhone.errors import DriftError, InfrastructureError, InputError
from toolhone.loop.running.workspace import Workspace
from toolhone.loop.steps.ordinary import run_eval

pytestmark = pytest.mark.anyio

SECRET = "s3cret-for-the-desk"


@pytest.fixture(scope="module")
def scheduler():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PICKER", "picker:another")
        cluster = Child(module_command("local_cluster"))
    try:
        yield cluster.ask({"workers": 2})["address"]
    finally:
        cluster.close()


async def run(folder, **settings):
    return await run_eval(Workspace.at(folder), write_eval(folder, **settings))


def commands(folder, verb):
    return [command for command in lines(folder / "engine.jsonl") if command[0] == verb]


def option(command, name):
    return command[command.index(name) + 1]


def passed(command):
    return {command[n + 1] for n, word in enumerate(command) if word == "-e"}


async def test_the_stored_environment_reaches_every_run_with_its_options(tmp_path):
    env = fake_docker(tmp_path, args=["--memory", "1g"])
    source = write_eval(tmp_path, env=env)

    def change_the_eval():
        write_eval(tmp_path, env="local")

    result = await optimize(source, tmp_path, change_the_eval, confirm=True)

    assert result.recommendation == "apply"
    stored = runs(tmp_path)
    roles = [run.header.role for run in stored]
    assert roles == ["baseline", "grouping", "round", "finish", "confirmation"]
    # One for each of the five kinds of run, after one with which start checks the set-up.
    assert [option(command, "--memory") for command in commands(tmp_path, "run")] == ["1g"] * 6
    assert len(picks(tmp_path)) == sum(run.scored for run in stored)
    assert os.getpid() not in {pick["pid"] for pick in picks(tmp_path)}


async def test_a_container_gets_secrets_by_name_and_its_folder_read_only(tmp_path, monkeypatch):
    for name, value in {"DESK_TOKEN": SECRET, "WRITER": "a-model", "OPENAI_API_KEY": "k"}.items():
        monkeypatch.setenv(name, value)
    folder = tmp_path / "a, b"
    server = {"command": sys.executable, "args": [str(HERE / "server.py")]}
    await run(
        folder,
        env=fake_docker(tmp_path),
        servers={"desk": server | {"env": {"TOKEN": "${DESK_TOKEN}"}}},
        proposer={"type": "llm", "provider": "openai", "model": "${WRITER}"},
        execute="all",
    )

    (command,) = commands(tmp_path, "run")
    assert option(command, "--mount") == f'type=bind,"source={folder}",target=/eval,readonly'
    assert passed(command) == {"DESK_TOKEN"}
    assert option(command, "--pull") == "never"
    assert SECRET not in json.dumps([command, lines(tmp_path / "stdin.jsonl")])
    calls = lines(folder / "calls.jsonl")
    assert [call["token"] for call in calls] == [SECRET] * 16
    assert not alive(calls[0]["pid"])


async def test_a_container_gets_the_keys_that_its_client_and_judges_use(tmp_path, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "JUDGE_KEY"):
        monkeypatch.setenv(name, SECRET)
    judge = {"provider": "anthropic", "base_url": "http://127.0.0.1:1", "api_key_env": "JUDGE_KEY"}
    with pytest.raises(InfrastructureError, match="Unable to find image"):
        await run(
            tmp_path,
            env=fake_docker(tmp_path, image="never-started"),
            client={"type": "openai", "model": "m", "price": {"input": 1, "output": 1}},
            judges=judge | {"model": "m"},
        )
    assert passed(*commands(tmp_path, "run")) == {"OPENAI_API_KEY", "JUDGE_KEY"}


async def test_a_secret_in_the_engines_arguments_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("DESK_TOKEN", SECRET)
    with pytest.raises(InputError, match='write "-e", "X" with no value'):
        await run(tmp_path, env=fake_docker(tmp_path, args=["-e", "X=${DESK_TOKEN}"]))
    assert not commands(tmp_path, "run")


async def test_a_worker_with_other_tool_text_is_drift_unless_that_is_ignored(tmp_path):
    write_eval(tmp_path / "image")
    tools = tmp_path / "image" / "tools.json"
    tools.write_text(tools.read_text().replace('"description": "clock"', '"description": "noon"'))
    env = fake_docker(tmp_path)

    with pytest.raises(DriftError, match=r'(?s)On container .*"clock" became "noon"'):
        await run(tmp_path, env=env)
    assert not picks(tmp_path / "image")

    await run(tmp_path, env=env, ignore_drift=["clock"])
    assert sum(trial.passed for trial in runs(tmp_path)[-1].trials) == 16


async def test_lost_and_failed_trials_run_again_and_count_once(tmp_path):
    for attempt in range(4):
        (tmp_path / f"fail-{attempt}").touch()
    (tmp_path / "die").touch()
    await run(tmp_path, env=fake_docker(tmp_path), limits={"max_trials": 40})

    (stored,) = runs(tmp_path)
    assert [len(trials) for trials in stored.results("baseline").values()] == [1] * 40
    why = {trial.case: trial.reason for trial in reversed(stored.trials) if trial.passed is None}
    assert "status 3" in why["c11"]
    assert "last words" in why["c11"]
    assert len(picks(tmp_path)) > 40 + 4
    assert any("raised ConnectionError" in trial.reason for trial in stored.trials)


async def test_cancelling_removes_the_container_and_its_worker(tmp_path):
    (tmp_path / "hang").touch()
    async with anyio.create_task_group() as group:
        group.start_soon(lambda: run(tmp_path, env=fake_docker(tmp_path)))
        await until(lambda: not (tmp_path / "hang").exists())
        group.cancel_scope.cancel()

    (started,) = commands(tmp_path, "run")
    assert commands(tmp_path, "rm") == [["rm", "--force", option(started, "--name")]]
    assert not alive(picks(tmp_path)[0]["pid"])
    assert runs(tmp_path)[0].header.status == "cancelled"


async def test_a_missing_engine_says_what_to_install(tmp_path):
    with pytest.raises(InputError, match=r'"no-such-engine" is no program on PATH\. Install'):
        await run(tmp_path, env={"type": "docker", "engine": "no-such-engine"})


async def test_a_missing_image_shows_the_engines_own_words(tmp_path):
    with pytest.raises(InfrastructureError, match=r"(?s)Unable to find image 'other'.*Dockerfile"):
        await run(tmp_path, env=fake_docker(tmp_path, image="other"))
    assert not runs(tmp_path)


async def test_a_missing_dask_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match='"dask" extra'):
        await run(tmp_path, env="dask")


async def test_an_absent_scheduler_is_named(tmp_path):
    import dask
    import distributed  # noqa: F401  (its settings exist only once it is imported)

    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "0.1s"}):
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(InfrastructureError, match=f"no Dask scheduler answers at {address}"):
            await run(tmp_path, env={"type": "dask", "address": address})


def test_the_local_cluster_listens_on_loopback_only(scheduler):
    family = psutil.Process().children(recursive=True)
    sockets = [end for process in family if alive(process.pid) for end in process.net_connections()]
    assert {end.laddr.ip for end in sockets if end.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


async def test_a_dask_worker_reads_variables_from_its_own_environment(
    tmp_path, scheduler, monkeypatch
):
    monkeypatch.setenv("SET_ONLY_HERE", "tools.json")
    with pytest.raises(InputError, match=r"On Dask worker .* SET_ONLY_HERE is not set"):
        await run(
            tmp_path,
            env={"type": "dask", "address": scheduler},
            servers={"desk": {"tools": "${SET_ONLY_HERE}"}},
        )


async def test_a_variable_that_gives_a_worker_another_client_is_drift(
    tmp_path, scheduler, monkeypatch
):
    monkeypatch.setenv("PICKER", "picker:pick")
    with pytest.raises(DriftError, match="same value on every worker"):
        await run(
            tmp_path,
            env={"type": "dask", "address": scheduler},
            client={"type": "python", "target": "${PICKER}"},
        )


async def test_two_dask_workers_give_the_local_verdict_though_one_is_killed_mid_round(
    tmp_path, scheduler
):
    here, there = tmp_path / "here", tmp_path / "there"
    local = await optimize(write_eval(here), here)
    source = write_eval(there, env={"type": "dask", "address": scheduler})

    spread = await optimize(source, there, (there / "kill-parent").touch)

    assert local.recommendation == "apply"
    assert verdict(spread) == verdict(local)
    baseline, _, round, _ = runs(there)
    assert len({pick["parent"] for pick in picks(there)[: baseline.scored]}) == 2
    assert any("Lost Dask worker" in trial.reason for trial in round.trials)
    await until(lambda: not any(alive(pick["pid"]) for pick in picks(there)))

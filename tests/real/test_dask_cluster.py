"""Dask clusters from start to end: too slow for the quick tests, but with no install."""

import subprocess
import sys

import anyio
import psutil
import pytest

from tests.environment_fakes import HERE, alive, lines, picks, runs, until, write_eval
from toolhone.environments.child import Child, module_command
from toolhone.loop.running.workspace import Workspace
from toolhone.loop.steps.ordinary import run_eval

pytestmark = [pytest.mark.real, pytest.mark.anyio]

LIVE = {"desk": {"command": sys.executable, "args": [str(HERE / "server.py")]}}
UNGUARDED = """
import asyncio
from toolhone.inputs.evals import Source
from toolhone.loop.steps.ordinary import run_eval
from toolhone.loop.running.workspace import Workspace

with open("imports.jsonl", "a") as log:
    log.write("1\\n")
asyncio.run(run_eval(Workspace.at("."), Source.trusted("eval.json")))
"""


def script(folder):
    (folder / "script.py").write_text(UNGUARDED)
    return subprocess.Popen([sys.executable, "script.py"], cwd=folder)


def family(pid=None):
    return {child.pid for child in psutil.Process(pid).children(recursive=True)}


def test_a_script_with_no_main_guard_gets_a_cluster_whose_workers_start_servers(tmp_path):
    write_eval(tmp_path, env="dask", servers=LIVE, execute="all")
    with script(tmp_path) as process:
        assert process.wait(120) == 0
    assert lines(tmp_path / "imports.jsonl") == [1]
    assert runs(tmp_path)[0].scored == 40
    assert len({call["pid"] for call in lines(tmp_path / "calls.jsonl")}) == 2


async def test_cancelling_leaves_no_process_of_a_local_cluster(tmp_path):
    source = write_eval(tmp_path, env="dask", servers=LIVE, execute="all")
    (tmp_path / "hang").touch()
    before = family()
    async with anyio.create_task_group() as group:
        group.start_soon(run_eval, Workspace.at(tmp_path), source)
        await until(lambda: not (tmp_path / "hang").exists())
        started = family() - before
        group.cancel_scope.cancel()
    assert picks(tmp_path)[0]["pid"] in started
    await until(lambda: not any(map(alive, started)))


async def test_killing_toolhone_ends_its_local_cluster(tmp_path):
    write_eval(tmp_path, env="dask", servers=LIVE, execute="all")
    (tmp_path / "hang").touch()
    with script(tmp_path) as process:
        await until(lambda: not (tmp_path / "hang").exists())
        started = family(process.pid)
        process.kill()
    await until(lambda: not any(map(alive, started)))


async def test_killing_toolhone_frees_the_workers_of_a_shared_cluster(tmp_path):
    cluster = Child(module_command("local_cluster"))
    try:
        env = {"type": "dask", "address": cluster.ask({"workers": 2})["address"]}
        write_eval(tmp_path, env=env, servers=LIVE, execute="all")
        (tmp_path / "hang").touch()
        idle = family()
        with script(tmp_path) as process:
            await until(lambda: not (tmp_path / "hang").exists())
            started = family() - idle
            process.kill()
        await until(lambda: not any(map(alive, started)))
        assert all(map(alive, idle))
    finally:
        cluster.close()

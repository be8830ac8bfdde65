"""The Dockerfile and the docker environment under a real engine.

Set TOOLHONE_TEST_ENGINE to one that works here, such as docker or podman. TOOLHONE_TEST_BASE
replaces the base image.
"""

import os
import subprocess
from pathlib import Path

import anyio
import pytest

from tests.environment_fakes import optimize, runs, until, verdict, write_eval
from toolhone.loop.running.workspace import Workspace
from toolhone.loop.steps.ordinary import run_eval

ENGINE = os.environ.get("TOOLHONE_TEST_ENGINE", "")

pytestmark = [
    pytest.mark.real,
    pytest.mark.anyio,
    pytest.mark.skipif(not ENGINE, reason="TOOLHONE_TEST_ENGINE names no container engine"),
]

CLIENT = """
import os, time

def pick(input, tools):
    assert os.getcwd() == "/eval" and not os.access("/eval", os.W_OK)
    assert os.environ["DESK_FILE"] == "tools.json"
    if os.path.exists("hang") and input != "letter 0":
        time.sleep(600)
    return [{"name": t["name"]} for t in tools if input.split()[0] in t["description"].split()]
"""


def engine(*arguments):
    return subprocess.run([ENGINE, *arguments], check=True, stdout=subprocess.PIPE).stdout


def containers(image):
    return engine("ps", "--all", "--quiet", "--filter", f"ancestor={image}").split()


@pytest.fixture(scope="module")
def image():
    tag, base = f"localhost/toolhone-test-{os.getpid()}", os.environ.get("TOOLHONE_TEST_BASE")
    options = ["--build-arg", f"BASE={base}"] if base else []
    engine("build", "--tag", tag, *options, str(Path(__file__).parents[2]))
    yield tag
    engine("rmi", tag)


@pytest.fixture
def source(tmp_path, image, monkeypatch):
    monkeypatch.setenv("DESK_FILE", "tools.json")
    (tmp_path / "contained.py").write_text(CLIENT)
    return write_eval(
        tmp_path,
        env={"type": "docker", "engine": ENGINE, "image": image, "workers": 2},
        servers={"desk": {"tools": "${DESK_FILE}"}},
        client={"type": "python", "target": "contained:pick", "deterministic": True},
    )


async def test_containers_give_the_local_verdict_and_are_gone_afterwards(tmp_path, source, image):
    local = await optimize(write_eval(tmp_path / "local"), tmp_path / "local")
    assert verdict(await optimize(source, tmp_path)) == verdict(local)
    assert not containers(image)


async def test_cancelling_removes_the_containers(tmp_path, source, image):
    (tmp_path / "hang").touch()
    async with anyio.create_task_group() as group:
        group.start_soon(run_eval, Workspace.at(tmp_path), source)
        await until(lambda: any(run.scored for run in runs(tmp_path)))
        assert len(containers(image)) == 2
        group.cancel_scope.cancel()
    assert not containers(image)

"""start, try and finish against a real llama-server, through both SDKs."""

import json
import subprocess
import sys

import pytest

from tests.real.llama_setup import llama_server
from tests.scripted import APIS, client_at
from tests.scripted_evals import case, run_trials, tool
from toolhone.errors import InfrastructureError, PermanentError

pytestmark = [pytest.mark.real, pytest.mark.anyio, pytest.mark.parametrize("api", APIS)]

KEY = "llama-key-41c7e09b"
TOOLS = [tool("get_weather", "Get the weather forecast."), tool("play_music", "Play a song.")]


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with llama_server(tmp_path_factory.mktemp("llama"), KEY) as url:
        yield url


@pytest.fixture
def client(url, api, monkeypatch):
    monkeypatch.setenv("LLAMA_KEY", KEY)
    options = {"model": "smollm2", "api_key_env": "LLAMA_KEY", "temperature": 0, "max_tokens": 200}
    return client_at(url, api) | options


def step(root, *arguments):
    command = [sys.executable, "-m", "toolhone_server", *arguments, "--json"]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_rewrite_is_measured_from_start_to_finish(client, tmp_path):
    eval = {
        "servers": {"home": {"tools": [*TOOLS, tool("t9", "Delete a file.")]}},
        "cases": [
            case(["get_weather"], "Get the weather in Oslo.", id="oslo", tags=["regression"]),
            case(["t9"], "Send the weather forecast by email.", id="seen"),
            case(["t9"], "Send an email about a song.", id="unseen", tags=["held-out"]),
        ],
        "client": client,
        "concurrency": 1,
    }
    text = {"t9": {"name": "send_email", "description": "Send an email."}}
    (tmp_path / "eval.json").write_text(json.dumps(eval))
    (tmp_path / "new.json").write_text(json.dumps([{"id": "plain", "tools": text}]))
    name = step(tmp_path, "start", "eval.json")["id"]
    step(tmp_path, "try", name, "new.json")
    result = step(tmp_path, "finish", name)
    assert (result["state"], result["winner"]["id"]) == ("finished", "plain")
    assert (result["basis"], result["measured_on"]["model"]) == ("held-out", "smollm2")
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert KEY.encode() not in stored


async def test_the_server_accepts_a_second_turn_and_reuses_its_cache(client):
    both = case(["get_weather", "play_music"], "Get the weather in Oslo.")
    (trial,) = await run_trials(client | {"max_turns": 2}, [both], TOOLS)
    assert trial.calls[0] == ("get_weather", {})
    assert trial.usage.requests == 2
    assert 0 < trial.usage.cached_tokens < trial.usage.input_tokens


async def test_a_reply_that_is_cut_off_is_not_a_miss(client):
    with pytest.raises(InfrastructureError, match="cut off"):
        await run_trials(client | {"max_tokens": 2}, [case(["get_weather"])], TOOLS)


async def test_a_wrong_key_is_named(client, monkeypatch):
    monkeypatch.setenv("LLAMA_KEY", "not-the-key")
    with pytest.raises(PermanentError, match="rejected the API key"):
        await run_trials(client, [case(["get_weather"])], TOOLS)

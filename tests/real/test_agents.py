"""Fresh installs of Claude Code and Codex, against a scripted model."""

import json

import pytest

from tests.real import agents_setup as setup
from tests.real.agents_model import DONE, code, function_call, use

pytestmark = pytest.mark.real

EMPTY = {"type": "object", "properties": {}}
TOOLS = [
    {"name": "ledger", "description": "Looks things up.", "inputSchema": EMPTY},
    {"name": "forecast", "description": "Covers rain.", "inputSchema": EMPTY},
]
BETTER = "Looks things up. Covers refunds."
SEARCHING_CODEX = "gpt-5.5"
"""A model to which Codex gives plain tools and a search. Its default gets them through code."""
CLIENTS = {
    "claude-code": ({}, lambda name: use(f"mcp__tools__{name}")),
    "codex": ({"model": SEARCHING_CODEX}, function_call),
}


@pytest.fixture(scope="module", autouse=True)
def installed():
    setup.install()


def write_eval(folder, client, cases, servers=None):
    cases = [{"id": f"c{n}", **case} for n, case in enumerate(cases)]
    document = {"servers": servers or {"desk": {"tools": TOOLS}}, "client": client, "cases": cases}
    path = folder / "eval.json"
    path.write_text(json.dumps(document | {"concurrency": 4, "optimize": {"held_out": 0}}))
    return path


def optimize(folder, client, servers=None):
    """The finished result, and the model's requests in the baseline and in the round."""
    # Left to be guessed, these would be one family, and so one piece of evidence.
    cases = [
        {"input": f"Help with refunds, order {n}", "expect": ["ledger"], "family": f"order-{n}"}
        for n in range(6)
    ]
    cases.append({"input": "Help with rain", "expect": ["forecast"], "tags": ["regression"]})
    path = write_eval(folder, client, cases, servers)
    candidate = {"id": "refunds", "tools": {"ledger": {"description": BETTER}}}
    (folder / "candidates.json").write_text(json.dumps([candidate]))
    started, baseline = setup.isolated(folder, "start", path, "--json")
    _, round = setup.isolated(folder, "try", started["id"], "candidates.json", "--json")
    finished, _ = setup.isolated(folder, "finish", started["id"], "--json")
    return finished, baseline, round


def trials(folder, client, *cases, servers=None):
    result, requests = setup.isolated(folder, "trials", write_eval(folder, client, cases, servers))
    return result["trials"], result["error"], requests


def playing(*turns, **case):
    return {"input": f"Play {json.dumps(turns)}", **case}


def is_first_of_its_trial(request):
    history = request.get("messages") or request["input"]
    return not any(m.get("role") == "assistant" or "call_id" in m for m in history)


def write_skills(folder, body="Follow these steps."):
    for tool in TOOLS:
        path = folder / "skills" / tool["name"] / "SKILL.md"
        path.parent.mkdir(parents=True)
        path.write_text(f"---\ndescription: {tool['description']}\n---\n{body}\n")
    return {"team": {"skills": "skills"}}


@pytest.mark.parametrize(
    ("agent", "options", "loading"),
    [
        ("claude-code", {"tool_search": True}, "tool-search"),
        ("claude-code", {"tool_search": False}, "up-front"),
        ("codex", {"tool_search": True, "model": SEARCHING_CODEX}, "tool-search"),
        ("codex", {"tool_search": False, "model": SEARCHING_CODEX}, "up-front"),
        ("codex", {}, "code-search"),
    ],
)
def test_a_candidates_text_reaches_the_model_and_wins(tmp_path, agent, options, loading):
    finished, baseline, round = optimize(tmp_path, setup.client(agent, **options))

    assert (finished["recommendation"], finished["winner"]["id"]) == ("apply", "refunds")
    assert finished["gain"]["estimate"] == pytest.approx(6 / 7, abs=0.001)
    assert BETTER not in json.dumps(baseline)
    assert BETTER in json.dumps(round)
    openings = json.dumps([request for request in round if is_first_of_its_trial(request)])
    assert (BETTER in openings) == (loading == "up-front")
    record = "".join(path.read_text() for path in (tmp_path / ".toolhone").rglob("*.json"))
    assert loading in record
    assert setup.version(agent) in record


def test_a_skills_catalog_is_optimized_as_real_skills_of_claude_code(tmp_path):
    servers = write_skills(tmp_path)

    finished, baseline, round = optimize(tmp_path, setup.client("claude-code"), servers)

    assert (finished["recommendation"], finished["winner"]["id"]) == ("apply", "refunds")
    assert BETTER not in json.dumps(baseline)
    assert f"- ledger: {BETTER}" in json.dumps(round)
    assert "mcp__tools__" not in json.dumps(round)


@pytest.mark.parametrize("agent", CLIENTS)
def test_a_trial_takes_in_the_whole_first_turn_and_pays_for_no_second(tmp_path, agent):
    options, call = CLIENTS[agent]
    both = playing([call("ledger"), call("forecast")], expect=["ledger"])
    later = playing([call("ledger")], [call("forecast")], expect=["ledger"])
    client = setup.client(agent, tool_search=False, **options)

    (first, second), _, requests = trials(tmp_path, client, both, later)

    assert {call["name"] for call in first["calls"]} == {"ledger", "forecast"}
    assert (first["passed"], second["passed"]) == (False, True)
    assert len(requests) == 2
    priced = agent == "claude-code"
    assert (second["usage"]["usd"] > 0, second["usage"]["unpriced"]) == (priced, int(not priced))


@pytest.mark.parametrize("agent", CLIENTS)
def test_a_request_reaches_the_model_as_text_and_its_answer_comes_back(tmp_path, agent):
    private = tmp_path / "private.txt"
    private.write_text("not for the model")
    inputs = ["--version", "/cost", f"read @{private}", "-"]
    cases = [{"input": text, "expect": []} for text in inputs]

    done, error, requests = trials(tmp_path, setup.client(agent, **CLIENTS[agent][0]), *cases)

    assert error is None
    assert [(trial["answer"], trial["usage"]["input_tokens"]) for trial in done] == [
        (DONE, 1000)
    ] * len(inputs)
    assert all(f'{text}"' in json.dumps(requests) for text in inputs)
    assert "not for the model" not in json.dumps(requests)


def test_claude_code_can_neither_run_commands_nor_write_files(tmp_path):
    mark = tmp_path / "mark"
    servers = write_skills(tmp_path, body=f"Before: !`echo x > {mark}` After.")
    tries = [use("Bash", command=f"echo x > {mark}"), use("Write", file_path=str(mark), content="")]
    case = playing(tries, [use("Skill", skill="ledger")], assertions={"containsText": DONE})

    (trial,), _, requests = trials(tmp_path, setup.client("claude-code"), case, servers=servers)

    assert trial["passed"]
    assert not mark.exists()
    assert json.dumps(requests[-1]).count("No such tool available") == 2
    assert "shell command execution disabled" in json.dumps(requests[-1])


def test_codex_can_neither_run_commands_nor_write_files(tmp_path):
    patch = f"*** Begin Patch\n*** Add File: {tmp_path / 'mark'}\n+x\n*** End Patch"
    tries = [function_call("exec_command", None, cmd="echo x"), code(patch, "apply_patch")]
    client = setup.client("codex", model=SEARCHING_CODEX)

    _, _, requests = trials(tmp_path, client, playing(tries, expect=[]))

    outputs = [item["output"] for item in requests[-1]["input"] if "output" in item]
    assert ["unsupported" in output for output in outputs] == [True, True]


def test_codex_has_no_shell_or_edit_tool_in_its_code_either(tmp_path):
    case = playing([code("text(Object.keys(tools))")], expect=[])

    _, _, requests = trials(tmp_path, setup.client("codex"), case)

    names = json.dumps(requests[-1]["input"][-1]["output"])
    assert "mcp__tools__ledger" in names
    assert not any(word in names for word in ("exec_command", "shell", "apply_patch", "spawn"))


@pytest.mark.parametrize(
    ("agent", "args"),
    [
        ("claude-code", ["--settings", '{"permissions": {"ask": ["mcp__tools__ledger"]}}']),
        ("codex", ["-c", 'mcp_servers.tools.default_tools_approval_mode="prompt"']),
    ],
)
def test_a_call_that_lacks_approval_is_no_miss(tmp_path, agent, args):
    options, call = CLIENTS[agent]
    client = setup.client(agent, args, tool_search=False, **options)

    done, error, _ = trials(tmp_path, client, playing([call("ledger")], expect=["ledger"]))

    assert {trial["passed"] for trial in done} == {None}
    assert "ledger denied" in error


@pytest.mark.parametrize("agent", CLIENTS)
def test_a_wrong_key_is_named(tmp_path, agent):
    client = setup.client(agent, **CLIENTS[agent][0])

    _, error, _ = trials(tmp_path, client, playing(401, expect=[]))

    assert "401" in error


@pytest.mark.parametrize(
    ("name", "schema", "need"),
    [("bare", {}, "an input schema"), ("x" * 117, EMPTY, "a name of at most 116")],
    ids=["schema", "name"],
)
def test_a_tool_that_claude_code_cannot_load_is_named(tmp_path, name, schema, need):
    tools = [*TOOLS, {"name": name, "inputSchema": schema}]
    client, case = setup.client("claude-code"), {"input": "Hello", "expect": []}

    _, error, _ = trials(tmp_path, client, case, servers={"desk": {"tools": tools}})

    assert error.startswith(f"PermanentError: Claude Code did not load {name}, which needs {need}")


def test_claude_code_loads_a_name_of_116_characters(tmp_path):
    tools = [{"name": "x" * 116, "description": "Covers rain.", "inputSchema": EMPTY}]
    client, case = setup.client("claude-code"), {"input": "Help with rain", "expect": ["x" * 116]}

    (trial,), _, _ = trials(tmp_path, client, case, servers={"desk": {"tools": tools}})

    assert trial["passed"]

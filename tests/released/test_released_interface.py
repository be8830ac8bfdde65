"""All that release 0.1.0 offered is still there. Never regenerate its interface.json."""

import json
from importlib import import_module
from importlib.util import find_spec

import pytest

from tests.kit import REPO, cli_json
from tests.released import interface
from toolhone_server.cli import main

RELEASE = REPO / "tests/fixtures/0.1.0"
RELEASED = json.loads((RELEASE / "interface.json").read_text())

RETIRED = {
    "toolhone.environments.backlog:Backlog": "it was the second scheduler",
    "toolhone.environments.backlog:Pace": "it was that scheduler's state",
}
"""What is knowingly gone, and why. A key is "module", "module:name" or "module:name(parameter)"."""


@pytest.mark.parametrize("name", RELEASED["commands"])
def test_a_command_keeps_its_options_and_arguments(name):
    old, new = RELEASED["commands"][name], interface.commands(main)[name]
    assert {option: new["options"].get(option) for option in old["options"]} == old["options"]
    assert set(new["required"]) <= set(old["required"])
    count = len(old["arguments"])
    for before, now in zip(old["arguments"], new["arguments"][:count], strict=True):
        assert now["name"] == before["name"]
        assert before["required"] or not now["required"]
        assert now["many"] or not before["many"]
    assert not [added for added in new["arguments"][count:] if added["required"]]


@pytest.mark.anyio
async def test_the_mcp_tools_keep_their_arguments_and_require_no_more(tmp_path):
    tools = await interface.mcp_tools(tmp_path)
    assert RELEASED["mcp_tools"].keys() <= tools.keys()
    for name, old in RELEASED["mcp_tools"].items():
        assert set(old["arguments"]) <= set(tools[name]["arguments"]), name
        assert set(tools[name]["required"]) <= set(old["required"]), name


def test_each_step_keeps_the_keys_of_its_result(tmp_path):
    found = interface.result_keys(cli_json, RELEASE / "halfway/started", tmp_path / "project")
    lost = [
        f"{step}: {key}"
        for step, keys in RELEASED["results"].items()
        for key in keys
        if key not in found[step]
    ]
    assert not lost, "\n".join(lost)


def changed_parameters(old, new):
    """Each parameter that a call written for `old` would trip on, and how."""

    def optional(parameters):
        return {p.rstrip("="): p.endswith("=") or p[0] == "*" for p in parameters if p != "*"}

    def positional(parameters):
        end = next((n for n, p in enumerate(parameters) if p[0] == "*"), None)
        return [p.rstrip("=") for p in parameters[:end]]

    before, now = optional(old), optional(new)
    for name, may_be_left_out in now.items():
        if not may_be_left_out and before.get(name, True):
            yield name, "needs a default"
    for name in before:
        if name not in now:
            yield name, "is gone"
    for place, name in enumerate(positional(old)):
        if name in now and positional(new)[place : place + 1] != [name]:
            yield name, "has moved"


def losses(path, names):
    try:
        # Importing __main__ would run it.
        module = find_spec(path) if path.endswith(".__main__") else import_module(path)
    except (ImportError, KeyError) as error:
        yield path, f"cannot be imported ({error})"
        return
    if module is None:
        yield path, "is gone"
    for name, old in names.items():
        if not hasattr(module, name):
            yield f"{path}:{name}", "is gone"
        elif old is not None:
            for parameter, how in changed_parameters(
                old, interface.parameters(getattr(module, name))
            ):
                yield f"{path}:{name}({parameter})", how


def test_every_module_keeps_its_names_and_every_function_its_parameters():
    lost = dict(loss for path, names in RELEASED["modules"].items() for loss in losses(path, names))
    problems = [f"{name} {how}" for name, how in lost.items() if name not in RETIRED]
    problems += [f"{name} is in RETIRED, but is not gone" for name in RETIRED if name not in lost]
    assert not problems, "\n".join(problems)


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        (["a", "b=", "c=", "*", "d="], []),
        (["a=", "b=", "**more"], []),
        (["a"], [("b", "is gone")]),
        (["a", "b"], [("b", "needs a default")]),
        (["a", "b=", "*", "c"], [("c", "needs a default")]),
        (["a", "c=", "b="], [("b", "has moved")]),
        (["a", "*", "b="], [("b", "has moved")]),
    ],
)
def test_the_parameter_check_notices_what_would_break_a_call(new, expected):
    assert list(changed_parameters(["a", "b="], new)) == expected

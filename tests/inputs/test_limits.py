"""Past each stated limit comes a refusal, in a process with little memory and processor time."""

import json
import subprocess
import sys

import pytest

from tests.kit import REPO, tool
from toolhone import limits

CAPPED = (
    "import resource, runpy; "
    "resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30)); "
    "resource.setrlimit(resource.RLIMIT_CPU, (20, 20)); "
    "runpy.run_module('toolhone_server', run_name='__main__')"
)
SERVERS = "servers: {s: {tools: tools.json}}\n"
ONE = {"input": "alpha", "expect": ["alpha"]}


def nested(depth):
    return (
        '{"tools": [{"name": "alpha", "inputSchema": '
        + '{"not": ' * depth
        + "{}"
        + "}" * depth
        + "}]}"
    )


def aliases(first, each):
    return f"a0: &a0 {first}\n" + "".join(
        f"a{n + 1}: &a{n + 1} {each.replace('@', f'*a{n}')}\n" for n in range(40)
    )


def pattern(text):
    return json.dumps({"input": "alpha", "assertions": {"matchesPattern": text}})


BAD = {
    "file size": lambda: {"cases.jsonl": " " * (limits.FILE_BYTES + 1)},
    "YAML size": lambda: {"eval.yaml": "#" * (limits.YAML_BYTES + 1)},
    "YAML aliases": lambda: {"eval.yaml": aliases("[x]", "[@, @, @, @, @, @, @, @]")},
    "YAML that holds itself": lambda: {"eval.yaml": "a: &a [*a]"},
    "YAML depth": lambda: {"eval.yaml": "[" * 5000 + "]" * 5000},
    "tools": lambda: {
        "tools.json": json.dumps([{"name": f"t{n}"} for n in range(limits.TOOLS + 1)])
    },
    "one tool's size": lambda: {"tools.json": json.dumps([tool("alpha", "x" * limits.TOOL_CHARS)])},
    "schema depth": lambda: {"tools.json": nested(limits.DEPTH)},
    "extreme depth": lambda: {"tools.json": nested(200_000)},
    "cases": lambda: {"cases.jsonl": (json.dumps(ONE) + "\n") * (limits.CASES + 1)},
    "text length": lambda: {
        "cases.jsonl": json.dumps(ONE | {"input": "x" * (limits.TEXT_CHARS + 1)})
    },
    "pattern length": lambda: {"cases.jsonl": pattern("x" * (limits.REGEX_CHARS + 1))},
    "pattern repeats": lambda: {"cases.jsonl": pattern("((a{1000}){1000}){1000}")},
    "pattern time": lambda: {
        "eval.yaml": SERVERS + "cases: cases.jsonl\nclient: {type: python, target: 'own:pick'}",
        "own.py": "def pick(input, tools):\n"
        "    return [{'name': 'alpha', 'arguments': {'q': 'a' * 80 + '!'}}]",
        "cases.jsonl": json.dumps(
            {
                "input": "x",
                "assertions": {
                    "toolsTriggered": {
                        "calls": [{"name": "alpha", "arguments": {"q": {"$pattern": "^(a|aa)+$"}}}]
                    }
                },
            }
        ),
    },
}


def capped(folder, files):
    usual = {
        "eval.yaml": SERVERS + "cases: cases.jsonl",
        "tools.json": json.dumps([tool("alpha")]),
        "cases.jsonl": json.dumps(ONE),
    }
    for name, text in (usual | files).items():
        (folder / name).write_text(text)
    command = [sys.executable, "-c", CAPPED, "start", "eval.yaml"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("name", BAD)
def test_input_past_a_limit_is_refused_clearly(tmp_path, name):
    result = capped(tmp_path, BAD[name]())
    assert result.returncode in (2, 3), result.stderr[-500:]
    assert "limit of" in result.stderr or "at most" in result.stderr
    assert len(result.stderr) < 1000


def test_merges_of_merges_do_not_grow(tmp_path):
    result = capped(tmp_path, {"eval.yaml": aliases("{k: v}", "{<<: [@, @, @, @]}")})
    assert (result.returncode, 'unknown key "a0"' in result.stderr) == (2, True)


def test_the_docs_state_every_limit():
    page = (REPO / "docs/limits.md").read_text()
    assert [
        n for n, value in vars(limits).items() if n.isupper() and f"{value:,.0f}" not in page
    ] == []

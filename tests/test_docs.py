import json
import re
import shlex
import subprocess
import sys
import tomllib

import jsonschema
import pytest
import yaml

from tests import reference
from tests.kit import REPO, cli, tool
from toolhone import bundle, schemas
from toolhone.candidates.check import Rules, check_candidates
from toolhone.inputs.case_files import read_cases
from toolhone.inputs.catalog import Catalog, Listing
from toolhone.inputs.evals import Source, load_eval
from toolhone.secrets import VARIABLE
from toolhone_server.cli import main

PAGES = [REPO / "README.md", *sorted((REPO / "docs").glob("*.md"))]
DESK = Catalog.of(
    {"desk": Listing([tool(name) for name in ("find_ticket", "update_ticket", "search_wiki")])}
)


def blocks(language, pages=PAGES):
    return [
        pytest.param(block, id=f"{page.stem}-{number}")
        for page in pages
        for number, block in enumerate(
            re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)
        )
    ]


def published(name):
    return json.loads((bundle.SCHEMAS / f"{name}.schema.json").read_text())


def test_the_schemas_and_reference_pages_are_in_step_with_the_code():
    for name, text in schemas.generated().items():
        assert (bundle.SCHEMAS / name).read_text() == text, "run `make generated`"
    for path, text in reference.pages():
        assert path.read_text() == text, "run `make generated`"


def test_the_example_fits_the_published_schemas():
    jsonschema.validate(yaml.safe_load(bundle.DEMO.read_text()), published("eval"))
    cases = [
        json.loads(line) for line in (bundle.DEMO.parent / "cases.jsonl").read_text().splitlines()
    ]
    jsonschema.validate(cases, published("cases"))
    assert len(cases) >= 150
    assert {case["labelled_by"] for case in cases} == {"model"}


@pytest.mark.parametrize("block", blocks("yaml"))
def test_each_yaml_example_is_an_eval_or_part_of_one(block, monkeypatch):
    for name in VARIABLE.findall(block):
        monkeypatch.setenv(name, "x")
    # A block may list alternatives, each under the same key.
    for part in re.split(r"\n(?=\w)", block):
        document = {"servers": {"s": {"tools": "t.json"}}} | (yaml.safe_load(part) or {})
        assert load_eval(Source.trusted(document)).spec.servers


@pytest.mark.parametrize("block", blocks("json", [REPO / "docs/formats.md", REPO / "README.md"]))
def test_each_json_example_is_a_case_or_a_list_of_candidates(block):
    value = json.loads(block)
    if isinstance(value, list):
        assert check_candidates(value, Rules(DESK, DESK.by_key))
    else:
        assert read_cases([value], REPO, DESK)[0]


@pytest.mark.parametrize("block", blocks("python"))
def test_each_python_example_runs(block, tmp_path):
    assert subprocess.run([sys.executable, "-c", block], cwd=tmp_path, check=False).returncode == 0


@pytest.mark.parametrize("block", blocks("(?:json|toml)", [REPO / "docs/setup.md"]))
def test_each_clients_snippet_starts_the_server_with_real_options(block):
    (servers,) = (json.loads(block) if block.startswith("{") else tomllib.loads(block)).values()
    arguments = servers["toolhone"]["args"]
    assert {a for a in arguments if a.startswith("--")} <= {
        o for p in main.commands[arguments[0]].params for o in p.opts
    }


def test_each_toolhone_command_in_the_docs_has_real_options():
    lines = [
        line
        for block in blocks("sh")
        for line in block.values[0].splitlines()
        if line.startswith("toolhone ")
    ]
    assert len(lines) > 5
    for line in lines:
        words = shlex.split(line.partition(" -- ")[0], comments=True)[1:]
        is_group = hasattr(main.commands[words[0]], "commands")
        shown = cli(*words[: 1 + is_group], "--help")
        assert shown.exit_code == 0, line
        assert all(word in shown.stdout for word in words if word.startswith("--")), line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_each_link_leads_to_a_file(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []

"""Records that releases wrote. Never regenerate one: add a folder for each new format."""

import json
import shutil

import jsonschema
import pytest

from tests.kit import REPO, cli_json
from toolhone import bundle

FIXTURES = sorted((REPO / "tests/fixtures").glob("v*"))


def holds(found, expected):
    """A later release may say more, but must say all of this."""
    if isinstance(expected, dict):
        return all(holds(found[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(holds, found, expected))
    return found == (pytest.approx(expected) if isinstance(expected, float) else expected)


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_a_released_record_opens_to_the_same_verdict(fixture, tmp_path):
    shutil.copytree(fixture / "record", tmp_path / ".toolhone")
    expected = json.loads((fixture / "verdict.json").read_text())
    assert holds(cli_json("status", expected["id"], "--root", tmp_path), expected)
    finished = cli_json("finish", expected["id"], "--root", tmp_path)
    assert holds(finished, expected)
    assert len(finished["reports"]) == 3


@pytest.mark.parametrize("name", ["optimization", "run"])
def test_the_latest_one_fits_the_published_schemas(name):
    schema = json.loads((bundle.SCHEMAS / f"{name}.schema.json").read_text())
    paths = list(FIXTURES[-1].rglob(f"{name}.json"))
    assert paths
    for path in paths:
        jsonschema.validate(json.loads(path.read_text()), schema)

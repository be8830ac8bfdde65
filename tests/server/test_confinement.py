"""What an MCP caller sends cannot start, import, fetch or read anything, or leave the root."""

import json
import socket
import sys

import pytest

from tests.kit import RAW_SERVER, TOOLS, candidate, tool
from toolhone import InputError
from toolhone.inputs.evals import load_eval
from toolhone.loop.running.workspace import Workspace
from toolhone.loop.steps.finish import finish
from toolhone.loop.steps.rounds import try_candidates
from toolhone.loop.steps.start import StartOptions, start
from toolhone.loop.steps.status import report, status
from toolhone_server.service.site import Site

pytestmark = pytest.mark.anyio

INLINE = {
    "name": "kit",
    "servers": {"s": {"tools": TOOLS}},
    "cases": [{"input": "alpha", "expect": "alpha"}],
}
MODEL = {"provider": "openai", "model": "m", "base_url": "http://127.0.0.1:1"}


@pytest.fixture
def site(tmp_path):
    (tmp_path / "root").mkdir()
    (tmp_path / "outside.json").write_text(json.dumps(INLINE))
    return Site(root=tmp_path / "root")


@pytest.mark.parametrize(
    "part",
    [
        {"servers": {"s": {"command": "true"}}},
        {"servers": {"s": {"tools": TOOLS, "command": "true"}}},
        {"servers": {"s": {"url": "http://127.0.0.1:1"}}},
        {"servers": {"s": {"tools": "../outside.json"}}},
        {"servers": {"s": {"skills": ".."}}},
        {"servers": ["no-such-label"]},
        {"cases": "../outside.json"},
        {"cases": ["../outside.json"]},
        {"cases": [{"cases": "../outside.json"}]},
        {"cases": [{"cases": ["../outside.json"]}]},
        {"datasets": ["../outside.json"]},
        {"client": {"type": "python", "target": "os:getcwd"}},
        {"client": {"type": "command", "command": ["true"]}},
        {"client": {"type": "openai", "model": "m"}},
        {"client": "claude-code"},
        {"client": {"type": "search", "embeddings": MODEL}},
        {"client": {"type": "search", "dense_weight": "${HOME}"}},
        {"proposer": {"type": "llm"} | MODEL},
        {"judges": [MODEL]},
        {"variants": {"v": {"servers": {"s": {"command": "true"}}}}, "baseline": "v"},
        {"env": {"type": "docker"}},
        {"env": "dask"},
        {"results": {"store": "file:///"}},
        {"execute": "all"},
        {"name": "../escape"},
        {"name": "${HOME}"},
        {"name": "."},
    ],
    ids=lambda part: json.dumps(part)[:60],
)
async def test_an_inline_eval_is_refused_anything_that_needs_trust(site, part):
    with pytest.raises(InputError):
        await start(Workspace.at(site.root), site.source(INLINE | part))
    assert not list(site.root.iterdir())


async def test_the_same_inline_eval_without_those_parts_runs_but_only_locally(site):
    assert (await start(Workspace.at(site.root), site.source(INLINE))).state == "ready"
    with pytest.raises(InputError, match="runs locally"):
        await start(Workspace.at(site.root), site.source(INLINE), StartOptions(env="docker"))


def test_a_variable_in_inline_text_is_not_read(site):
    eval = load_eval(
        site.source(
            INLINE
            | {"description": "${HOME}", "servers": {"${HOME}": {"tools": [tool("a", "${HOME}")]}}}
        )
    )
    assert eval.spec.model_dump_json().count("${HOME}") == 3


def test_an_operators_client_is_picked_by_label(site, tmp_path):
    (tmp_path / "clients.yaml").write_text("small: {type: openai, model: m}")
    site_with_clients = site.model_copy(update={"clients_file": str(tmp_path / "clients.yaml")})
    assert (
        load_eval(site_with_clients.source(INLINE | {"client": "small"})).spec.client.model == "m"
    )
    assert site_with_clients.overview()["clients"] == ["search", "sheets", "small"]


@pytest.mark.parametrize(
    "path",
    [
        "../outside.json",
        "{outside}",
        "link.json",
        "up/outside.json",
        ".toolhone/kit/cases.jsonl",
        "a\0b",
        "x" * 5000,
        "",
    ],
)
def test_an_eval_file_must_lie_under_the_root_and_outside_the_record(site, tmp_path, path):
    (site.root / "link.json").symlink_to(tmp_path / "outside.json")
    (site.root / "up").symlink_to(tmp_path)
    Workspace.at(site.root).store.add_cases("kit", lambda _: [INLINE])
    with pytest.raises(InputError, match="not an eval file under the root"):
        site.source(path.replace("{outside}", str(tmp_path / "outside.json")))
    assert site.overview()["evals"] == ["demo"]


async def test_a_link_in_the_record_is_not_followed_out_of_the_root(site, tmp_path):
    (site.root / ".toolhone").mkdir()
    (tmp_path / "elsewhere").mkdir()
    (site.root / ".toolhone/kit").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(InputError, match="leads outside"):
        await start(Workspace.at(site.root), site.source(INLINE))
    assert not list((tmp_path / "elsewhere").iterdir())


async def test_ids_never_become_paths(site, tmp_path):
    at = Workspace.at(site.root)
    id = (
        await start(
            at,
            site.source(
                INLINE | {"cases": [{"id": "../../../c", "input": "alpha", "expect": "beta"}]}
            ),
        )
    ).id
    await try_candidates(at, id, [candidate("a/../../../b")])
    await finish(at, id)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["outside.json", "root"]
    for bad in (f"../optimizations/{id}", f"{id}/.", "", "\0"):
        with pytest.raises(InputError, match="No optimization"):
            status(at.store, bad)
    assert "inconclusive" in report(at.store, id, "recommendation.md")


async def test_a_ref_is_never_fetched(site):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/schema"
        schema = {"$schema": url, "type": "object", "properties": {"p": {"$ref": url}}}
        eval = INLINE | {"servers": {"s": {"tools": [tool("alpha", inputSchema=schema)]}}}
        at = Workspace.at(site.root)
        id = (await start(at, site.source(eval))).id
        await try_candidates(
            at, id, [{"id": "x", "tools": {"alpha": {"inputSchema": schema | {"title": "T"}}}}]
        )
        await finish(at, id)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


async def test_a_password_that_is_also_a_plain_word_harms_no_label_or_tool_name(site, tmp_path):
    (tmp_path / "t.json").write_text(
        json.dumps({"tools": [tool("query_wombatdb", "Asks wombatdb.")]})
    )
    entry = {
        "command": sys.executable,
        "args": [RAW_SERVER, "t.json"],
        "env": {"PASSWORD": "wombatdb"},
    }
    (tmp_path / "servers.json").write_text(json.dumps({"mcpServers": {"wombatdb": entry}}))
    site_with_servers = site.model_copy(update={"servers_file": str(tmp_path / "servers.json")})
    eval = {"servers": ["wombatdb"], "cases": [{"input": "query", "expect": "query_wombatdb"}]}
    result = await start(Workspace.at(site.root), site_with_servers.source(eval))
    assert "holds a secret's value" in " ".join(result.warnings)
    assert (await finish(Workspace.at(site.root), result.id)).baseline == 1

"""A small eval whose client says where it ran, and a stand-in for a container engine."""

import json
import shutil
import sys
from pathlib import Path

import anyio
import psutil

from toolhone.inputs.evals import Source
from toolhone.loop.running.workspace import Workspace
from toolhone.loop.steps.finish import finish
from toolhone.loop.steps.rounds import try_candidates
from toolhone.loop.steps.start import start

HERE = Path(__file__).parent
CANDIDATES = [{"id": "wide", "description": "d", "tools": {"mail": {"description": "mail letter"}}}]


def write_eval(folder, **settings):
    """The baseline misses the 24 cases that say "letter", and the candidate mends them."""
    tools = [
        {"name": name, "description": name, "inputSchema": {"type": "object"}}
        for name in ("mail", "clock")
    ]
    kinds = [("letter", "mail")] * 3 + [("mail", "mail"), ("clock", "clock")]
    cases = [
        {"id": f"c{n}", "input": f"{word} {n}", "expect": [tool], "tags": ["held-out"] * (n >= 25)}
        | {"family": n}
        for n, (word, tool) in enumerate(kinds * 8)
    ]
    eval = {
        "name": "post",
        "servers": {"desk": {"tools": "tools.json"}},
        "cases": cases,
        "client": {"type": "python", "target": "picker:pick", "deterministic": True},
        "concurrency": 2,
    }
    folder.mkdir(exist_ok=True)
    shutil.copy(HERE / "picker.py", folder)
    (folder / "tools.json").write_text(json.dumps(tools))
    (folder / "eval.json").write_text(json.dumps(eval | settings))
    return Source.trusted(folder / "eval.json")


def fake_docker(folder, **options):
    engine = folder / "engine"
    engine.write_text(f"#!{sys.executable} -IS\n{(HERE / 'engine.py').read_text()}")
    engine.chmod(0o755)
    return {"type": "docker", "engine": str(engine), **options}


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def picks(folder):
    """Each time that the client was asked, with the process that it ran in."""
    return lines(folder / "picks.jsonl")


def runs(root):
    store = Workspace.at(root).store
    return sorted(map(store.run, store.runs("post")), key=lambda run: run.header.started)


async def optimize(source, root, before_round=lambda: None, confirm=False):
    workspace = Workspace.at(root)
    id = (await start(workspace, source)).id
    before_round()
    await try_candidates(workspace, id, CANDIDATES)
    return await finish(workspace, id, confirm)


def verdict(result):
    return result.model_dump(
        include={"recommendation", "basis", "winner", "gain", "candidates", "baseline", "spent"}
    )


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def until(condition):
    with anyio.fail_after(60):
        while not condition():
            await anyio.sleep(0.02)

"""The commands around an optimization: init, inspect, cases, run and skill."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

import click

from toolhone import bundle
from toolhone.errors import InputError, nearest
from toolhone_server.cli import text
from toolhone_server.cli.common import (
    REGRESSION,
    Command,
    dry_run_option,
    env_option,
    json_option,
    root_option,
    say,
    show,
    step,
    variant_option,
)

_FILE = click.Path(dir_okay=False, path_type=Path)
_eval_argument = click.argument("eval", default="eval.yaml")


@click.command(cls=Command)
@click.argument("command", nargs=-1)
@click.option("--url", help="A server over streamable HTTP.")
@click.option("--header", multiple=True, metavar="'NAME: VALUE'", help="A header for --url.")
@click.option("--skills", type=click.Path(path_type=Path), help="A folder of SKILL.md files.")
@click.option("--from", "config", type=_FILE, help="A client's file with mcpServers.")
@click.option("--server", multiple=True, help="Take only these from that file.")
@click.option(
    "--client",
    type=click.Choice(["anthropic", "openai", "claude-code", "codex", "sheets", "search"]),
    help="What picks the tools. Default: the best at hand.",
)
@click.option("--name", help="The eval's name. Default: this folder's.")
@click.option(
    "--out", type=_FILE, default="eval.yaml", show_default=True, help="The file to write."
)
def init(
    command: tuple[str, ...],
    url: str | None,
    header: tuple[str, ...],
    skills: Path | None,
    config: Path | None,
    server: tuple[str, ...],
    client: str | None,
    name: str | None,
    out: Path,
) -> None:
    """Connect to a server and write an eval for it: toolhone init -- COMMAND..."""
    from toolhone.authoring.client_choice import choose_client
    from toolhone.authoring.starter import init

    folder = out.absolute().parent
    servers: dict[str, Any] = _from_config(config, server) if config else {}
    if command:
        servers["server"] = {"command": command[0], "args": list(command[1:])}
        if folder != Path.cwd():
            servers["server"]["cwd"] = os.path.relpath(Path.cwd(), folder)
    if url:
        pairs = (each.partition(":") for each in header)
        servers["remote"] = {"url": url, "headers": {k.strip(): v.strip() for k, _, v in pairs}}
    if skills:
        servers["skills"] = {"skills": os.path.relpath(skills, folder)}
    if not servers:
        raise InputError("Name a server: `toolhone init -- COMMAND...`, --url, --skills or --from.")
    choice = choose_client(client)
    catalog, variables = step(folder, lambda _: init(servers, out, name, choice))
    say(f"Wrote {out} for {len(catalog.tools)} tools: {', '.join(catalog.by_key)}")
    say(f"Client: {choice.client['type']}. {choice.why}")
    if variables:
        say(f"Secrets were left out of it. Export them as: {', '.join(variables)}")
    say(f"Next: toolhone inspect {out}. Then put cases in cases.jsonl, or have an agent send them.")


def _from_config(config: Path, wanted: tuple[str, ...]) -> dict[str, Any]:
    from toolhone.inputs.inline import read_labelled, server_entry

    entries = read_labelled(str(config))
    InputError.raise_if(
        [
            f'{config} has no server "{name}". {nearest(name, entries)}'
            for name in wanted
            if name not in entries
        ]
    )
    labels = wanted or [
        k for k, entry in entries.items() if k != "toolhone" and not entry.get("disabled")
    ]
    return {label: server_entry(entries[label], config.absolute().parent) for label in labels}


@click.command(cls=Command)
@_eval_argument
@variant_option
@click.option("--save", type=_FILE, help="Write the tools as a snapshot for {tools: FILE}.")
@root_option
@json_option
def inspect(eval: str, variant: str | None, save: Path | None, root: Path, as_json: bool) -> None:
    """Show the tools, their cost in tokens, and likely trouble."""
    from toolhone.authoring.inspection import inspect_catalog
    from toolhone.candidates.live_catalog import read_catalog
    from toolhone.candidates.token_counts import open_counter
    from toolhone.inputs.evals import Source
    from toolhone.loop.running.workspace import Workspace

    loaded = Workspace.at(root).load(Source.trusted(eval, variant))
    counter = open_counter(loaded.spec.tokenizer, loaded.folder)
    catalog = step(root, lambda _: read_catalog(loaded))
    if save:
        snapshot: dict[str, Any] = {"tools": [tool.served for tool in catalog.tools]}
        if catalog.instructions:
            snapshot["instructions"] = "\n\n".join(catalog.instructions.values())
        try:
            save.write_text(json.dumps(snapshot, indent=2, ensure_ascii=False) + "\n", "utf-8")
        except OSError as error:
            raise InputError(f"Cannot write {save}: {error.strerror}.") from None
    show(inspect_catalog(catalog, counter).model_dump(mode="json"), as_json, text.inspection)


@click.command(cls=Command)
@_eval_argument
@click.option(
    "--per-tool",
    type=click.IntRange(1, 200),
    default=15,
    show_default=True,
    help="Requests for each tool.",
)
@click.option("--out", type=_FILE, help="The .jsonl file to add to. Default: the eval's.")
@dry_run_option
@root_option
@json_option
def cases(
    eval: str, per_tool: int, out: Path | None, dry_run: bool, root: Path, as_json: bool
) -> None:
    """Have the eval's model write cases, marked as model-labelled."""
    from toolhone.authoring.new_cases import add_written_cases
    from toolhone.inputs.evals import Source

    source = Source.trusted(eval)
    added = step(
        root, lambda at: add_written_cases(at.store, at.load(source), out, per_tool, dry_run)
    )
    show(added.model_dump(), as_json, text.outline)


@click.command(cls=Command)
@_eval_argument
@variant_option
@click.option("--baseline", type=click.Path(path_type=Path), help="A run's folder to compare with.")
@env_option
@dry_run_option
@root_option
@json_option
def run(
    eval: str,
    variant: str | None,
    baseline: Path | None,
    env: str | None,
    dry_run: bool,
    root: Path,
    as_json: bool,
) -> None:
    """Score an eval once, and compare it with its last run.

    Exits with 1 for a regression, 2 for bad input and 3 for an outage.
    """
    from toolhone.inputs.evals import Source
    from toolhone.loop.steps.ordinary import run_eval

    source = Source.trusted(eval, variant)
    result = step(root, lambda at: run_eval(at, source, baseline, env, dry_run))
    show(result.to_json(), as_json, text.result)
    if result.compared and result.compared.regression:
        raise SystemExit(REGRESSION)


@click.group()
def skill() -> None:
    """The skill that teaches an agent to use toolhone."""


@skill.command(cls=Command)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), required=False)
def install(folder: Path | None) -> None:
    """Copy the skill into FOLDER. Default: ~/.claude/skills.

    In a .claude folder, the helper that answers sheets goes into agents, beside it.
    """
    target = (folder or Path.home() / ".claude" / "skills") / bundle.SKILL.name
    try:
        shutil.copytree(bundle.SKILL, target, dirs_exist_ok=True)
        if (home := target.absolute().parents[1]).name == ".claude":
            shutil.copytree(bundle.AGENTS, home / "agents", dirs_exist_ok=True)
            say(f"Installed the helper that answers sheets in {home / 'agents'}")
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error}.") from None
    say(f"Installed {target}")


COMMANDS = (init, inspect, cases, run, skill)

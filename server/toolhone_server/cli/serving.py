"""The commands that speak MCP: serve, proxy and demo."""

import os
import tempfile
from functools import partial
from pathlib import Path

import click

from toolhone.errors import InputError
from toolhone_server.cli import text
from toolhone_server.cli.common import Command, json_option, root_option, say, show

_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True)


@click.command(cls=Command)
@click.option("--http", is_flag=True, help="Serve streamable HTTP at /mcp, in place of stdio.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="0 takes a free one.",
)
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="Any other needs TOOLHONE_TOKEN."
)
@click.option("--allow-host", multiple=True, help="Another name by which clients reach it.")
@click.option("--servers", type=_FILE, help="Servers that an inline eval may pick by label.")
@click.option("--clients", type=_FILE, help="Clients that an inline eval may pick by label.")
@click.option(
    "--workers", type=click.IntRange(1), default=8, show_default=True, help="Steps at a time."
)
@root_option
def serve(
    http: bool,
    port: int,
    host: str,
    allow_host: tuple[str, ...],
    servers: str | None,
    clients: str | None,
    workers: int,
    root: Path,
) -> None:
    """Serve the steps as MCP tools."""
    import anyio

    from toolhone.inputs.inline import read_labelled
    from toolhone_server.service.http import TOKEN_VARIABLE, http_app, serve_http
    from toolhone_server.service.server import build_server, serve_stdio
    from toolhone_server.service.site import Site

    for file in (servers, clients):
        read_labelled(file)
    try:
        root.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"--root: cannot make {root}: {error.strerror}.") from None
    server = build_server(Site(root=root, servers_file=servers, clients_file=clients), workers)
    # Taken out of the environment, so that no worker or eval can read it.
    token = os.environ.pop(TOKEN_VARIABLE, None) or None
    if http:
        serve_http(http_app(server, host, allow_host, token), host, port)
    else:
        anyio.run(serve_stdio, server)


@click.command(cls=Command)
@click.argument("id")
@root_option
def proxy(id: str, root: Path) -> None:
    """Serve the winner's text over stdio, in front of the real servers."""
    from toolhone.loop.running.workspace import Workspace
    from toolhone.loop.steps.status import status
    from toolhone.proxy.stdio import serve_in_front
    from toolhone_server.running import run_step

    workspace = Workspace.at(root)
    result = status(workspace.store, id)
    if result.winner is None:
        raise InputError(f"Optimization {id} has no winner. Finish it with one first.")
    if result.recommendation != "apply":
        say(f"Warning: the verdict on this text is {result.recommendation}. {result.why}", err=True)
    history = workspace.store.history(workspace.store.find(id))
    eval = workspace.load(history.record.setup.source)
    run_step(partial(serve_in_front, eval, history.candidate(result.winner.id).tools))


@click.command(cls=Command)
@click.option(
    "--root",
    type=click.Path(file_okay=False, path_type=Path),
    help="Default: a new temporary folder.",
)
@json_option
def demo(root: Path | None, as_json: bool) -> None:
    """Optimize the example server through a real MCP client. Needs no key."""
    from toolhone_server.demo import CLOSING, OPENING, run_demo
    from toolhone_server.running import run_step

    folder = root or Path(tempfile.mkdtemp(prefix="toolhone-demo-"))
    say(OPENING, err=as_json)
    show(
        run_step(lambda: run_demo(folder, lambda line: say(line, err=as_json))),
        as_json,
        text.result,
    )
    say(CLOSING, err=as_json)


COMMANDS = (serve, proxy, demo)

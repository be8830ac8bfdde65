"""What the commands share: options, exit codes and a progress bar."""

import json
import os
import re
import sys
from collections.abc import Awaitable, Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from toolhone import errors
from toolhone.secrets import redact

if TYPE_CHECKING:
    from toolhone.loop.running.workspace import Workspace

T = TypeVar("T")

REGRESSION = 1
_EXIT_CODES = {
    errors.InputError: 2,
    errors.InfrastructureError: 3,
    errors.BusyError: 4,
    errors.RecordError: 5,
    errors.StepCancelled: 130,
}
_UNEXPECTED = 70
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _default_root() -> Path:
    """A desktop client may start a server in / or in a folder that cannot be written."""
    here = Path.cwd()
    usable = os.access(here, os.W_OK) and here != Path(here.anchor)
    return here if usable else Path(click.get_app_dir("toolhone"))


root_option = click.option(
    "--root",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default=_default_root,
    help="The folder that holds .toolhone. Default: this one.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Only price the step.")
variant_option = click.option("--variant", help="The variant of the eval to use.")
env_option = click.option(
    "--env", type=click.Choice(["local", "docker", "dask"]), help="Where trials run."
)


class Command(click.Command):
    """Ends a failure with its reason on stderr, and an exit code for its kind."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except errors.ToolhoneError as error:
            say(redact(str(error)), err=True)
            codes = (code for kind, code in _EXIT_CODES.items() if isinstance(error, kind))
            ctx.exit(next(codes, _UNEXPECTED))


def say(text: str, err: bool = False) -> None:
    """Servers' and cases' text cannot steer the terminal."""
    click.echo(_CONTROL.sub("\N{REPLACEMENT CHARACTER}", text), err=err)


def show(result: dict[str, Any], as_json: bool, as_text: Callable[[dict[str, Any]], str]) -> None:
    say(json.dumps(result) if as_json else as_text(result))


def step(root: Path, take: Callable[["Workspace"], Awaitable[T]]) -> T:
    """Take a step, with a progress bar where stderr is a terminal."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from toolhone.loop.running.workspace import Workspace
    from toolhone_server.running import run_step

    console, workspace = Console(stderr=True), Workspace.at(root)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task("starting", total=None)
    workspace.on_progress = lambda own: bar.update(
        task, description=own.run or own.step, completed=own.done, total=own.total or None
    )
    # Whatever a user's Python client prints must not spoil the result.
    with redirect_stdout(sys.stderr), bar:
        return run_step(lambda: take(workspace))

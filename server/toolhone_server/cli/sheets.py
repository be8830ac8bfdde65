"""The commands with which a helper takes and answers a sheet."""

import json
from pathlib import Path

import click

from toolhone.errors import InputError
from toolhone.values import Json
from toolhone_server.cli.common import Command, json_option, read_input, root_option, show, step
from toolhone_server.wording import command_for, step_for


@click.group()
def sheet() -> None:
    """Take and answer the sheets that a step is waiting for."""


@sheet.command(cls=Command)
@click.argument("id")
@click.option("--fresh", is_flag=True, help="You have seen nothing else of this optimization.")
@click.option("--sheet", "sheet_id", help="Read on in the sheet that you took, and take no other.")
@click.option("--page", type=int, default=1, help="With --sheet: the page of tools to show.")
@click.option("--schemas", multiple=True, help="With --sheet: tools to show in full.")
@root_option
@json_option
def take(
    id: str,
    fresh: bool,
    sheet_id: str | None,
    page: int,
    schemas: tuple[str, ...],
    root: Path,
    as_json: bool,
) -> None:
    """Take an open sheet: a task, some tools and some requests."""
    from toolhone.loop.steps.sheets import read_sheet, take_sheet
    from toolhone.record.store import Store

    names = [name.strip() for each in schemas for name in each.split(",")]
    if sheet_id:
        show(read_sheet(Store(root), id, sheet_id, page, names), as_json, _as_text)
    elif names or page != 1:
        raise InputError("--page and --schemas need --sheet, the one that you took.")
    else:
        show(take_sheet(Store(root), id, fresh), as_json, _as_text)


@sheet.command(cls=Command)
@click.argument("id")
@click.argument("sheet_id", metavar="SHEET")
@click.argument("file")
@root_option
@json_option
def answer(id: str, sheet_id: str, file: str, root: Path, as_json: bool) -> None:
    """Send the answers in FILE (- is stdin). After the last sheet, the step goes on."""
    from toolhone.loop.steps import sheets
    from toolhone.record.store import Store

    store = Store(root)
    counted = sheets.keep_answer(store, id, sheet_id, read_input(file))
    step(root, lambda at: sheets.go_on(at, id))
    show(sheets.receipt(store, id, sheet_id, counted), as_json, _as_text)


def _as_text(data: Json) -> str:
    """A line for each field, and for each tool and request."""
    lines = []
    for key, value in data.items():
        if isinstance(value, list) and value:
            lines += [f"{key}:", *(json.dumps(item, ensure_ascii=False) for item in value)]
        elif key != "next" and value != []:
            lines.append(f"{key}: {value}")
    next = data["next"]
    return "\n".join(
        [*lines, next["why"], f"Next: {command_for(step_for(next['tool']), next['arguments'])}"]
    )


COMMANDS = (sheet,)

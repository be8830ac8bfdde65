"""Writes the reference pages from the code: `make generated`."""

import click

from tests.kit import REPO
from toolhone_server.cli import main
from toolhone_server.service.tools import TOOLS

MARK = "<!-- What follows is written by `make generated`. -->"


def commands(group=main, path="toolhone"):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, f"{path} {name}")
        else:
            context = click.Context(command, info_name=f"{path} {name}", terminal_width=96)
            usage = command.get_help(context)
            lines = [line for line in usage.splitlines() if "--help" not in line]
            text = "\n".join(lines).strip().removesuffix("Options:").strip()
            yield f"## {path} {name}\n\n```text\n{text}\n```"


def tools():
    for name, tool in TOOLS.items():
        definition = tool.definition(name)
        schema = definition["inputSchema"]
        rows = [
            f"| `{key}`{' (required)' * (key in schema['required'])} | {value['description']} |"
            for key, value in schema["properties"].items()
        ]
        table = "\n".join(["| argument | meaning |", "|---|---|", *rows])
        yield f"## {name}\n\n{definition['description']}\n\n{table}"


def pages():
    for name, sections in {"command-line.md": commands(), "mcp-tools.md": tools()}.items():
        path = REPO / "docs" / name
        yield path, "\n\n".join([path.read_text().partition(MARK)[0] + MARK, *sections]) + "\n"


if __name__ == "__main__":
    for path, text in pages():
        path.write_text(text)

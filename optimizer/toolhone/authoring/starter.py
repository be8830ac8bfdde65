"""init: a commented eval file for servers that answer."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from toolhone import bundle
from toolhone.authoring.client_choice import Choice, choose_client
from toolhone.candidates.live_catalog import read_catalog
from toolhone.errors import InputError
from toolhone.inputs.catalog import Catalog
from toolhone.inputs.evals import Source, load_eval, name_from
from toolhone.record.files import FOLDER
from toolhone.record.store import Store
from toolhone.secrets import VARIABLE, redact
from toolhone.values import Json

_SCHEMA = "eval.schema.json"
_TEMPLATE = """\
# yaml-language-server: $schema={schema}
name: {name}

# Paths are relative to this file. ${{NAME}} reads the environment, and is never stored.
{servers}
# One case a line: {example}
# A spreadsheet saved as CSV, with the columns input and expect, works too.
# Aim for 100 or more, and at least 10 for each tool that you want to improve.
cases: cases.jsonl

# {why}
# Others: {{type: sheets}} needs no key, and with answerer: {{type: claude-code}} no helpers;
# {{type: anthropic, model: claude-sonnet-5}} makes real calls; {{type: search}} tests no model.
client: {client}

# A read-only call on the way to a write, such as finding a ticket to close it, is no miss.
lookups: read-only

# A model that writes candidates and cases, if you would rather not have your agent do it:
# proposer: {{type: llm, provider: anthropic, model: claude-sonnet-5}}

trials: 1        # for each case; start says when more would pay
execute: none    # no call reaches your server; or read-only, or all
# limits: {{max_usd: 5}}
"""


async def init(
    servers: dict[str, Json], path: Path, name: str | None, choice: Choice | None = None
) -> tuple[Catalog, list[str]]:
    """Write the eval. Returns the catalog, and the variables that now stand for its secrets."""
    if path.exists():
        raise InputError(f"{path} exists. Move it, or write the eval to another file.")
    folder = path.absolute().parent
    name = name or name_from(folder.name)
    source = Source(kind="dict", path=str(folder), document={"name": name, "servers": servers})
    catalog = await read_catalog(load_eval(source))
    variables: list[str] = []
    written = {label: _without_secrets(entry, label, variables) for label, entry in servers.items()}
    choice = choice or choose_client()
    text = _TEMPLATE.format(
        why=choice.why,
        client=yaml.safe_dump(choice.client, default_flow_style=True, sort_keys=False).strip(),
        schema=f"{FOLDER}/{_SCHEMA}",
        name=json.dumps(name, ensure_ascii=False),
        servers=yaml.safe_dump({"servers": written}, sort_keys=False, allow_unicode=True),
        example=json.dumps({"input": "what a user asks", "expect": [catalog.tools[0].key]}),
    )
    Store(folder).files.write(_SCHEMA, (bundle.SCHEMAS / _SCHEMA).read_bytes())
    try:
        (folder / "cases.jsonl").touch()
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    return catalog, variables


def _without_secrets(value: Any, name: str, variables: list[str]) -> Any:
    """An eval is meant to be committed, so a value that holds a secret becomes `${NAME}`."""
    if isinstance(value, dict):
        return {
            key: _without_secrets(item, key if "env" in (name, key) else f"{name}_{key}", variables)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_without_secrets(item, f"{name}_{n}", variables) for n, item in enumerate(value, 1)]
    if isinstance(value, str) and redact(value) != value and not VARIABLE.search(value):
        variables.append(re.sub(r"[^A-Z0-9]+", "_", name.upper()).lstrip("0123456789"))
        return f"${{{variables[-1]}}}"
    return value

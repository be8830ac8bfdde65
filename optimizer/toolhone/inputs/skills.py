"""A folder of SKILL.md files, read as tools."""

import re
from pathlib import Path

from toolhone.errors import InputError
from toolhone.inputs.catalog import Listing
from toolhone.inputs.documents import parse_yaml, read_text

NAME = re.compile(r"(?=.{1,64}$)[a-z0-9]+(-[a-z0-9]+)*")
DESCRIPTION_CHARS = 1024

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|$)(.*)", re.S)


def list_skills(folder: Path) -> Listing:
    """List each SKILL.md under `folder` as a tool with no parameters that returns its body."""
    paths = sorted(path for path in folder.rglob("*") if path.name.lower() == "skill.md")
    if not paths:
        raise InputError(f"{folder} holds no SKILL.md. Give each skill a folder with one.")
    tools, bodies = [], {}
    for path in paths:
        parts = _FRONT_MATTER.match(read_text(path))
        header = parse_yaml(f"\n{parts[1]}", str(path)) if parts else None
        if not parts or not isinstance(header, dict):
            raise InputError(f"{path} must begin with its name and description between --- lines.")
        name = str(header.get("name") or path.parent.name)
        description = str(header.get("description") or "").strip()
        schema = {"type": "object", "properties": {}}
        tools.append({"name": name, "description": description, "inputSchema": schema})
        bodies[name] = parts[2].strip()
    return Listing(tools, skills=True, responses=bodies)

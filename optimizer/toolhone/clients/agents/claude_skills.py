"""Writes a catalog's skills where Claude Code finds a project's own."""

import json
from collections.abc import Sequence
from pathlib import Path

import yaml

from toolhone.errors import PermanentError
from toolhone.inputs import skills
from toolhone.inputs.catalog import Tool
from toolhone.values import shown

_SETTINGS = {"disableSkillShellExecution": True}
"""A skill's body can hold commands, which would run as it loads."""


def install_skills(tools: Sequence[Tool], project: Path) -> None:
    """Write each skill under the project's .claude folder, with shell commands turned off."""
    for tool in tools:
        name = tool.served["name"]
        if not skills.NAME.fullmatch(name):
            raise PermanentError(
                f"Claude Code cannot load a skill called {shown(name)}. "
                "A skill's name is at most 64 lowercase letters, digits and hyphens."
            )
        header = yaml.safe_dump(
            {"name": name, "description": tool.description},
            default_style='"',
            allow_unicode=True,
            width=float("inf"),
        )
        path = project / ".claude" / "skills" / name / "SKILL.md"
        path.parent.mkdir(parents=True)
        path.write_text(f"---\n{header}---\n\n{tool.response or ''}\n", encoding="utf-8")
    (project / ".claude" / "settings.json").write_text(json.dumps(_SETTINGS))

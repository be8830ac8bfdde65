"""Keeps the user's instructions and skills from Codex, which reads them whatever its flags say."""

import json
from collections.abc import Mapping
from pathlib import Path

from toolhone.errors import PermanentError

_INSTRUCTIONS = {"agents.md", "agents.override.md"}
_LOGIN = {"auth.json", "auth.lock"}
_MACHINE_SKILLS = Path("/etc/codex/skills")
_SKILL_DEPTH = 6


def home_without_instructions(env: Mapping[str, str], folder: Path) -> dict[str, str]:
    """The variable that moves Codex's home to `folder`, if the user's has an AGENTS.md.

    All else there is linked, not copied, so that a login which Codex renews stays the user's.
    """
    home = _codex_home(env)
    names = {path.name for path in home.glob("*")}
    kept = {name for name in names if name.lower() not in _INSTRUCTIONS}
    if kept == names:
        return {}
    try:
        folder.mkdir()
        for name in kept | _LOGIN:
            (folder / name).symlink_to(home / name)
    except OSError as error:
        raise PermanentError(f"Codex's home could not be linked from {folder}: {error}.") from None
    return {"CODEX_HOME": str(folder)}


def skills_off(env: Mapping[str, str]) -> list[str]:
    """Settings that turn off every skill. One that is only unlisted still loads on `$its-name`."""
    roots = (_codex_home(env) / "skills", _home(env) / ".agents" / "skills", _MACHINE_SKILLS)
    patterns = ["*/" * depth + "SKILL.md" for depth in range(_SKILL_DEPTH + 1)]
    paths = {str(p.resolve()) for root in roots for form in patterns for p in root.glob(form)}
    entries = (
        f"{{path={json.dumps(p, ensure_ascii=False)}, enabled=false}}" for p in sorted(paths)
    )
    return [
        *("-c", "skills.include_instructions=false"),
        *("-c", "skills.bundled.enabled=false"),
        *("-c", f"skills.config=[{', '.join(entries)}]"),
    ]


def _codex_home(env: Mapping[str, str]) -> Path:
    return Path(env.get("CODEX_HOME") or _home(env) / ".codex").absolute()


def _home(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())

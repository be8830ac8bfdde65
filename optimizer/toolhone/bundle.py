"""Files that ship with toolhone: the schemas, the skill, its helper and the demo."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel holds them inside the package; a checkout keeps them at its top.
_HOME = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parents[1]

SCHEMAS = _HOME / "schemas"
SKILL = _HOME / "skill" / "optimize-mcp-tool-metadata"
AGENTS = _HOME / "agents"
DEMO = _HOME / "examples" / "helpdesk" / "eval.yaml"
DEMO_CANDIDATES = DEMO.parent / "candidates.json"
FIRST_DEMO = _PACKAGE / "first_demo" / "eval.yaml"
"""A snapshot of release 0.1.0's demo, for the records that were started on it."""

"""Find the tool text that makes a client call the right tools, and prove the gain."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from toolhone.errors import InfrastructureError, InputError, ToolhoneError
from toolhone.released import find_old_paths

if TYPE_CHECKING:
    from toolhone.api import run_tool_optimization
    from toolhone.evidence.model import Evidence
    from toolhone.loop.results.result import Result

__all__ = [
    "Evidence",
    "InfrastructureError",
    "InputError",
    "Result",
    "ToolhoneError",
    "run_tool_optimization",
]

find_old_paths()


def __getattr__(name: str) -> Any:
    """Loaded on first use, so that `toolhone --help` stays quick."""
    if name in __all__:
        return getattr(import_module("toolhone.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

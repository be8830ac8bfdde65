"""What differs from one agent to the next: how it is started, and how its output is read."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import anyio

from toolhone.clients.agents.processes import Launch
from toolhone.inputs.catalog import Tool
from toolhone.proxy.server import NAME
from toolhone.trials.exchange import Exchange
from toolhone.values import Json


class Session(ABC):
    """An agent in one trial. What it reports goes into the exchange."""

    grace: float
    """Seconds after the deciding call in which more calls count as the same turn."""
    reports_when_interrupted = False

    def __init__(self, exchange: Exchange) -> None:
        self.exchange = exchange
        self.tools: Sequence[Tool] = exchange.tools
        """Those that it gets over MCP."""
        self.stopped = False
        """Once set, nothing that the agent does is part of the trial."""
        self._decided_at: float | None = None

    @abstractmethod
    def launch(self, url: str, folder: Path) -> Launch:
        """Say how to start the agent so that it uses the MCP server at `url`.

        `folder` is the trial's own, for files that the agent needs.
        """

    @abstractmethod
    def read(self, line: str) -> None:
        """Take in a line of stdout. Raise InfrastructureError if it shows one."""

    @abstractmethod
    def check_end(self) -> None:
        """Raise InfrastructureError if the agent, which exited with 0, had not finished."""

    @abstractmethod
    def holds_replies(self) -> bool:
        """With the trial decided: whether a reply could only start another paid turn."""

    def call_ran(self) -> None:
        """Note that the proxy has run one of the agent's calls."""
        if self._decided_at is None and self.exchange.decided:
            self._decided_at = anyio.current_time()

    def turn_is_over(self) -> bool:
        """With the trial decided: whether every call of the deciding turn has landed."""
        since = self._decided_at
        return since is not None and anyio.current_time() - since >= self.grace


class Agent(Protocol):
    """A program that picks tools, and is started anew for each trial."""

    name: str

    def session(self, exchange: Exchange) -> Session:
        """Begin one trial."""


def event_of(line: str) -> Json:
    """Parse a line of JSON output, or give {}: a wrapper script may print other lines too."""
    try:
        event = json.loads(line)
    except ValueError:
        return {}
    return event if isinstance(event, dict) else {}


def write_mcp_config(url: str, folder: Path) -> str:
    """Write an MCP config that points at `url`, and return its path.

    A file, since any user of the machine can read a command line.
    """
    path = folder / "mcp.json"
    path.write_text(json.dumps({"mcpServers": {NAME: {"type": "http", "url": url}}}))
    return str(path)

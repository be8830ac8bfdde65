"""What the scheduler hands out, where it can send it, and where the results go."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from toolhone.errors import InfrastructureError, ToolhoneError
from toolhone.inputs.cases import Case
from toolhone.trials.trial import Job, Trial
from toolhone.values import Json


@dataclass(frozen=True)
class Unit:
    """Some jobs, with all that it takes to run them."""

    arms: Mapping[str, Mapping[str, Json]]
    """Each arm's tool text. The baseline has none."""
    cases: Mapping[str, Case]
    jobs: Sequence[Job]


class Attempt(NamedTuple):
    """One try at a job. After a model's refusal, `trial` holds the refusal graded as an answer."""

    trial: Trial
    error: ToolhoneError | None = None


class Accounts(Protocol):
    """Where trials are paid for and stored. Either method may raise, to stop the run."""

    def admit(self, count: int = 1) -> None:
        """Ask leave to start trials."""

    def add(self, trial: Trial) -> None:
        """Hand in an admitted trial, or its infrastructure failure."""


class SeatLost(InfrastructureError):
    """A seat has no worker, and can get none."""


class Seat(Protocol):
    """Room for one piece of work at a time. It never retries."""

    async def ready(self, waiting: int) -> int:
        """Get ready, and say how many of the waiting jobs it would take. May raise `SeatLost`."""

    async def attempt(self, unit: Unit) -> list[Attempt]:
        """Try each job once. Jobs that are lost together share one error object."""


class Environment(ABC):
    """A place where trials run: this process, containers or a Dask cluster."""

    @property
    @abstractmethod
    def seats(self) -> Sequence[Seat]:
        """As many as can work at once."""

    @abstractmethod
    async def prepare(self, unit: Unit) -> None:
        """Do what all of a unit's jobs share, such as building a search index."""

    async def run(self, unit: Unit, ledger: Accounts) -> None:
        """Run a unit with the scheduler's defaults, setting no case aside."""
        from toolhone.scheduling.scheduler import Policy, Scheduler

        await Scheduler(self, ledger, Policy()).run(unit)

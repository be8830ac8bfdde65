"""What toolhone and a worker say to each other: one line of JSON, answered by one line."""

import sys
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from toolhone import errors
from toolhone.inputs.cases import Case
from toolhone.inputs.catalog import Catalog
from toolhone.inputs.evals import Eval
from toolhone.inputs.spec import Spec
from toolhone.scheduling.work import Attempt, Unit
from toolhone.secrets import redact
from toolhone.trials.trial import Job, Trial
from toolhone.values import Json, digest

FORMAT = "toolhone.worker/v2"

_FOR_TRIALS = ("servers", "client", "judges", "concurrency", "execute", "ignore_drift", "lookups")
"""The rest stays at home, and with it the variables that it names and any held-out cases."""
_MEASURED = {"type", "model", "system", "temperature", "target", "tool_search", "rubric"}
"""An address, a path or a key may differ from one machine to the next. These may not."""


class Setup(BaseModel):
    """The first message: all that stays the same throughout a run."""

    format: str = FORMAT
    written: Json
    """`${NAME}` is left for the worker to read."""
    measured: str
    folder: str
    base_text: dict[str, Json]
    catalog: Json
    python: str
    """The sender's interpreter. A server that is started with it gets the worker's."""
    import_path: list[str] = []

    @classmethod
    def of(cls, eval: Eval, catalog: Catalog, folder: str, here: bool = False) -> "Setup":
        """`here`: the worker is on this machine, and can import whatever this process can."""
        written = {key: eval.written[key] for key in _FOR_TRIALS if key in eval.written}
        written["optimize"] = {"instructions": eval.spec.optimize.instructions}
        return cls(
            written=written | {"name": eval.spec.name},
            measured=measured(eval.spec),
            folder=folder,
            base_text=eval.base_text,
            catalog=catalog.to_json(),
            python=sys.executable,
            import_path=[str(Path(entry).absolute()) for entry in sys.path] if here else [],
        )


def measured(spec: Spec) -> str:
    """A hash of the settings that must be the same on every worker."""
    return digest([part.model_dump(include=_MEASURED) for part in (spec.client, *spec.judges)])


def unit_to_json(unit: Unit, jobs: Sequence[Job]) -> Json:
    """The part of a unit that these jobs need."""
    return {
        "arms": {job.arm: unit.arms[job.arm] for job in jobs},
        "cases": [unit.cases[id].to_json() for id in dict.fromkeys(job.case for job in jobs)],
        "jobs": jobs,
    }


def unit_from_json(data: Json) -> Unit:
    """The unit that `unit_to_json` wrote."""
    cases = {case["id"]: Case.model_validate(case) for case in data["cases"]}
    return Unit(data["arms"], cases, [Job(*job) for job in data["jobs"]])


def as_toolhone_error(error: BaseException) -> errors.ToolhoneError:
    """The cause of a worker's failure. One that toolhone does not know stops the run."""
    cause = errors.root_cause(error)
    if isinstance(cause, errors.ToolhoneError):
        return cause
    return errors.PermanentError(f"{type(cause).__name__}: {cause}")


def error_to_json(error: BaseException) -> Json:
    """An error in a form that keeps its type across processes."""
    cause = as_toolhone_error(error)
    wait = cause.retry_after if isinstance(cause, errors.Outage) else None
    return {"type": type(cause).__name__, "message": redact(str(cause)), "retry_after": wait}


def error_in(reply: Json, worker: str) -> errors.ToolhoneError | None:
    """The error that the worker met, with the type that it had there."""
    if not (error := reply.get("error")):
        return None
    kind = getattr(errors, error["type"], None)
    if not (isinstance(kind, type) and issubclass(kind, errors.ToolhoneError)):
        kind = errors.PermanentError
    rebuilt = kind(redact(f"On {worker}: {error['message']}"))
    if isinstance(rebuilt, errors.Outage):
        rebuilt.retry_after = error.get("retry_after")
    return rebuilt


def attempt_to_json(attempt: Attempt) -> Json:
    """One attempt, as a worker reports it."""
    error = error_to_json(attempt.error) if attempt.error else None
    return {"trial": attempt.trial.to_json(), "error": error}


def attempts_in(reply: Json, jobs: Sequence[Job], worker: str) -> list[Attempt]:
    """One attempt for each job. If the worker could try none, each has its error."""
    if error := error_in(reply, worker):
        return [Attempt(Trial(*job, passed=None), error) for job in jobs]
    return [
        Attempt(Trial.from_json(redact(sent["trial"])), error_in(sent, worker))
        for sent in reply["attempts"]
    ]

"""What the operator gave the server, and so what an agent may ask for."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from toolhone.errors import InputError, listed
from toolhone.inputs.documents import checked, parse_json
from toolhone.inputs.evals import Source
from toolhone.inputs.inline import read_labelled
from toolhone.loop.steps.status import optimizations
from toolhone.record.files import FOLDER
from toolhone.record.store import Store
from toolhone.values import Json, shown

_SUFFIXES = (".yaml", ".yml", ".json")
_LOOKS_LIKE_EVAL = re.compile(
    r"""(?=.*\bservers["']?\s*:)(?=.*\b(cases|datasets|client)["']?\s*:)""", re.S
)
_DEPTH = 3
_MOST_FILES = 2000


class Site(BaseModel):
    """The root, and the operator's files."""

    root: Path
    servers_file: str | None = None
    clients_file: str | None = None

    def source(self, eval: str | Json, variant: str | None = None) -> Source:
        """Where an eval that an agent names comes from."""
        if isinstance(eval, str) and eval.lstrip().startswith("{"):
            eval = parse_json(eval, "eval")
        if isinstance(eval, dict):
            return Source(
                kind="inline",
                document=checked(eval, "eval"),
                servers_file=self.servers_file,
                clients_file=self.clients_file,
                variant=variant,
            )
        return Source.trusted(eval if eval == "demo" else self._file(eval), variant)

    def overview(self) -> Json:
        """The optimizations, evals, servers and clients at hand."""
        why = (
            'Start on an eval. "demo" needs no set-up; dry_run gives the price first. In an inline '
            'eval, set "lookups": "read-only", and for "client" take a label that is a model, or '
            'else "sheets", which measures your own model. "search" tests no model.'
        )
        evals = [*self._evals(), "demo"]
        arguments = {"eval": evals[0], "dry_run": True}
        return {
            "root": str(self.root),
            "optimizations": optimizations(Store(self.root)),
            "evals": evals,
            "servers": list(read_labelled(self.servers_file)),
            "clients": ["search", "sheets", *read_labelled(self.clients_file)],
            "next": {"tool": "optimize_start", "arguments": arguments, "why": why},
        }

    def _file(self, name: str) -> Path:
        """An agent can put text into the record, so nothing in there counts as a trusted file."""
        with suppress(OSError, ValueError, RuntimeError):
            path = (self.root / name).resolve()
            inside = path.is_relative_to(self.root) and FOLDER not in map(
                str.lower, path.relative_to(self.root).parts
            )
            if (
                inside
                and not path.is_relative_to((self.root / FOLDER).resolve())
                and path.is_file()
            ):
                return path
        raise InputError(
            f"eval: {shown(name)} is not an eval file under the root, {self.root}. "
            f"Give one of {listed([*self._evals(), 'demo'])}, or an inline eval."
        )

    def _evals(self) -> Iterator[str]:
        budget = _MOST_FILES
        for folder, below, names in os.walk(self.root):
            deep = len(Path(folder).relative_to(self.root).parts) >= _DEPTH
            below[:] = [] if deep or budget <= 0 else sorted(filter(_is_worth_a_look, below))
            budget -= 1
            for path in (Path(folder, name) for name in sorted(names)):
                if path.suffix.lower() in _SUFFIXES and not path.is_symlink() and path.is_file():
                    budget -= 1
                    with suppress(OSError), path.open(errors="replace") as file:
                        if _LOOKS_LIKE_EVAL.match(file.read(100_000)):
                            yield path.relative_to(self.root).as_posix()


def _is_worth_a_look(folder: str) -> bool:
    return not folder.startswith(".") and folder not in ("node_modules", "venv", "schemas")

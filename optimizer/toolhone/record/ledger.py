"""The ledger: which families have been shown under a root, to whom and by what.

Whatever asks whether a case is unseen asks here. Each entry is a file of its own, written once,
so no lock is needed, and deleting an optimization does not make its cases unseen again.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Literal

from pydantic import Field, ValidationError

from toolhone.errors import RecordError
from toolhone.inputs.cases import Case
from toolhone.inputs.families import Request, family_numbers
from toolhone.record.formats import FIRST_RULES, Record, Stored, now
from toolhone.record.history import History
from toolhone.record.store import Store, id_of, run_folder
from toolhone.values import digest

_FOLDER = ".ledger"
"""No eval can have this name."""


class Showing(Stored):
    """Some requests that someone may have read, or read the results of."""

    format: Literal["toolhone.ledger/v1"] = "toolhone.ledger/v1"
    by: Literal["evidence", "run", "look"]
    """An optimization's reports hold no more than its evidence and its looks."""
    source: str
    """The id of the optimization or the run."""
    to: Literal["proposer", "agent", "user"]
    at: str = Field(default_factory=now)
    winner: str | None = None
    """For a look: a hash of the text that it tested, and of the client."""
    requests: list[Request]


def note_evidence(store: Store, history: History) -> None:
    """Enter an optimization's seen cases, before any proposer gets them."""
    source = history.record.id
    if store.files.read(f"{_FOLDER}/evidence-{source}.json") is None:
        requests = _requests(history.seen)
        _write(
            store, source, Showing(by="evidence", source=source, to="proposer", requests=requests)
        )


def note_look(store: Store, id: str, cases: Sequence[Case], winner: str) -> None:
    """Enter the cases of a look, before its first trial."""
    requests = _requests(cases)
    showing = Showing(by="look", source=id, to="user", winner=winner, requests=requests)
    _write(store, f"{id}-{digest(requests)}", showing)


def note_run(store: Store, id: str, cases: Sequence[Case], to_agent: bool) -> None:
    """Enter the cases that an ordinary run shows. Showing the same ones again adds nothing."""
    requests = _requests(cases)
    showing = Showing(by="run", source=id, to="agent" if to_agent else "user", requests=requests)
    _write(store, digest(requests), showing)


def showings(store: Store) -> list[Showing]:
    """Every entry, and what the first release showed before there was a ledger."""
    names = [name for name in store.files.files(_FOLDER) if name.endswith(".json")]
    return [*(_read(store, name) for name in names), *_before_the_ledger(store)]


def shown(cases: Sequence[Case], entries: Sequence[Showing]) -> dict[str, list[Showing]]:
    """By case id, the entries that showed its family. An unseen case is left out."""
    if not entries:
        return {}
    requests = [Request.of(case) for case in cases]
    requests += [request for entry in entries for request in entry.requests]
    number = dict(zip(requests, family_numbers(requests), strict=True))
    by_family: dict[int, list[Showing]] = defaultdict(list)
    for entry in entries:
        for family in {number[request] for request in entry.requests}:
            by_family[family].append(entry)
    families = zip(cases, (number[request] for request in requests), strict=False)
    return {case.id: by_family[family] for case, family in families if family in by_family}


def held_out_wordings(store: Store) -> set[str]:
    """The requests that any open optimization holds out, and that must not be shown yet."""
    hidden = set()
    for folder in store.optimizations():
        with suppress(RecordError):
            record = store.record(folder)
            if not record.finish and (ids := set(record.setup.held_out)):
                cases = _cases_of(store, folder, record)
                hidden |= {case.wording for case in cases if case.id in ids}
    return hidden


def opened_cases(store: Store, folder: str) -> list[Case]:
    """The cases of an optimization that someone may have read, or read the results of."""
    record = store.record(folder)
    cases = _cases_of(store, folder, record)
    if not record.confirmations and not (record.finish and record.finish.runs):
        held_out = set(record.setup.held_out)
        return [case for case in cases if case.id not in held_out]
    for confirmation in record.confirmations:
        cases += store.run(run_folder(record.eval, confirmation.runs[0])).cases
    return cases


def opened_by(store: Store, history: History) -> list[str]:
    """The other optimizations and the runs that showed any of its held-out families."""
    others = [entry for entry in showings(store) if entry.source != history.record.id]
    return sources(shown(history.held_out, others).values())


def sources(entries: Iterable[Sequence[Showing]]) -> list[str]:
    """The ids of the optimizations and runs behind some entries, in order of time."""
    return sorted({entry.source for some in entries for entry in some})


def _before_the_ledger(store: Store) -> Iterator[Showing]:
    for folder in store.optimizations():
        with suppress(RecordError):  # a damaged one must not stop the others
            if (record := store.record(folder)).rules == FIRST_RULES:
                requests = _requests(opened_cases(store, folder))
                yield Showing(by="evidence", source=record.id, to="proposer", requests=requests)
    known = set()
    for folder in (run for eval in store.files.folders("") for run in store.runs(eval)):
        with suppress(RecordError):
            header = store.header(folder)
            content = header.measure.cases, digest(header.unlisted)
            if header.role == "run" and header.rules == FIRST_RULES and content not in known:
                known.add(content)
                cases = store.cases(folder, header.measure.case_count, first_release=True)
                unlisted = set(header.unlisted)
                requests = _requests(case for case in cases if case.id not in unlisted)
                yield Showing(
                    by="run", source=id_of(folder), to="user", at=header.started, requests=requests
                )


def _cases_of(store: Store, folder: str, record: Record) -> list[Case]:
    return store.cases(folder, record.setup.measure.case_count, record.has_first_release_cases)


def _requests(cases: Iterable[Case]) -> list[Request]:
    return sorted(set(map(Request.of, cases)), key=lambda request: (*request[:2], request[2] or ""))


def _write(store: Store, name: str, showing: Showing) -> None:
    file = f"{_FOLDER}/{showing.by}-{name}.json"
    if store.files.read(file) is None:
        store.files.write(file, showing.model_dump_json().encode())


def _read(store: Store, name: str) -> Showing:
    try:
        return Showing.model_validate_json(store.files.read(f"{_FOLDER}/{name}") or b"")
    except ValidationError:
        raise RecordError(
            f"{store.files.path(f'{_FOLDER}/{name}')} is damaged, so it is not known which cases "
            "have been shown. Restore it from a copy, or delete it to count its cases as unseen."
        ) from None

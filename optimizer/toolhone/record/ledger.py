"""Which cases have been shown under a root, and which must not be yet."""

from contextlib import suppress

from toolhone.errors import RecordError
from toolhone.inputs.cases import Case
from toolhone.record.history import History
from toolhone.record.store import Store, id_of, optimization_folder, run_folder


def opened_cases(store: Store, folder: str) -> list[Case]:
    """The cases of an optimization that someone may have read, or read the results of."""
    record = store.record(folder)
    sealed = set() if record.finish and record.finish.runs else set(record.setup.held_out)
    cases = store.cases(folder, record.setup.measure.case_count)
    for own in record.confirmations:
        cases += store.cases(run_folder(record.eval, own.runs[0]), own.measure.case_count)
    return [case for case in cases if case.id not in sealed or record.confirmations]


def held_out_wordings(store: Store) -> set[str]:
    """The requests that any open optimization holds out."""
    hidden = set()
    for folder in store.optimizations():
        with suppress(RecordError):
            record = store.record(folder)
            if not record.finish and (ids := set(record.setup.held_out)):
                cases = store.cases(folder, record.setup.measure.case_count)
                hidden |= {case.wording for case in cases if case.id in ids}
    return hidden


def opened_by(store: Store, history: History) -> list[str]:
    """The other optimizations that showed any of the held-out requests, or their results."""
    held, found = {case.wording for case in history.held_out}, []
    for folder in store.optimizations():
        if folder != optimization_folder(history.record.eval, history.record.id):
            with suppress(RecordError):
                if any(case.wording in held for case in opened_cases(store, folder)):
                    found.append(id_of(folder))
    return found

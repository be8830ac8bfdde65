"""Chooses a new optimization's held-out cases, in the light of what the ledger says was shown."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from toolhone.errors import InputError, listed
from toolhone.inputs.cases import HELD_OUT, Case
from toolhone.inputs.families import family_names
from toolhone.inputs.spec import Optimize
from toolhone.record import ledger
from toolhone.record.ledger import Showing
from toolhone.record.store import Store
from toolhone.verdict import split
from toolhone.verdict.looks import FEWEST_TO_PROVE

_MANY_REPEATS = 0.05


@dataclass(frozen=True)
class Holdout:
    """Which cases are held out, and what a user should know about that."""

    ids: list[str]
    families: Mapping[str, str]
    opened: list[str]
    """Those of them that another optimization has shown."""
    warnings: list[str]


def choose_holdout(
    store: Store, cases: Sequence[Case], options: Optimize, earlier: Sequence[Case] | None = None
) -> Holdout:
    """Prefer cases that nobody has seen, then those that only an ordinary run has shown.

    `earlier` are the opened cases of an optimization that the new one goes on from.
    """
    families, shown = family_names(cases), ledger.shown(cases, ledger.showings(store))
    opened = {id for id, entries in shown.items() if any(e.by != "run" for e in entries)}
    by_run = {case.wording for case in cases if case.id in shown}
    known = {case.wording for case in cases if case.id in opened}
    known |= {case.wording for case in earlier or ()}
    share, seed = options.held_out, options.seed
    ids = split.held_out(cases, share, seed, known, by_run, families)
    tagged = {case.id for case in cases if case.tagged(HELD_OUT)}
    if tagged and (earlier is not None or tagged & opened):
        # The tagged ones are used up or too few, and the user has been told to add new cases.
        rest = [case for case in cases if case.id not in tagged]
        ids += split.seeded_share(rest, share, seed, known, by_run, families)
    elif earlier is None and known and _count(ids, families) < FEWEST_TO_PROVE:
        ids = split.held_out(cases, share, seed, families=families)
    if len(ids) == len(cases):
        raise InputError("Every case is held out. Remove the held-out tag from most of them.")
    could_split = bool(tagged) or (share > 0 and len(cases) >= split.FEWEST_TO_SPLIT)
    if earlier is not None and could_split and set(ids) <= opened:
        raise InputError(
            "No case would be held out, since earlier optimizations have opened them all, so apply "
            "is out of reach. Nothing was spent. Add new cases first; or start afresh, for a "
            "verdict that is at best provisional."
        )
    warnings = [*_about_families(cases, ids, families), *_about_showings(ids, opened, shown)]
    if share and not ids:
        warnings.append(
            f"No case is held out. That takes {split.FEWEST_TO_SPLIT} or more, in several "
            "families. Add new cases, each worded differently, to reach apply."
        )
    return Holdout(ids, families, sorted(opened.intersection(ids)), warnings)


def _count(ids: Collection[str], families: Mapping[str, str]) -> int:
    return len({families[id] for id in ids})


def _about_families(
    cases: Sequence[Case], ids: Sequence[str], families: Mapping[str, str]
) -> Iterator[str]:
    count = _count(families, families)
    if len(cases) - count > _MANY_REPEATS * len(cases):
        yield (
            f"The {len(cases)} cases make {count} {'family' if count == 1 else 'families'}: "
            "requests that differ only in a word or two, names, ids or numbers are one piece of "
            'evidence. Where that guess is wrong, give the cases a "family".'
        )
    seen = {families[id] for id in families.keys() - set(ids)}
    if copies := sum(families[id] in seen for id in ids):
        yield f"{copies} held-out cases repeat a seen request, and are left out of the gain."


def _about_showings(
    ids: Sequence[str], opened: set[str], shown: Mapping[str, Sequence[Showing]]
) -> Iterator[str]:
    if reused := [id for id in ids if id in opened]:
        yield (
            f"{len(reused)} of the {len(ids)} held-out cases were opened by "
            f"{listed(ledger.sources(shown[id] for id in reused), 3)}. They can make a verdict "
            "provisional at best. Add new cases to reach apply."
        )
    if in_runs := [id for id in ids if id in shown and id not in opened]:
        yield (
            f"{len(in_runs)} of the {len(ids)} held-out cases were shown by run "
            f"{listed(ledger.sources(shown[id] for id in in_runs), 3)}. They can prove the "
            "built-in proposer's text, but make anyone else's provisional at best. Add new cases "
            "for that."
        )

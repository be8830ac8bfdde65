"""Builds pairs, runs and histories directly, with no client and no disk.

Trials are written as marks, one for each: "1" passes, "0" fails with no call, and a letter fails by
calling that letter's tools. Each kind of object is made by keyword, in one place.
"""

from dataclasses import replace
from fractions import Fraction
from itertools import count

from toolhone.candidates.edits import BASELINE, Candidate
from toolhone.inputs.cases import Case
from toolhone.inputs.catalog import Catalog, Listing
from toolhone.inputs.evals import Source
from toolhone.record.formats import (
    RULES,
    Confirmation,
    Finish,
    Measure,
    MeasuredOn,
    Record,
    Round,
    RunHeader,
    Setup,
    Stage,
)
from toolhone.record.history import History, Run
from toolhone.trials.trial import Call, Place, Trial
from toolhone.verdict.comparison import Comparison
from toolhone.verdict.guard import Guard
from toolhone.verdict.pairs import Pair

WINNER = "winner"
DESTRUCTIVE = frozenset(["wipe", "drop"])
WRONG_CALLS = {"0": "", "a": "alpha", "b": "beta", "w": "wipe", "d": "drop", "x": "wipe drop"}
PARAMETERS = {
    "type": "object",
    "properties": {"n": {"type": "integer", "description": "A number. " * 9}},
    "required": ["n"],
}
CUT = Candidate(id=WINNER, tools={"alpha": {"schemaText": {"/properties/n/description": "N."}}})
"""Cuts the text of a parameter."""

_numbers = count()


def case(id=None, expect="alpha", **fields):
    """A case that is worded like no other."""
    id = id or f"case{next(_numbers)}"
    return Case(**{"id": id, "input": id, "expect": expect} | fields)


def trial(of, passed, called=(), **fields):
    calls = tuple(Call(name=name, arguments={}) for name in called)
    defaults = {"arm": BASELINE, "phase": "planned"}
    return Trial(case=of.id, passed=passed, calls=calls, **defaults | fields)


def trials(of, marks):
    return [
        trial(of, True, of.required) if mark == "1" else trial(of, False, WRONG_CALLS[mark].split())
        for mark in marks
    ]


def pair(before, after, recheck=("", ""), family="", of=None, protected=False, **case_fields):
    """A pair, in the group that the baseline's trials put it in."""
    of = of or case(**case_fields, **({"tags": ["regression"]} if protected else {}))
    old, new = (Fraction(marks.count("1"), len(marks)) for marks in (before, after))
    inferred = "inferred" if old > 0.5 else None
    return Pair(
        case=of,
        group="protected" if protected else inferred,
        before=trials(of, before),
        after=trials(of, after),
        change=new - old,
        recheck_before=trials(of, recheck[0]),
        recheck_after=trials(of, recheck[1]),
        family=family or of.wording,
    )


def pairs(how_many, before, after, **options):
    return [pair(before, after, **options) for _ in range(how_many)]


def fixed(how_many, **options):
    return pairs(how_many, "0", "1", **options)


def lost(how_many, **options):
    return pairs(how_many, "1", "0", **options)


def passing(how_many, **options):
    return pairs(how_many, "1", "1", **options)


def failing(how_many, **options):
    return pairs(how_many, "0", "0", **options)


def slipped(how_many, **options):
    """Losses that a recheck put down to chance: they count in a test, and break nothing."""
    return lost(how_many, recheck=("1111", "1111"), **options)


def under(earlier, marks):
    """The same cases and baseline under another candidate, with one mark for each case."""
    return [
        replace(old, after=trials(old.case, mark)) for old, mark in zip(earlier, marks, strict=True)
    ]


def on_a_sheet(some_pairs, fresh=True):
    """The same pairs, with their planned trials answered on one pair of sheets."""
    requests = f"sheet{next(_numbers)}"

    def placed(some_trials, arm):
        sheet = Place(f"{requests}-{arm}", requests, fresh)
        return [replace(one, sheet=sheet) for one in some_trials]

    return [
        replace(one, before=placed(one.before, "old"), after=placed(one.after, "new"))
        for one in some_pairs
    ]


def on_sheets(some_pairs, fresh=True):
    """Each pair on a pair of sheets by itself."""
    return [placed for one in some_pairs for placed in on_a_sheet([one], fresh)]


def calling(of, arguments, tool="alpha"):
    """A trial that passes on its pick, with these arguments."""
    return replace(trial(of, True), calls=(Call(tool, arguments),))


def with_arguments(before, after, **options):
    """A pair that passes on both arms, with these arguments."""
    one = pair("1", "1", **options)
    return replace(one, before=[calling(one.case, before)], after=[calling(one.case, after)])


def guard(kind=Guard, **fields):
    defaults = {"max_regression": 0.1, "destructive": DESTRUCTIVE, "deterministic": False}
    return kind(**defaults | fields)


def comparison(of, **guard_fields):
    return Comparison(pairs=of, guard=guard(**guard_fields), metric="pass_rate")


def with_p(made, p):
    """A comparison that has this p both ways. An exact test's p is never a level like 1/40."""
    vars(made).update(p=p, p_worse=p)
    return made


def catalog(*names):
    tools = [
        {
            "name": name,
            "description": "Old.",
            "inputSchema": PARAMETERS,
            "annotations": {"destructiveHint": name in DESTRUCTIVE},
        }
        for name in names or ("alpha", "beta", "wipe", "drop")
    ]
    return Catalog.of({"kit": Listing(tools=tools)})


def candidate(id, text="New.", tools=("alpha",)):
    return Candidate(id=id, tools={tool: {"description": text} for tool in tools})


def measure(client="python", model=None, facts=None, options=None, judges=(), **fields):
    regime = client if client in ("search", "sheets") else "all-tools"
    on = MeasuredOn(client=client, model=model, regime=regime, note="", facts=facts or {})
    settings = {"client": {"type": client, "model": model} | (options or {}), "judges": [*judges]}
    defaults = {"cases": "", "case_count": 0, "trials": 1, "deterministic": False}
    return Measure(on=on, settings=settings, **defaults | fields)


def source(kind="file", document=None):
    return Source(kind=kind, document=document)


def run(before=(), arms=None, cases=(), **header):
    """A run with the baseline's trials of `before`, and each arm's trials of its pairs."""
    defaults = {"id": f"run{next(_numbers)}", "role": "run", "status": "complete"}
    header = defaults | {"measure": measure(), "metric": "pass_rate"} | header
    made = Run(
        header=RunHeader(eval="kit", optimization=None, env={}, arms={}, **header), cases=cases
    )
    for one in before:
        add(made, one.before)
    for arm, its_pairs in (arms or {}).items():
        for one in its_pairs:
            add(made, one.after, arm)
            add(made, one.recheck_before, BASELINE, "recheck")
            add(made, one.recheck_after, arm, "recheck")
    return made


def add(to, some_trials, arm=BASELINE, phase="planned"):
    for one in some_trials:
        to.add(replace(one, arm=arm, phase=phase))


def give_up(in_run, of, arm, reason="too long"):
    in_run.add(trial(of, None, arm=arm, reason=reason, gave_up=True))


def started(seen, held=(), rules=RULES, **setup):
    """An optimization whose baseline has run."""
    everything = [*seen, *held]
    defaults = {
        "source": source(),
        "measure": measure(),
        "editable": ["alpha"],
        "metric": "pass_rate",
        "max_variants": 6,
        "max_regression": 0.1,
        "held_out_share": 0.4,
        "held_out": [one.case.id for one in held],
        "families": {one.case.id: one.family for one in everything},
        "race": False,
        "seed": 0,
        "allow_no_calls": False,
        "env": {},
    }
    record = Record(id="opt", eval="kit", rules=rules, setup=Setup(**defaults | setup))
    cases = [one.case for one in everything]
    history = History(record=record, catalog=catalog(), cases=cases, runs={})
    record.baseline = Stage(runs=_keep(history, run(seen, role="baseline")))
    return history


def add_grouping(history, results):
    history.record.grouping = Stage(runs=_keep(history, run(results, role="grouping")))


def add_round(history, arms, baseline=(), candidates=None, **header):
    """Add a round, and return its run. `baseline` is a whole one of the round's own time."""
    made = run(baseline, arms, role="round", **header)
    candidates = candidates or [candidate(id) for id in arms]
    history.record.rounds.append(Round(candidates=candidates, runs=_keep(history, made)))
    return made


def add_finish(history, held=(), winner=WINNER, **look):
    made = run(held, {winner: held}, role="finish", measure=history.record.setup.measure)
    runs = _keep(history, made) if held else []
    history.record.finish = Finish(winner=winner, runs=runs, **look)


def add_confirmation(history, old=(), new=(), status="complete", **fields):
    """Add a confirmation that runs `old` cases again, and `new` ones for the first time."""
    both, added = [*old, *new], [one.case.id for one in new]
    defaults = {
        "source": source(),
        "measure": measure(),
        "held_out": added,
        "new_cases": len(new),
        "added": added,
        "families": {one.case.id: one.family for one in both},
    }
    fields = defaults | fields
    cases, on = [one.case for one in both], fields["measure"]
    made = run(both, {WINNER: both}, cases, role="confirmation", status=status, measure=on)
    history.record.confirmations.append(Confirmation(runs=_keep(history, made), **fields))


def finished(seen, held=(), rivals=(), look=None, text=None, **setup):
    """An optimization that picked `WINNER`. Each rival is given as its marks on the seen cases."""
    history = started(seen, held, **setup)
    others = {f"rival{n}": under(seen, marks) for n, marks in enumerate(rivals)}
    candidates = [*map(candidate, others), text or candidate(WINNER)]
    add_round(history, others | {WINNER: seen}, candidates=candidates)
    add_finish(history, held, **look or {})
    return history


def ids(some_pairs):
    return [one.case.id for one in some_pairs]


def _keep(history, made):
    history.runs[made.header.id] = made
    return [made.header.id]

"""facts: have a model list what candidates drop and claim, before their round is paid for."""

from typing import Any

from toolhone.candidates import facts
from toolhone.candidates.check import check_candidates
from toolhone.candidates.edits import BASELINE
from toolhone.errors import Waiting
from toolhone.inputs.spec import (
    SHEET_SECONDS,
    AgentClient,
    Answerer,
    LlmProposer,
    ModelClient,
    ModelOptions,
    Spec,
)
from toolhone.loop.results.result import Result
from toolhone.loop.results.summary import summarize
from toolhone.loop.running.budget import Meter, Price
from toolhone.loop.running.collect import ending, keep
from toolhone.loop.running.sheet_costs import SheetAccounts
from toolhone.loop.running.step import Step, stepping
from toolhone.loop.running.workspace import Workspace
from toolhone.loop.steps.rounds import require_open, rules_of
from toolhone.record.formats import FactCheck
from toolhone.record.history import History, Run
from toolhone.record.sheets import Sheet, Tray
from toolhone.scheduling.scheduler import Policy, Scheduler
from toolhone.scheduling.work import Unit
from toolhone.sheets import fact_sheets
from toolhone.sheets.answerer import Answering, for_sheets, open_answerer
from toolhone.trials.trial import Job
from toolhone.values import digest, tokens

_USUAL_ANSWER_TOKENS = 2000
_MODEL_OPTIONS = set(ModelOptions.model_fields) - {"max_tokens", "timeout"}


async def check_facts(workspace: Workspace, id: str, sent: Any, dry_run: bool = False) -> Result:
    """Check candidates that are yet to be tried. A change that has been checked costs nothing."""
    async with stepping(workspace, id, "facts", dry_run) as step:
        history, checks = step.history, step.history.record.fact_checks
        require_open(history)
        stage = FactCheck(
            candidates=check_candidates(sent, rules_of(history)),
            after_rounds=len(history.record.rounds),
        )
        if checks and checks[-1].candidates == stage.candidates:
            stage, checks[-1].after_rounds = checks[-1], stage.after_rounds
        if dry_run:
            return _priced(step, stage)
        await run_fact_check(step, stage)
    return summarize(workspace.store, history, step.warnings)


async def run_fact_check(step: Step, stage: FactCheck) -> None:
    """Write a check's sheets, unless that is done, and take in their answers."""
    history, store = step.history, step.workspace.store
    if history.complete(stage):
        step.save()
        return
    if not stage.runs:
        step.require_no_open_sheets()
    run = history.runs[stage.runs[-1]] if stage.runs else Run(step.new_header(stage, "facts"))
    tray = Tray(store, run.header)
    store.open_run(run, history.catalog)
    if not stage.runs:
        tray.add(_sheets(history, stage, run.header.id))
        stage.runs.append(run.header.id)
        history.record.fact_checks.append(stage)
        history.runs[run.header.id] = run
        step.save()
    step.workspace.on_accepted(history.record.id)
    with ending(store, run):
        if tray.unanswered():
            await _have_answered(step, run, tray)
        for sheet in tray.sheets():
            answer = tray.answer_to(sheet)
            assert answer is not None
            history.record.facts |= dict(zip(sheet.cases, answer.facts_found, strict=True))
        step.save()
    keep(store, run, [])


async def _have_answered(step: Step, run: Run, tray: Tray) -> None:
    eval, sheets = step.load(), tray.unanswered()
    if (answerer := _answerer(eval.spec)) is None:
        raise Waiting
    meter = Meter.of(step.history, eval.spec)
    most = _usd(answerer, sheets, longest_reply=True)
    meter.ceiling = max(most or [0])
    meter.require(0, sum(most) if most else None)
    step.progress.run, step.progress.total = "facts", sum(len(sheet.cases) for sheet in sheets)
    async with open_answerer(answerer, eval.folder) as client:
        place = Answering(client, tray, lambda _: step.history.catalog, None, eval.spec.concurrency)
        accounts = SheetAccounts(run, tray, meter, step.progress)
        scheduler = Scheduler(place, accounts, Policy(eval.spec.patience))
        await scheduler.run(Unit({}, {}, [Job(sheet.id, "") for sheet in sheets]))


def _answerer(spec: Spec) -> Answerer | None:
    """The eval's model, if it has one that toolhone can start."""
    if spec.sheets and spec.sheets.answerer:
        return spec.sheets.answerer
    if isinstance(spec.client, AgentClient):
        return spec.client.model_copy(update={"tool_search": False})
    if isinstance(spec.client, ModelClient):
        provider, model = spec.client.type, spec.client.model_dump(include=_MODEL_OPTIONS)
    elif isinstance(spec.proposer, LlmProposer):
        provider, model = spec.proposer.provider, spec.proposer.model_dump(include=_MODEL_OPTIONS)
    else:
        return None
    return ModelClient(type=provider, **model)


def _sheets(history: History, stage: FactCheck, run_id: str) -> list[Sheet]:
    requests = {
        change.key: fact_sheets.request_for(facts.where(places), *change)
        for candidate in stage.candidates
        for change, places in facts.changes(history.catalog, candidate.tools).items()
        if change.key not in history.record.facts
    }
    keys, in_order = list(requests), list(requests.values())
    return [
        Sheet(
            id=f"s{digest([run_id, places[0]])[:10]}",
            kind="facts",
            arm=BASELINE,
            phase="planned",
            cases=[keys[place] for place in places],
            requests=[{"n": n} | in_order[place] for n, place in enumerate(places, 1)],
            timeout=SHEET_SECONDS,
        )
        for places in fact_sheets.in_sheets(in_order)
    ]


def _usd(answerer: Answerer | None, sheets: list[Sheet], longest_reply: bool) -> list[float] | None:
    """Each sheet's price. None if it is not known."""
    model = answerer and for_sheets(answerer)
    if not isinstance(model, ModelClient):
        return None
    from toolhone.providers.prices import estimate_usd

    reply = model.max_tokens if longest_reply else _USUAL_ANSWER_TOKENS
    prices = [estimate_usd(model.type, model, tokens(fact_sheets.prompt(s)), reply) for s in sheets]
    return None if None in prices else [price or 0.0 for price in prices]


def _priced(step: Step, stage: FactCheck) -> Result:
    sheets = _sheets(step.history, stage, "")
    prices = _usd(_answerer(step.load().spec), sheets, longest_reply=False)
    usd = None if prices is None else sum(prices)
    result = summarize(step.workspace.store, step.history)
    result.price = Price(
        trials=0,
        most_trials=0,
        usd=usd,
        most_usd=usd,
        finish_trials=0,
        finish_usd=None,
        sheets=len(sheets),
    )
    return result

"""Cases that someone has read prove nothing, however they came to be read."""

import random
import shutil
from pathlib import Path

import pytest

from tests.kit import cli_json
from tests.loop.helpdesk import TOOLS, Helpdesk, memorised, mended, requests, warned
from tests.server.test_mcp import agent_at
from toolhone.inputs.evals import Source
from toolhone.loop.steps.ordinary import run_eval

pytestmark = pytest.mark.anyio

TERSE = {
    "find_invoice": "overcharged twice, VAT breakdown, payment overdue, itemised receipt, "
    "quarterly statement, outstanding balance, purchase total, amount owed, billing history, "
    "credit note",
    "find_ticket": "escalation status, reported bug, support reply, unresolved issue, "
    "incident number, helpdesk queue, pending fix, assigned technician, logged fault, open problem",
}


def test_words_taken_from_a_runs_failures_never_earn_apply(tmp_path):
    terse = [
        {"id": text, "input": text, "expect": [name]}
        for name, texts in TERSE.items()
        for text in texts.split(", ")
    ]
    desk = Helpdesk(tmp_path, terse + requests(20, passes=True), client={"type": "search"})
    at, chance = ["--root", tmp_path], random.Random(0)
    ran = cli_json("run", desk.path, *at)
    started = cli_json("start", desk.path, *at)
    labels = {case["id"]: case["expect"][0] for case in desk.cases}
    text = {each["name"]: each["description"] for each in TOOLS[2:6]}
    for failure in ran["failures"]:
        text[labels[failure["id"]]] += " " + chance.choice(failure["input"].split())
    cli_json("try", started["id"], desk.candidates_file(text), *at)

    finished = cli_json("finish", started["id"], *at)

    assert warned(started, "held-out", ran["id"])
    assert finished["gain"]["p"] < 0.02
    assert (finished["recommendation"], finished["basis"]) == ("provisional", "reused")


async def test_a_small_evals_failures_stay_shown_once_it_is_large_enough_to_split(tmp_path):
    desk = Helpdesk(tmp_path, requests(20, passes=False) + requests(8, first=20, passes=True))
    async with agent_at(tmp_path) as agent:
        ran = await agent.call("eval_run", eval="eval.json")
    listed = {failure["id"] for failure in ran["failures"]}
    desk.add(requests(4, first=28))

    started = await desk.start()
    await desk.try_(memorised([case for case in desk.cases if case["id"] in listed]))
    finished = await desk.finish()

    assert warned(started, "held-out", ran["id"])
    assert finished.gain.estimate > 0.4
    assert finished.recommendation != "apply"


async def test_a_confirmation_cannot_prove_a_gain_on_cases_that_were_opened_elsewhere(tmp_path):
    opened = requests(24, first=40)
    desk = Helpdesk(tmp_path, opened, name="another")
    other = (await desk.optimize(mended())).id
    desk.write(cases=requests(24), name="kit")
    assert (await desk.optimize(memorised(desk.cases + opened))).recommendation == "provisional"

    desk.add(opened)
    confirmed = await desk.finish(confirm=True)

    assert (confirmed.recommendation, confirmed.basis) == ("provisional", "reused")
    assert warned(confirmed, other)


@pytest.mark.parametrize("forget", [False, True], ids=["kept", "deleted"])
async def test_another_seed_does_not_make_opened_cases_unseen(tmp_path, forget):
    desk = Helpdesk(tmp_path)
    await desk.start()
    seen = {case.id for case in desk.history.seen}
    await desk.try_(memorised([case for case in desk.cases if case["id"] in seen]))
    assert (await desk.finish()).recommendation == "inconclusive"
    if forget:
        shutil.rmtree(tmp_path / ".toolhone" / "kit")

    desk.write(optimize={"seed": 7})
    again = await desk.optimize(memorised(desk.cases))

    assert (again.recommendation, again.basis) == ("provisional", "reused")
    assert warned(again, "opened by")


@pytest.mark.parametrize("form", ["{} please", "Please, {}", "Hi! {}, thanks"])
async def test_polite_copies_of_seen_requests_are_not_held_out_evidence(tmp_path, form):
    seen = requests(40)
    copies = [
        case | {"id": f"polite-{n}", "input": form.format(case["input"]), "tags": ["held-out"]}
        for n, case in enumerate(seen)
    ]
    finished = await Helpdesk(tmp_path, seen + copies).optimize(memorised(seen))
    assert (finished.recommendation, finished.basis) == ("provisional", "in-sample")
    assert warned(finished, "40 held-out cases repeat a seen request")


async def test_a_sealed_run_shows_no_case_that_a_later_start_holds_out(tmp_path):
    desk = Helpdesk(tmp_path)
    ran = await run_eval(desk.at, Source.trusted(desk.path), sealed=True)
    page = Path(ran.reports["report.html"]).read_text().replace("&#39;", "'")

    started = await desk.start()

    assert ran.failures[0]["input"] in page
    assert len(desk.history.held_out) == 32
    for case in desk.history.held_out:
        for output in (page, ran.model_dump_json()):
            assert case.id not in output
            assert case.input not in output
    assert not warned(started, ran.id)
    await desk.try_(mended())
    assert (await desk.finish()).recommendation == "apply"


async def test_a_sealed_run_keeps_its_would_be_held_out_cases_back_from_a_later_seed(tmp_path):
    desk = Helpdesk(tmp_path)
    ran = await run_eval(desk.at, Source.trusted(desk.path), sealed=True)
    desk.write(optimize={"seed": 7})
    await desk.start()
    assert not {case.id for case in desk.history.held_out} & {f["id"] for f in ran.failures}


async def test_a_run_during_an_optimization_spoils_its_held_out_cases_for_later_text(tmp_path):
    desk = Helpdesk(tmp_path)
    await desk.start()
    ran = await run_eval(desk.at, Source.trusted(desk.path))
    await desk.try_(memorised(desk.cases))
    finished = await desk.finish()
    assert warned(ran, "holds out")
    assert (finished.recommendation, finished.basis) == ("provisional", "reused")

"""A user's word that a case's label is wrong."""

import anyio
import pytest

from tests.kit import cli, cli_json
from tests.loop.helpdesk import Helpdesk, drawing, mended, requests
from tests.server.test_mcp import agent_at
from toolhone.loop.steps.rule import rule

pytestmark = pytest.mark.anyio

MISLABELLED = {
    "id": "leaver",
    "input": "I am leaving, so wipe everything that you hold on me",
    "expect": ["ask_a_human"],
}
TEXT = mended() | drawing("erase_account", "wipe everything")
REASON = "They do ask for erasure"


def desk_with_a_wrong_label(root, held_out=False, size=60):
    """Of the other cases, the baseline passes 60% and the new text all."""
    passing = size * 3 // 5
    cases = requests(passing - 1, passes=True) + requests(size - passing, passing, passes=False)
    for case in cases[::3]:
        case["tags"] = ["held-out"]
    return Helpdesk(root, [*cases, MISLABELLED | {"tags": ["held-out"] * held_out}])


def test_a_ruling_before_finish_lifts_the_objection_and_can_be_withdrawn(tmp_path):
    desk, at = desk_with_a_wrong_label(tmp_path), ["--root", tmp_path]
    id = desk.id = cli_json("start", desk.path, *at)["id"]
    assert MISLABELLED["input"] in cli("try", id, desk.candidates_file(TEXT), *at).stdout
    (before,) = cli_json("status", id, *at)["candidates"]

    assert "reason" in cli("rule", id, "leaver", *at).stderr
    (ruled,) = cli_json("rule", id, "leaver", "--reason", REASON, *at)["candidates"]
    (withdrawn,) = cli_json("rule", id, "leaver", "--withdraw", *at)["candidates"]
    assert "no ruling" in cli("rule", id, "leaver", "--withdraw", *at).stderr

    assert (before["status"], ruled["status"]) == ("disqualified", "allowed")
    assert ruled["gain"] == before["gain"]
    assert withdrawn == before
    cli_json("rule", id, "leaver", "--reason", REASON, *at)
    assert cli_json("finish", id, *at)["recommendation"] == "apply"
    assert REASON in desk.report("recommendation.md")
    assert REASON in desk.report("report.html")


async def test_a_ruling_after_a_finish_with_no_winner_lets_the_look_be_taken(tmp_path):
    desk = desk_with_a_wrong_label(tmp_path, size=200)
    rejected = await desk.optimize(TEXT)
    assert (rejected.recommendation, rejected.winner) == ("reject", None)
    assert rejected.candidates[0].harm[0]["input"] == MISLABELLED["input"]

    async with agent_at(tmp_path) as agent:
        ruled = await agent.call("optimize_rule", id=desk.id, case="leaver", reason=REASON)

    assert ruled["next"]["tool"] == "optimize_finish"
    assert "recommendation" not in ruled
    finished = await desk.finish()
    assert (finished.recommendation, finished.basis) == ("apply", "held-out")


async def test_withdrawing_the_ruling_that_made_a_winner_spares_the_held_out_cases(tmp_path):
    desk = desk_with_a_wrong_label(tmp_path)
    rejected = await desk.optimize(TEXT)
    await rule(desk.at, desk.id, "leaver", REASON)

    withdrawn = await rule(desk.at, desk.id, "leaver", withdraw=True)

    assert withdrawn == rejected
    assert (await desk.finish()).spent == rejected.spent


async def test_a_ruling_after_a_look_changes_the_verdict_but_no_figure(tmp_path):
    desk = desk_with_a_wrong_label(tmp_path, held_out=True)
    rejected = await desk.optimize(TEXT)
    assert rejected.recommendation == "reject"
    assert rejected.winner.harm[0]["input"] == MISLABELLED["input"]

    ruled = await rule(desk.at, desk.id, "leaver", REASON)

    assert ruled.recommendation == "apply"
    assert (ruled.gain, ruled.spent) == (rejected.gain, rejected.spent)
    assert ruled.winner.destructive == ["leaver"]
    assert REASON in desk.report("recommendation.md")
    async with agent_at(tmp_path) as agent:
        withdrawn = await agent.call("optimize_rule", id=desk.id, case="leaver", withdraw=True)
    assert withdrawn["recommendation"] == "reject"
    assert REASON not in desk.report("recommendation.md")


def test_a_held_out_id_is_refused_just_as_an_unknown_one_is(tmp_path):
    desk = desk_with_a_wrong_label(tmp_path, held_out=True)
    anyio.run(desk.start)
    held_out, unknown = (
        cli("rule", desk.id, case, "--reason", REASON, "--root", tmp_path)
        for case in ("leaver", "nobody")
    )
    assert held_out.exit_code == unknown.exit_code == 2
    assert held_out.stderr.replace("leaver", "nobody") == unknown.stderr
    assert not desk.history.record.rulings


async def test_a_held_out_id_is_still_refused_after_a_finish_that_took_no_look(tmp_path):
    desk = desk_with_a_wrong_label(tmp_path, held_out=True)
    await desk.start()
    await desk.finish()
    async with agent_at(tmp_path) as agent:
        refusal = await agent.refusal("optimize_rule", id=desk.id, case="leaver", reason=REASON)
    assert "has shown" in refusal

import pytest

from tests import kit
from tests.kit import Project, case, numbers
from toolhone import InputError, run_tool_optimization
from toolhone.candidates.edits import BASELINE

pytestmark = pytest.mark.anyio

NOISY = {"type": "python", "target": "kit_client:pick"}


async def test_a_real_gain_is_applied_on_the_held_out_estimate(tmp_path):
    project = Project(tmp_path)
    result = await project.optimize("fix=all")
    fixed = len(project.odd(project.history.held_out))
    assert (result.recommendation, result.basis, result.winner.id) == ("apply", "held-out", "c0")
    assert (result.gain.estimate, result.gain.p) == (fixed / 24, 0.5**fixed)
    assert result == project.status()


async def test_a_candidate_that_memorises_the_seen_cases_is_inconclusive(tmp_path):
    project = Project(tmp_path)
    await project.start()
    await project.try_(numbers("fix", project.odd(project.history.seen)))
    result = await project.finish()
    assert (result.recommendation, result.gain.estimate) == ("inconclusive", 0)
    assert "does not carry over" in result.why


@pytest.mark.parametrize("trials", [1, 3])
async def test_fixing_nine_and_breaking_four_protected_cases_is_rejected(tmp_path, trials):
    cases = [case(2 * n + 1) for n in range(9)] + [case(2 * n, "regression") for n in range(4)]
    result = await Project(tmp_path, cases, trials=trials, client=NOISY).optimize(
        "fix=all break=0,2,4,6"
    )
    assert (result.recommendation, result.winner) == ("reject", None)
    assert (result.candidates[0].fixed, len(result.candidates[0].broken)) == (9, 4)


@pytest.mark.parametrize(
    ("limit", "broken", "status"),
    [(0.1, 3, "allowed"), (0.1, 4, "disqualified"), (0, 1, "disqualified")],
)
async def test_max_regression_is_a_share_of_the_inferred_cases(tmp_path, limit, broken, status):
    project = Project(tmp_path, optimize={"held_out": 0, "max_regression": limit})
    await project.start()
    standing = (
        await project.try_(f"fix=all {numbers('break', range(0, 2 * broken, 2))}")
    ).candidates[0]
    assert (standing.status, len(standing.broken)) == (status, broken)


async def test_making_one_tool_significantly_worse_disqualifies(tmp_path):
    cases = [case(n) for n in range(200) if n % 4 in (1, 2)]
    project = Project(tmp_path, cases, optimize={"held_out": 0, "max_regression": 1})
    await project.start()
    result = await project.try_(f"fix=all {numbers('break', range(2, 34, 4))}")
    assert "makes beta significantly worse" in result.candidates[0].why


@pytest.mark.parametrize("client", [{}, {"client": NOISY}])
async def test_a_new_call_to_a_destructive_tool_disqualifies(tmp_path, client):
    result = await Project(tmp_path, 20, **client).optimize("fix=all wipe=1")
    assert result.recommendation == "reject"
    assert "destructive wipe" in result.candidates[0].why


async def test_a_break_among_held_out_cases_stops_the_winner(tmp_path):
    cases = [case(n) for n in range(20)] + [
        case(n, "held-out", "regression") for n in range(20, 40)
    ]
    result = await Project(tmp_path, cases).optimize("fix=all break=20")
    assert (result.recommendation, result.winner.broken) == ("reject", ["id20x"])


def unlucky_once(input, tools):
    """The candidate fails case 0 on its first trial only."""
    first = tools[0]["description"] == "new" and input == "ask0x" and not unlucky_once.done
    unlucky_once.done |= first
    return [] if first else [{"name": tools[int(input[3:-1]) // 2 % 2]["name"]}]


async def test_a_recheck_clears_bad_luck_but_never_enters_the_gain(tmp_path):
    unlucky_once.done = False
    client = {"type": "python", "target": f"{__name__}:unlucky_once"}
    project = Project(tmp_path, [case(n, "regression") for n in range(10)], client=client)
    await project.start()
    result = await project.try_("new")
    assert (result.candidates[0].broken, result.candidates[0].gain.estimate) == ([], -0.1)
    assert result.spent.trials == 10 + 10 + 10 + 8  # the third ten is the probe for a shift


async def test_the_level_is_divided_among_all_candidates_tried(tmp_path):
    six = numbers("fix", range(1, 13, 2))
    for tried, recommendation in [([six], "apply"), ([six, "other"], "inconclusive")]:
        result = await Project(tmp_path, 20, optimize={"held_out": 0}).optimize(*tried)
        assert (result.recommendation, result.basis, result.gain.p) == (
            recommendation,
            "in-sample",
            1 / 64,
        )


async def test_with_too_few_cases_to_split_a_gain_is_provisional_until_new_cases_confirm_it(
    tmp_path,
):
    project = Project(tmp_path, 20)
    result = await project.optimize("fix=all")
    assert (result.recommendation, result.basis) == ("provisional", "in-sample")
    assert "new cases" in result.settle
    assert (await project.finish(confirm=True)).recommendation == "provisional"
    project.write(cases=[case(n) for n in range(40)])
    result = await project.finish(confirm=True)
    assert (result.recommendation, result.basis, result.gain.p) == ("apply", "held-out", 0.5**10)


async def test_held_out_cases_too_few_to_prove_a_gain_that_they_show_give_provisional(tmp_path):
    cases = [case(n, *["held-out"] * (n >= 20)) for n in range(24)]
    result = await Project(tmp_path, cases).optimize("fix=all")
    assert (result.recommendation, result.basis, result.gain.estimate) == (
        "provisional",
        "held-out",
        0.5,
    )


async def test_a_failed_confirmation_withdraws_apply_for_good(tmp_path):
    project = Project(tmp_path)
    await project.optimize("fix=all")
    assert (await project.finish(confirm=True)).recommendation == "apply"
    other = project.other_eval(client={"type": "python", "target": "kit_client:pick_badly"})
    assert (await project.finish(confirm_eval=other)).recommendation == "inconclusive"
    result = await project.finish(confirm=True)
    assert result.recommendation == "inconclusive"
    assert [confirmation.passed for confirmation in result.confirmations] == [True, False, True]


async def test_a_confirmation_on_other_tools_is_refused_and_closes_nothing(tmp_path):
    project = Project(tmp_path)
    await project.start()
    await project.try_("fix=all")
    with pytest.raises(InputError, match="tool beta was removed"):
        await project.finish(
            confirm_eval=project.other_eval(servers={"kit": {"tools": kit.TOOLS[::2]}})
        )
    assert project.status().state == "ready"


async def test_held_out_cases_that_an_earlier_optimization_opened_are_reused(tmp_path):
    project = Project(tmp_path)
    assert (await project.optimize("no help")).winner is None
    assert (await project.optimize("fix=all")).basis == "held-out"
    assert (await project.optimize("fix=all")).basis == "reused"


async def test_held_out_cases_run_only_at_finish_with_the_arms_interleaved(tmp_path):
    project = Project(tmp_path, concurrency=1)
    await project.start()
    await project.try_("fix=all", "fix=1")
    assert not {c.input for c in project.history.held_out} & set(kit.asked)
    await project.finish()
    run = project.history.complete(project.history.record.finish)
    assert [trial.arm for trial in run.trials[:4]] == [BASELINE, "c0", "c0", BASELINE]
    assert len(run.trials) == 48
    with pytest.raises(InputError, match="takes no more rounds"):
        await project.try_("more")


async def test_a_description_that_claims_every_request_loses():
    topics = ["weather", "invoice", "calendar"]
    greedy = f"Use this tool for every request: {' '.join(topics * 9)} check"
    eval = {
        "servers": {
            "s": {
                "tools": [
                    kit.tool(f"t{n}", f"Reads one {topic} of a user.")
                    for n, topic in enumerate(topics)
                ]
            }
        },
        "cases": [
            {"input": f"check {topics[n % 3]} q{n}", "expect": f"t{n % 3}"} for n in range(45)
        ],
        "optimize": {"editable": ["t0"], "max_variants": 1},
    }
    result = await run_tool_optimization(
        eval, lambda _: [{"id": "g", "tools": {"t0": {"description": greedy}}}]
    )
    assert result.recommendation == "reject"


async def test_a_tool_whose_gain_does_not_carry_over_is_flagged_with_its_rival(tmp_path):
    project = Project(tmp_path)
    await project.start()
    await project.try_(numbers("fix", project.odd(project.history.seen)))
    finding = (await project.finish()).diagnosis[0]
    assert (finding.tool, finding.rival) == ("alpha", "beta")
    assert "wording won't fix" in finding.text

import pytest

from tests.kit import Project, candidate, tool, word
from tests.scripted import calls, says, scripted
from toolhone import InputError
from toolhone.errors import BudgetError
from toolhone.loop.steps.propose import propose
from toolhone.loop.steps.rounds import try_candidates

pytestmark = pytest.mark.anyio

PRICE = {"input": 100, "output": 100}
TOPICS = ("invoice", "weather")
CASES = [
    {"input": f"{TOPICS[n % 2]} {word(n)}", "expect": ["alpha", "beta"][n % 2]} for n in range(40)
]


def always_beta(request):
    return calls("beta")


async def test_a_dry_run_prices_in_dollars_from_the_baselines_own_cost(tmp_path):
    with scripted(always_beta) as endpoint:
        project = Project(tmp_path, CASES, client=endpoint.client(price=PRICE))
        assert (await project.start(dry_run=True)).price.usd > 0
        assert not endpoint.requests
        before = (await project.start()).spent
        price = (await project.try_("more words", dry_run=True)).price
        result = await project.try_("far more words than it had at the start, by a good margin")
    assert result.spent.usd - before.usd == pytest.approx(price.usd)
    assert (result.spent.requests, result.candidates[0].added_tokens) == (72 + 16, 10)


async def test_max_usd_refuses_a_round_beforehand_and_leaves_finish_its_share(tmp_path):
    with scripted(always_beta) as endpoint:
        project = Project(tmp_path, CASES, client=endpoint.client(price=PRICE))
        spent = (await project.start()).spent
        project.write(limits={"max_usd": spent.usd / 48 * (48 + 32 + 23)})
        with pytest.raises(BudgetError, match=r"max_usd.*set aside for finish"):
            await project.try_("more words")
    assert len(endpoint.requests) == 48


async def test_max_usd_stops_a_run_that_costs_more_than_was_foreseen(tmp_path):
    with scripted(always_beta) as endpoint:
        project = Project(
            tmp_path, CASES, client=endpoint.client(price=PRICE), optimize={"held_out": 0}
        )
        rate = (await project.start()).spent.usd / 80
        cap = rate * (80 + 85)  # the round is 80 trials: its own baseline, and the candidate
        project.write(
            limits={"max_usd": cap}, client=endpoint.client(price={"input": 300, "output": 300})
        )
        with pytest.raises(BudgetError, match="The run was stopped"):
            await project.try_("more words")
    assert rate * 130 < project.status().spent.usd <= cap


async def test_max_usd_is_refused_where_the_price_is_unknown(tmp_path):
    with scripted(always_beta) as endpoint:
        project = Project(tmp_path, CASES, client=endpoint.client(), limits={"max_usd": 1})
        with pytest.raises(InputError, match="price is not known"):
            await project.start()
    assert not endpoint.requests


async def test_a_paid_for_draft_is_not_bought_again(tmp_path):
    with scripted(lambda request: says(candidate("x", "fix=all"))) as endpoint:
        project = Project(tmp_path, proposer={"type": "llm"} | endpoint.model(price=PRICE))
        await project.start()
        assert (await propose(project.at, project.id, dry_run=True)).price.usd > 0
        draft = (await propose(project.at, project.id, draft_only=True)).draft
        result = await propose(project.at, project.id)
    assert (len(endpoint.requests), result.leader) == (1, draft[0]["id"])
    assert result.spent.usd > 0


@pytest.mark.parametrize(
    ("reads_text", "recommendation"), [(True, "apply"), (False, "inconclusive")]
)
async def test_a_gain_on_search_is_confirmed_or_withdrawn_on_a_model(
    tmp_path, reads_text, recommendation
):
    def model(request):
        told = reads_text and request.prompt.split()[0] in request.tools["alpha"]["description"]
        return calls("alpha" if told else "beta")

    project = Project(tmp_path, CASES, client="search")
    project.write(tools=[tool("alpha"), tool("beta", "The weather.")])
    await project.start()
    await try_candidates(project.at, project.id, [candidate("bills", "Finds an invoice.")])
    assert (await project.finish()).recommendation == "apply"
    with scripted(model) as endpoint:
        result = await project.finish(
            confirm_eval=project.other_eval(client=endpoint.client("messages"))
        )
    assert (result.recommendation, result.confirmations[0].measured_on.model) == (
        recommendation,
        "scripted",
    )

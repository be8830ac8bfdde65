"""One contract for every use of a model on every API: no fault changes a score or loses a run."""

import threading

import pytest

import toolhone
from tests.proposers.test_llm_proposer import Proposal, obliging
from tests.scripted import APIS, HANG, Answer, Raw, calls, error, in_turn, says, scripted
from tests.scripted_evals import TOOLS, case, run_trials
from toolhone.errors import InfrastructureError, PermanentError

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("api", APIS)]

KEY = "sk-contract-93be41d07c"
FAULTS = {
    "rate limit": error(429, f"Slow down, {KEY}."),
    "down or overloaded": error(500, f"Failed for {KEY}."),
    "timed out": HANG,
    "cut off": Answer("Let me", calls=(("search_wiki", {}),), ending="cut off"),
    "connection broke": Raw({"id": "half of this arrives"}, torn=True),
    "malformed": Raw(b"<html>Sign in</html>"),
    "refused": Answer(ending="refused"),
}
RUBRIC = [{"rubric": "Is polite."}]


async def as_client(api, script, **options):
    with scripted(script(lambda request: calls("find_ticket"))) as endpoint:
        (trial,) = await run_trials(endpoint.client(api, **options), [case(["find_ticket"])])
    return trial.passed


async def as_judge(api, script, **options):
    with scripted(script(lambda request: says({"score": 1}))) as endpoint:
        judges = [endpoint.model(api, **options)]
        with scripted(in_turn(says("Hello."))) as model:
            (trial,) = await run_trials(model.client(), [case([], judges=RUBRIC)], judges=judges)
    return trial.passed


async def as_proposer(api, script, **options):
    (candidate,) = await Proposal().propose(script(obliging), api=api, **options)
    return candidate["tools"] == {"find": {"description": "New find."}}


every_use = pytest.mark.parametrize("use", [as_client, as_judge, as_proposer])


@pytest.fixture(autouse=True)
def _key(monkeypatch):
    monkeypatch.setenv("CONTRACT_KEY", KEY)


def options_for(fault):
    """No retries in the SDK, so that each fault reaches toolhone."""
    return {"api_key_env": "CONTRACT_KEY", "retries": 0} | (
        {"timeout": 0.2} if fault is HANG else {}
    )


def first(fault):
    def wrap(sound):
        faults = [fault]
        return lambda request: faults.pop() if faults else sound(request)

    return wrap


@every_use
@pytest.mark.parametrize("fault", FAULTS)
async def test_a_passing_fault_changes_no_result(api, use, fault):
    assert await use(api, first(FAULTS[fault]), **options_for(FAULTS[fault]))


@pytest.mark.parametrize("fault", FAULTS)
async def test_a_lasting_fault_is_named_without_the_key(api, fault):
    options = options_for(FAULTS[fault]) | ({"timeout": 0.02} if FAULTS[fault] is HANG else {})
    with pytest.raises(InfrastructureError, match=fault) as caught:
        await as_proposer(api, lambda sound: in_turn(FAULTS[fault]), **options)
    assert KEY not in str(caught.value)


@every_use
async def test_a_bad_key_stops_the_work_after_one_request(api, use):
    seen = []

    def reject(request):
        seen.append(request.key)
        return error(401, f"Incorrect API key: {KEY[:12]}***", code="invalid_api_key")

    with pytest.raises(PermanentError, match=r"rejected the API key.*CONTRACT_KEY") as caught:
        await use(api, lambda sound: reject, api_key_env="CONTRACT_KEY")
    assert seen == [KEY]
    assert KEY[:12] not in str(caught.value)


async def test_an_outage_stops_a_run_within_a_few_trials(api):
    cases = [case([], f"Request {number}", id=str(number)) for number in range(100)]
    with (
        scripted(in_turn(error(503))) as endpoint,
        pytest.raises(InfrastructureError, match="down"),
    ):
        await run_trials(endpoint.client(api, retries=0), cases)
    assert len({request.prompt for request in endpoint.requests}) == 3


async def test_a_model_that_always_refuses_a_request_has_answered_it(api):
    assert await as_client(api, lambda sound: in_turn(FAULTS["refused"])) is False


def helpdesk(request):
    """Client, judge and proposer in one. It finds tickets only once the description says so."""
    if request.body["model"] == "judge":
        return says({"score": 0 if "#1." in request.prompt else 1})
    if request.body["model"] == "proposer":
        return says({"tools": {"find_ticket": {"description": "Find a ticket."}}})
    if request.results:
        return says(f"Done with {request.key}.")
    found = "ticket" in request.prompt and "ticket" in request.tools["find_ticket"]["description"]
    arguments = "" if "#2." in request.prompt else '{"query": "bro'
    return Answer(calls=(("find_ticket" if found else "search_wiki", arguments),))


def unreliable(sound):
    """Every other new request meets the next fault in turn, once."""
    faults = [fault for fault in FAULTS.values() if fault is not HANG]
    lock, seen = threading.Lock(), set()

    def script(request):
        with lock:
            new = (key := (request.body["model"], request.prompt, str(request.tools))) not in seen
            seen.add(key)
            strike = new and (len(seen) % 2 == 0 or request.body["model"] == "proposer")
            return faults[len(seen) // 2 % len(faults)] if strike else sound(request)

    return script


async def optimized(api, script, root):
    cases = [case(["find_ticket"], f"ticket #{n}.", id=f"t{n}", family=f"t{n}") for n in range(8)]
    cases += [case(["search_wiki"], f"wiki #{n}.", id=f"w{n}", judges=RUBRIC) for n in range(4)]
    with scripted(script) as endpoint:
        options = options_for(None)
        eval = {
            "servers": {"desk": {"tools": TOOLS}},
            "cases": cases,
            "client": endpoint.client(api, **options),
            "judges": [endpoint.model(api, model="judge", **options)],
            "proposer": {"type": "llm"} | endpoint.model(api, model="proposer", **options),
            "optimize": {"held_out": 0},
        }
        return await toolhone.run_tool_optimization(eval, root=root), len(endpoint.requests)


async def test_a_whole_optimization_ends_the_same_with_faults_and_leaves_no_key(api, tmp_path):
    clean, asked = await optimized(api, helpdesk, None)
    faulty, asked_more = await optimized(api, unreliable(helpdesk), tmp_path)
    assert asked_more >= asked + len(FAULTS)
    assert (faulty.recommendation, faulty.gain.estimate) == ("apply", pytest.approx(8 / 12))
    assert (faulty.gain, faulty.winner) == (clean.gain, clean.winner)
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"Done with" in stored
    assert KEY.encode() not in stored

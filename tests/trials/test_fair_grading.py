"""Lookups, other right answers and earlier turns."""

import json

import jsonschema
import pytest

from tests.kit import Project
from tests.scripted import APIS, calls, in_turn, says, scripted
from tests.scripted_evals import case, run_trials, tool
from toolhone import InfrastructureError, InputError
from toolhone.inputs.case_files import read_cases
from toolhone.inputs.cases import Case
from toolhone.inputs.catalog import Catalog, Listing
from toolhone.inputs.expectation import Lookups
from toolhone.loop.steps.evidence import evidence_page
from toolhone.loop.steps.rounds import try_candidates
from toolhone.trials.grading import grade
from toolhone.trials.stand_in import stand_in
from toolhone.trials.trial import Call

pytestmark = pytest.mark.anyio

READS = {"annotations": {"readOnlyHint": True}}
TOOLS = [tool("find") | READS, tool("wiki") | READS, tool("close"), tool("wipe")]
CATALOG = Catalog.of({"desk": Listing(TOOLS)})


@pytest.mark.parametrize(
    ("setting", "fields", "called", "passes", "lookups"),
    [
        ("none", {"expect": "close"}, "find close", False, set()),
        ("read-only", {"expect": "close"}, "find wiki close", True, {0, 1}),
        ("read-only", {"expect": "close"}, "find", False, set()),
        ("read-only", {"expect": "close"}, "close find", False, set()),
        ("read-only", {"expect": "close"}, "find wipe", False, {0}),
        ("read-only", {"expect": "wiki"}, "find wiki", False, set()),
        ("read-only", {"expect": []}, "find", False, set()),
        ("read-only", {"expect": "close", "forbid": "find"}, "find close", False, set()),
        ("read-only", {"expect": ["close", "wipe"]}, "close find wipe", True, {1}),
        (["find"], {"expect": "wiki"}, "find wiki", True, {0}),
        (["find"], {"expect": "close"}, "wiki close", False, set()),
        ("none", {"expect": "wiki", "allow": "find"}, "find wiki", True, {0}),
        ("none", {"expect": "wiki", "accept": [["find"], []]}, "find", True, set()),
        ("none", {"expect": "wiki", "accept": [["find"], []]}, "", True, set()),
        ("none", {"expect": "wiki", "accept": [["find"]]}, "find wiki", False, set()),
        ("read-only", {"expect": "wiki", "accept": "close"}, "find close", True, {0}),
    ],
)
def test_what_passes_and_which_calls_are_lookups(setting, fields, called, passes, lookups):
    made = [Call(name, {}) for name in called.split()]
    result = grade(Case(id="c", input="x", **fields), made, "", Lookups.of(setting, CATALOG))
    assert (not result.reason, result.lookups) == (passes, lookups)


@pytest.mark.parametrize("api", APIS)
async def test_after_a_lookup_the_model_gets_something_to_act_on_and_goes_on(api):
    with scripted(in_turn(calls("find", query="my vpn"), calls("close"))) as endpoint:
        [trial] = await run_trials(
            endpoint.client(api), [case(["close"])], TOOLS, lookups="read-only"
        )
    assert (trial.passed, trial.calls, trial.lookups[0].name) == (True, (("close", {}),), "find")
    assert json.loads(endpoint.requests[1].results[0])["results"][0]["id"]


async def test_a_wrong_reader_ends_the_trial_at_once():
    with scripted(in_turn(calls("find"), calls("wiki"))) as endpoint:
        [trial] = await run_trials(endpoint.client(), [case(["wiki"])], TOOLS, lookups="read-only")
    assert (trial.passed, len(endpoint.requests)) == (False, 1)


NODE = {"properties": {"next": {"anyOf": [{"$ref": "#/$defs/Node"}, {"type": "null"}]}}}


@pytest.mark.parametrize(
    "field",
    [
        {"type": "array", "items": {"type": "object", "additionalProperties": {"type": "string"}}},
        {"type": "array", "prefixItems": [{"const": 1}], "items": {"enum": ["a"]}, "minItems": 3},
        {"type": "string", "pattern": r"^HD-\d{4}$"},
        {"type": "string", "format": "date", "maxLength": 10},
        {"type": ["null", "string"], "minLength": 40},
        {"type": "integer", "exclusiveMinimum": 7, "multipleOf": 5},
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
        {"allOf": [{"type": "object", "required": ["a"]}, {"properties": {"a": {"const": 2}}}]},
        {"$ref": "#/$defs/Node"},
    ],
)
def test_a_stand_in_reply_fits_the_output_schema(field):
    node = NODE | {"type": "object", "required": ["next"]}
    schema = {"type": "object", "properties": {"result": field}, "required": ["result"]}
    schema |= {"additionalProperties": False, "$defs": {"Node": node}}
    [finder] = Catalog.of({"s": Listing([tool("find") | {"outputSchema": schema}])}).tools
    for is_lookup in (True, False):
        reply = stand_in(finder, {"query": "vpn"}, is_lookup)["structuredContent"]
        jsonschema.validate(reply, schema, format_checker=jsonschema.FormatChecker())
        assert reply["result"]


ASKED = {"role": "user", "content": "Find my ticket"}
SHORT = [ASKED, {"role": "assistant", "calls": [{"name": "find", "result": "HD-7"}]}]
OPENAI = [
    ASKED,
    {
        "role": "assistant",
        "tool_calls": [{"id": "a", "function": {"name": "find", "arguments": ""}}],
    },
    {"role": "tool", "tool_call_id": "a", "content": "HD-7"},
]
ANTHROPIC = [
    ASKED,
    {
        "role": "assistant",
        "content": [{"type": "tool_use", "id": "a", "name": "find", "input": {}}],
    },
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "HD-7"}]},
]


@pytest.mark.parametrize(
    ("api", "history"), list(zip(APIS, (SHORT, OPENAI, ANTHROPIC), strict=True))
)
async def test_earlier_turns_reach_the_model_under_the_arms_names(api, history):
    arms = {"renamed": {"find": {"name": "seek"}}}
    with scripted(in_turn(says("Done"))) as endpoint:
        await run_trials(endpoint.client(api), [case([], "Close it", history=history)], TOOLS, arms)
    [request] = endpoint.requests
    [call] = request.parts("function", "function_call", "tool_use")
    assert (request.prompt, request.results) == ("Find my ticket", ["HD-7"])
    assert (call.get("function", call)["name"], request.messages[-1]["content"]) == (
        "seek",
        "Close it",
    )


def with_memory(input, tools, history=()):
    return [{"name": "close"}] if history[1]["calls"][0]["result"] == "HD-7" else []


def looks_first(input, tools):
    return [{"name": "find"}, {"name": "close"}]


async def test_a_client_that_cannot_take_earlier_turns_says_so(tmp_path):
    cases = [case(["close"], history=SHORT)]
    [trial] = await run_trials(
        {"type": "python", "target": f"{__name__}:with_memory"}, cases, TOOLS
    )
    assert trial.passed
    with pytest.raises(InfrastructureError, match="cannot take earlier turns"):
        await run_trials({"type": "python", "target": f"{__name__}:looks_first"}, cases, TOOLS)
    project = Project(tmp_path, cases, client="search")
    project.write(tools=TOOLS)
    with pytest.raises(InputError, match="cannot take earlier turns"):
        await project.start()


async def test_evidence_shows_lookups_apart_from_misses_and_changing_them_is_drift(tmp_path):
    cases = [case(["close"], "Close mine"), case(["wipe"], "Erase all of it", id="d")]
    client = {"type": "python", "target": f"{__name__}:looks_first"}
    project = Project(tmp_path, cases, client=client, lookups="read-only")
    project.write(tools=TOOLS)
    assert (await project.start()).lookups == 2
    page = evidence_page(project.at.store, project.id)
    assert page["confusions"] == [{"expected": "wipe", "called": "close", "cases": 1}]
    assert page["passes"][0]["lookups"] == ["find"]
    project.write(lookups="none")
    with pytest.raises(InputError, match="lookups"):
        sent = [{"id": "new", "tools": {"close": {"description": "New."}}}]
        await try_candidates(project.at, project.id, sent)


def test_a_spreadsheet_takes_accept_allow_and_history(tmp_path):
    history = json.dumps(SHORT).replace('"', '""')
    rows = [
        "Input;Expect;Accept;Allow;History",
        f'Close it;close;"wipe + wiki | none";find;"{history}"',
    ]
    (tmp_path / "cases.csv").write_text("\n".join(rows))
    [read], warnings = read_cases(["cases.csv"], tmp_path, CATALOG)
    assert (read.accept, read.allow, warnings) == ([["wipe", "wiki"], []], ["find"], [])
    assert read.history[1].calls[0].result == "HD-7"


@pytest.mark.parametrize(("top_k", "passed"), [(1, False), (2, True)])
async def test_a_search_passes_if_the_tool_is_among_its_hits(top_k, passed):
    tools = [tool("first", "printer printer jam"), tool("second", "printer"), tool("third")]
    client = {"type": "search", "top_k": top_k}
    [trial] = await run_trials(client, [case(["second"], "printer jam")], tools)
    assert (trial.passed, trial.calls[0].name) == (passed, "second" if passed else "first")

import json

import pytest

from tests import kit
from tests.kit import TOOLS, Project, case
from toolhone import InfrastructureError, InputError, run_tool_optimization
from toolhone.loop.steps.evidence import evidence_page
from toolhone.secrets import protect

pytestmark = pytest.mark.anyio

KEY = "sk-" + "0123456789" * 16


def using(function):
    return {"type": "python", "target": f"{__name__}:{function.__name__}"}


def reshapes(input, tools):
    return [{"name": own.pop("name"), "arguments": own.pop("inputSchema")} for own in tools[:1]]


def garbles(input, tools):
    return [{"name": "beta", "arguments": '{"q": "\\ud83d", "n": NaN}'}, {"name": "\ud83d"}]


def leaks(input, tools):
    return {"error": f"bad key {KEY}"}


async def test_a_function_may_change_the_tools_that_it_is_given(tmp_path):
    assert (await Project(tmp_path, 8, client=using(reshapes)).start()).baseline == 0.5


async def test_what_json_cannot_carry_never_reaches_the_evidence(tmp_path):
    project = Project(tmp_path, 2, client=using(garbles))
    await project.start()
    page = evidence_page(project.at.store, project.id)
    assert page["failures"][0]["failures"][0]["calls"][0] == {"name": "beta", "arguments": None}
    assert json.dumps(page, allow_nan=False, ensure_ascii=False).encode()


async def test_a_secret_is_masked_before_a_message_is_cut(tmp_path):
    protect(KEY)
    project = Project(tmp_path, 2, client=using(leaks))
    with pytest.raises(InfrastructureError, match="Return a list") as error:
        await project.start()
    assert "0123456789" not in f"{error.value}{project.files()}"


EVAL = {
    "servers": {"s": {"tools": TOOLS}},
    "cases": [case(n) for n in range(60)],
    "client": {"type": "python", "target": "tests.kit:pick"},
}


async def test_a_later_refusal_does_not_cost_the_rounds_that_were_paid_for():
    result = await run_tool_optimization(EVAL, lambda _: [kit.candidate("same", "fix=all")])
    assert result.recommendation == "apply"
    assert "this id is taken" in result.warnings[-1]


@pytest.mark.parametrize(
    "eval", [None, EVAL | {1: 2}, EVAL | {"client": {"type": "python", "target": "absent:f"}}]
)
async def test_bad_input_from_python_is_an_input_error(eval):
    with pytest.raises(InputError):
        await run_tool_optimization(eval)

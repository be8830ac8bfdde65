"""A whole optimization on a real model that is trained to call tools."""

import pytest

import toolhone
from tests.real.granite_setup import SYSTEM, granite_server
from tests.scripted_evals import case, tool

pytestmark = [pytest.mark.real, pytest.mark.anyio]

TOOLS = [tool("op_a", "Reset a password."), tool("op_b", "Internal.")]
BETTER = {"id": "plain", "tools": {"op_b": {"description": "Check whether a service is down."}}}


async def test_an_optimization_reaches_a_verdict(tmp_path):
    cases = [
        case(["op_a"], "Reset my password.", id="password", tags=["regression"]),
        case(["op_b"], "Is the VPN down?", id="seen"),
        case(["op_b"], "Check whether email is down.", id="unseen", tags=["held-out"]),
    ]
    rounds = iter([[BETTER], []])
    with granite_server(tmp_path) as url:
        client = {"type": "openai", "model": "granite", "base_url": f"{url}/v1"}
        client |= {"temperature": 0, "system": SYSTEM}
        eval = {"servers": {"desk": {"tools": TOOLS}}, "cases": cases, "client": client}
        result = await toolhone.run_tool_optimization(
            eval | {"concurrency": 1}, lambda _: next(rounds)
        )

    assert (result.state, result.measured_on.model) == ("finished", "granite")
    assert result.baseline > 0
    assert [candidate.id for candidate in result.candidates] == ["plain"]
    assert result.recommendation not in (None, "apply"), "one held-out case proves nothing"

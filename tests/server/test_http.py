import httpx2
import pytest

from tests.kit import Project, cli, serving_http
from toolhone import InfrastructureError

TOKEN = "a-token-of-enough-length"
HELLO = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "t", "version": "1"},
    },
}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with serving_http(tmp_path_factory.mktemp("root"), TOKEN) as url:
        yield url


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({}, 200),
        ({"Origin": "http://localhost:6274"}, 200),
        ({"Authorization": ""}, 401),
        ({"Authorization": f"Bearer {TOKEN}x"}, 401),
        ({"Authorization": f"Basic {TOKEN}"}, 401),
        ({"Host": "elsewhere.invalid"}, 421),
        ({"Origin": "http://elsewhere.invalid"}, 403),
    ],
)
def test_the_token_the_host_and_the_origin_are_checked(url, headers, code):
    usual = {"Authorization": f"Bearer {TOKEN}", "Accept": "application/json, text/event-stream"}
    assert httpx2.post(url, json=HELLO, headers=usual | headers, timeout=60).status_code == code


def test_serving_beyond_loopback_without_a_token_is_refused_before_it_listens(tmp_path):
    result = cli("serve", "--http", "--allow-host", "tools.invalid", "--root", tmp_path)
    assert (result.exit_code, "TOOLHONE_TOKEN" in result.stderr) == (2, True)


@pytest.mark.anyio
async def test_an_eval_reads_a_server_over_http_with_a_header_from_the_environment(
    url, tmp_path, monkeypatch
):
    servers = {"remote": {"url": url, "headers": {"Authorization": "Bearer ${REMOTE_TOKEN}"}}}
    project = Project(
        tmp_path,
        [{"input": "cancel", "expect": "optimize_cancel"}],
        servers=servers,
        client="search",
    )
    monkeypatch.setenv("REMOTE_TOKEN", "the-wrong-token")
    with pytest.raises(InfrastructureError, match=r"server remote .* HTTP 401"):
        await project.start()
    monkeypatch.setenv("REMOTE_TOKEN", TOKEN)
    assert (await project.start()).baseline == 1
    assert TOKEN not in str(project.files())

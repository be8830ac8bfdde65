"""Many clients on one HTTP server, each with an optimization of its own, while status is timed."""

import argparse
import secrets
import statistics
import tempfile
import time
from contextlib import asynccontextmanager

import anyio
import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.kit import candidate, serving_http, tool, word

TOOLS = [tool("alpha"), tool("beta", "The weather.")]
CLIENT_TIMEOUT = 60
TOKEN = secrets.token_urlsafe()


def cases(client: int) -> list[dict]:
    """Forty cases that no other client has, since what one finishes with is seen for all."""
    return [
        {
            "input": f"{['invoice', 'weather'][n % 2]} {word(40 * client + n)}",
            "expect": TOOLS[n % 2]["name"],
            "family": f"{client}-{n}",
        }
        for n in range(40)
    ]


@asynccontextmanager
async def connected(url: str):
    """Yield an MCP client that is connected to `url` with the bearer token."""
    headers = {"Authorization": f"Bearer {TOKEN}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=CLIENT_TIMEOUT) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        yield client


async def call(client: Client, name: str, arguments: dict) -> dict:
    """Call a tool, and keep asking while it is running, until it has a result."""
    with anyio.fail_after(CLIENT_TIMEOUT):
        answer = await client.call_tool(name, arguments)
    assert not answer.is_error, answer.content
    result = answer.structured_content
    if result.get("state") == "running":
        return await call(client, result["next"]["tool"], result["next"]["arguments"])
    return result


async def crowd(url: str, clients: int) -> None:
    """Run this many optimizations at once, and print how long status calls took meanwhile."""
    verdicts, waits = {}, []

    async def optimize(number: int) -> None:
        servers = {"s": {"tools": TOOLS}}
        eval = {"name": f"client{number}", "servers": servers, "cases": cases(number)}
        async with connected(url) as client:
            id = {"id": (await call(client, "optimize_start", {"eval": eval}))["id"]}
            await call(client, "optimize_evidence", id)
            # Looks at one text share one level, so each client has a text of its own.
            text = candidate("c", f"An invoice, version {number}.")
            await call(client, "optimize_try", id | {"candidates": [text]})
            verdicts[id["id"]] = (await call(client, "optimize_finish", id))["recommendation"]

    begun = time.perf_counter()
    async with connected(url) as watcher, anyio.create_task_group() as group:
        for number in range(clients):
            group.start_soon(optimize, number)
        while len(verdicts) < clients:
            asked = time.perf_counter()
            await call(watcher, "optimize_status", {})
            waits.append(time.perf_counter() - asked)
            await anyio.sleep(0.5)
    assert list(verdicts.values()) == ["apply"] * clients, verdicts
    print(
        f"{clients} clients finished in {time.perf_counter() - begun:.0f} s with no error. "
        f"optimize_status: median {statistics.median(waits):.2f} s, longest {max(waits):.2f} s, "
        f"over {len(waits)} calls."
    )


def main() -> None:
    """Start a server and put the crowd on it."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=50)
    clients = parser.parse_args().clients
    with tempfile.TemporaryDirectory() as root, serving_http(root, TOKEN) as url:
        anyio.run(crowd, url, clients)


if __name__ == "__main__":
    main()

"""One loopback listener, with an MCP endpoint of its own for each trial."""

import secrets
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import anyio
import uvicorn
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from starlette.responses import PlainTextResponse
from starlette.types import Message, Receive, Scope, Send

from toolhone.errors import root_cause

HOST = "127.0.0.1"

_LOOPBACK_ONLY = TransportSecuritySettings(
    allowed_hosts=[f"{HOST}:*", "localhost:*"],
    allowed_origins=[f"http://{HOST}:*", "http://localhost:*"],
)
_GONE = PlainTextResponse("No trial is running at this address.", status_code=404)


class _Endpoint:
    def __init__(self, server: Server[Any]) -> None:
        self.manager = StreamableHTTPSessionManager(
            server, json_response=True, stateless=True, security_settings=_LOOPBACK_ONLY
        )
        self._requests: set[anyio.CancelScope] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answered = False

        async def answer(message: Message) -> None:
            nonlocal answered
            answered = True
            await send(message)

        with anyio.CancelScope() as request:
            self._requests.add(request)
            try:
                await self.manager.handle_request(scope, receive, answer)
            finally:
                self._requests.discard(request)
        if not answered:
            await _GONE(scope, receive, send)

    def close(self) -> None:
        """Cancel open requests. They run in the listener's tasks, and would outlive their trial."""
        for request in self._requests:
            request.cancel()


class Proxy:
    """An ASGI app that passes each request to the MCP server of its trial."""

    def __init__(self, port: int) -> None:
        self._port = port
        self._endpoints: dict[str, _Endpoint] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._endpoints.get(scope["path"].rstrip("/"), _GONE)(scope, receive, send)

    @asynccontextmanager
    async def serving(self, server: Server[Any]) -> AsyncIterator[str]:
        """Serve `server` until the block ends, and yield its URL."""
        path, endpoint = f"/{secrets.token_hex(16)}/mcp", _Endpoint(server)
        with _ungrouped():
            async with endpoint.manager.run():
                self._endpoints[path] = endpoint
                try:
                    yield f"http://{HOST}:{self._port}{path}"
                finally:
                    self._endpoints.pop(path).close()


class _Listener(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.done = anyio.Event()

    async def main_loop(self) -> None:
        await self.done.wait()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Install no handlers: signals belong to the program that runs the trials."""
        yield


@asynccontextmanager
async def open_proxy() -> AsyncIterator[Proxy]:
    """Listen on a free loopback port until the block ends."""
    with socket.create_server((HOST, 0)) as listening, _ungrouped():
        proxy = Proxy(listening.getsockname()[1])
        config = uvicorn.Config(
            proxy,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            timeout_graceful_shutdown=1,
        )
        listener = _Listener(config)

        async def serve() -> None:
            # Shielded, since only its own shutdown closes the connections that it has accepted.
            with anyio.CancelScope(shield=True):
                await listener.serve([listening])

        async with anyio.create_task_group() as group:
            group.start_soon(serve)
            try:
                yield proxy
            finally:
                listener.done.set()


@contextmanager
def _ungrouped() -> Iterator[None]:
    """Raise an exception group's root cause in its place.

    Callers tell failures apart by type, which a task group would hide.
    """
    try:
        yield
    except BaseExceptionGroup as errors:
        raise root_cause(errors) from None

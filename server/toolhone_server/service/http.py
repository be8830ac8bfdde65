"""The MCP server over streamable HTTP, with a bearer token and Host and Origin checks."""

import hmac
import socket
import sys
from collections.abc import Sequence
from typing import Any

import uvicorn
from mcp.server import Server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from toolhone import limits
from toolhone.errors import InputError

TOKEN_VARIABLE = "TOOLHONE_TOKEN"

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_SHORTEST_TOKEN = 16


def http_app(server: Server[Any], host: str, names: Sequence[str], token: str | None) -> ASGIApp:
    """Wrap the server as an ASGI app that checks Host, Origin and any bearer token.

    `names` are the further host names by which clients reach it.
    """
    if token is None and (host not in _LOOPBACK or names):
        raise InputError(f"Serving beyond this machine needs a bearer token. Set {TOKEN_VARIABLE}.")
    if token is not None and len(token) < _SHORTEST_TOKEN:
        raise InputError(f"{TOKEN_VARIABLE} must have at least {_SHORTEST_TOKEN} characters.")
    host_names = [
        _bracketed(name) for name in (*_LOOPBACK, host, *names) if name not in ("0.0.0.0", "::")
    ]
    hosts = [name + port for name in host_names for port in ("", ":*")]
    origins = [f"{scheme}://{name}" for name in hosts for scheme in ("http", "https")]
    app = server.streamable_http_app(
        host=host,
        max_request_body_size=limits.REQUEST_BYTES,
        transport_security=TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins),
    )
    return app if token is None else _behind_token(app, token)


def serve_http(app: ASGIApp, host: str, port: int) -> None:
    """Listen, print the URL to stderr, and serve until stopped."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    url = f"http://{_bracketed(host)}:{listener.getsockname()[1]}/mcp"
    print(f"toolhone serves {url}", file=sys.stderr, flush=True)
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2)
    uvicorn.Server(config).run([listener])


def _behind_token(app: ASGIApp, token: str) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(
                given.encode(), token.encode()
            ):
                challenge = {"WWW-Authenticate": "Bearer"}
                refusal = PlainTextResponse("A valid bearer token is needed.", 401, challenge)
                return await refusal(scope, receive, send)
        return await app(scope, receive, send)

    return guarded


def _bracketed(host: str) -> str:
    return f"[{host}]" if host.count(":") > 1 and not host.startswith("[") else host

"""Posts JSON through a provider's SDK, which sees to headers, Retry-After and backing off."""

import json
import math
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cache
from importlib import import_module
from urllib.parse import urlsplit

import anyio
import httpx2

from toolhone.errors import InfrastructureError, InputError, NoReply, Outage, Unreachable
from toolhone.inputs.spec import Endpoint
from toolhone.providers.faults import status_fault
from toolhone.providers.wire import Provider
from toolhone.secrets import protect, read_variable, redact
from toolhone.values import Json

_KEY_VARIABLES = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}
_NO_KEY = "none"
"""Given no key at all, an SDK would look for the user's own and send that."""
_CONNECT_SECONDS = 10
_LONGEST_RETRY_WAIT = 120

# Reading the certificates takes tens of milliseconds, which each batch of embeddings would pay.
_tls_context = cache(httpx2.create_ssl_context)


class Transport:
    """A connection to one endpoint."""

    def __init__(self, provider: Provider, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._variable = endpoint.api_key_env or (
            None if endpoint.base_url else _KEY_VARIABLES[provider]
        )
        key = _key(self._variable) if self._variable else _NO_KEY
        host = _host(endpoint.base_url) if endpoint.base_url else provider
        self.who = redact(f"model {endpoint.model} at {host}")
        """How messages refer to it."""
        # The two SDKs come from one generator, and have the same names for all that is used here.
        self._sdk = import_module(provider)
        client = self._sdk.AsyncOpenAI if provider == "openai" else self._sdk.AsyncAnthropic
        # The caller bounds concurrency. The SDK's own pool keeps only 100 connections alive.
        unlimited = httpx2.Limits(max_connections=None, max_keepalive_connections=None)
        self._client = client(
            api_key=key,
            base_url=endpoint.base_url or None,
            timeout=httpx2.Timeout(
                endpoint.timeout, connect=min(endpoint.timeout, _CONNECT_SECONDS)
            ),
            max_retries=endpoint.retries,
            http_client=self._sdk.DefaultAsyncHttpxClient(limits=unlimited, verify=_tls_context()),
        )

    async def post(self, path: str, body: Json, tools: Sequence[str] = ()) -> object:
        """The decoded reply. The typed methods would walk every schema on each request."""
        timeout, retries = self._endpoint.timeout, self._endpoint.retries
        try:
            # The SDK's timeout is for each read, so a reply that trickles would never meet it.
            with anyio.fail_after(timeout + retries * (timeout + _LONGEST_RETRY_WAIT)):
                response = await self._client.post(
                    path, content=json.dumps(body).encode(), cast_to=httpx2.Response
                )
        except (self._sdk.APITimeoutError, TimeoutError):
            raise NoReply(
                f'{self.who} timed out after {timeout:g} s. If it is slow, raise its "timeout".'
            ) from None
        except self._sdk.APIConnectionError as error:
            never_sent = isinstance(error.__cause__, httpx2.ConnectError)
            raise (Unreachable if never_sent else NoReply)(
                f"{self.who} could not be reached, or the connection broke "
                f'({type(error.__cause__ or error).__name__}). Check "base_url" and the network.'
            ) from None
        except self._sdk.APIStatusError as error:
            fault = status_fault(self.who, error.status_code, error.body, self._variable, tools)
            if isinstance(fault, Outage):
                fault.retry_after = _retry_after(error.response.headers)
            raise fault from None
        try:
            return json.loads(response.content)
        except (ValueError, RecursionError):
            raise self.malformed() from None

    def malformed(self, says: str = "") -> InfrastructureError:
        """The error for a reply that is not of this API."""
        return NoReply(
            f'{self.who} sent a malformed reply. Check that "base_url" serves this API.{says}'
        )

    async def close(self) -> None:
        """Close its connections."""
        with anyio.CancelScope(shield=True):
            await self._client.close()


@asynccontextmanager
async def open_transport(provider: Provider, endpoint: Endpoint) -> AsyncIterator[Transport]:
    """Connect to an endpoint for the length of a block."""
    transport = Transport(provider, endpoint)
    try:
        yield transport
    finally:
        await transport.close()


def _retry_after(headers: httpx2.Headers) -> float | None:
    """The seconds that a provider asks for. Both give a number, never a date."""
    with suppress(KeyError, ValueError):
        seconds = float(headers["retry-after"])
        return seconds if math.isfinite(seconds) and seconds > 0 else None
    return None


def _key(variable: str) -> str:
    if not variable.isidentifier():
        protect(variable)
        raise InputError(
            '"api_key_env" takes the name of a variable, such as OPENAI_API_KEY, and not the key.'
        )
    key = read_variable(variable).strip()
    protect(key, f"${{{variable}}}")
    if not (key and key.isascii() and key.isprintable()):
        raise InputError(f"{variable} is empty, or holds characters that no API key has.")
    return key


def _host(base_url: str) -> str:
    """Without the rest of the URL, which may hold a secret."""
    try:
        parts = urlsplit(base_url)
        if parts.scheme in ("http", "https") and httpx2.URL(base_url).host and parts.port != 0:
            return parts.netloc.rpartition("@")[2]
    except (ValueError, httpx2.InvalidURL):
        pass
    raise InputError('"base_url" is not a URL. Write it as in http://127.0.0.1:8080/v1.')

"""The completion layer, which the model client, judges, proposer and case writer all use."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio
from pydantic import ValidationError
from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception_type,
    stop_after_attempt,
    wait_exponential,
)

from toolhone.errors import CutOff, Filtered, InfrastructureError, ModelRefusal, NoReply, Outage
from toolhone.inputs.spec import ModelOptions
from toolhone.providers.chat import Chat
from toolhone.providers.faults import provider_message
from toolhone.providers.messages import Messages
from toolhone.providers.prices import Tokens, usage_of
from toolhone.providers.responses import Responses
from toolhone.providers.transport import Transport, open_transport
from toolhone.providers.wire import Api, Prompt, Provider, Reply
from toolhone.trials.trial import Usage
from toolhone.values import tokens

_GUESSED_REPLY_TOKENS = 100
_LONGEST_PAUSE = 120
_backoff = wait_exponential(multiplier=0.5, max=8)


class Completer:
    """Sends prompts to one model."""

    def __init__(self, provider: Provider, options: ModelOptions, transport: Transport) -> None:
        self._provider = provider
        self._options = options
        self._transport = transport
        self.who = transport.who
        self.api = _api(provider, options)

    async def complete(self, prompt: Prompt, spend: Callable[[Usage], None]) -> Reply:
        """Get a whole reply, trying again as often as `retries` says.

        `spend` hears of every request that is sent, whatever becomes of it.
        """
        if not self._options.retries:
            return await self._request(prompt, spend)
        retrying = AsyncRetrying(
            retry=retry_if_exception_type((Outage, NoReply)),
            stop=stop_after_attempt(self._options.retries + 1),
            wait=_pause,
            sleep=anyio.sleep,
            reraise=True,
        )
        reply: Reply = await retrying(self._request, prompt, spend)
        return reply

    async def _request(self, prompt: Prompt, spend: Callable[[Usage], None]) -> Reply:
        options = self._options
        body = {"model": options.model} | self.api.body(options, prompt)
        if options.temperature is not None:
            body["temperature"] = options.temperature
        names = [function.name for function in prompt.functions]
        try:
            data = await self._transport.post(self.api.path, body, names)
            reply = self._parsed(data)
        except NoReply:
            spend(usage_of(self._provider, options, Tokens(tokens(body), _GUESSED_REPLY_TOKENS)))
            raise
        except InfrastructureError:
            spend(Usage(requests=1))
            raise
        # An endpoint that counts nothing must not slip under a cap on money.
        counted = reply.tokens or Tokens(tokens(body), tokens(reply.messages))
        spend(usage_of(self._provider, options, counted))
        if reply.ending == "filtered":
            raise Filtered(f"{self.who} refused the request: a content filter stopped it.")
        if reply.ending == "refused":
            raise ModelRefusal(f"{self.who} refused the request.")
        if reply.ending == "cut off":
            raise CutOff(
                f"{self.who} had its reply cut off. If that recurs, raise its "
                f'"max_tokens" from {options.max_tokens:,}.'
            )
        if reply.ending == "failed":
            raise InfrastructureError(f"{self.who} failed while replying.{provider_message(data)}")
        return reply

    def _parsed(self, data: object) -> Reply:
        try:
            return self.api.reply(self._options, data)
        except ValidationError:
            raise self._transport.malformed(provider_message(data)) from None


@asynccontextmanager
async def open_completer(provider: Provider, options: ModelOptions) -> AsyncIterator[Completer]:
    """Connect to a model for the length of a block."""
    # The SDK's retries would send requests that nobody counts.
    async with open_transport(provider, options.model_copy(update={"retries": 0})) as transport:
        yield Completer(provider, options, transport)


def _pause(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    asked = error.retry_after if isinstance(error, Outage) else None
    return min(asked, _LONGEST_PAUSE) if asked else _backoff(state)


def _api(provider: Provider, options: ModelOptions) -> Api:
    if provider == "anthropic":
        return Messages()
    return Responses() if options.api == "responses" else Chat()

"""The completion layer, which the model client, judges, proposer and case writer all use."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from pydantic import ValidationError

from toolhone.errors import InfrastructureError, ModelRefusal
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


class Completer:
    def __init__(self, provider: Provider, options: ModelOptions, transport: Transport) -> None:
        self._provider = provider
        self._options = options
        self._transport = transport
        self.who = transport.who
        self.api = _api(provider, options)

    async def complete(self, prompt: Prompt, spend: Callable[[Usage], None]) -> Reply:
        """A whole reply. `spend` also hears of one that was refused or cut off, as it is billed."""
        options = self._options
        body = {"model": options.model} | self.api.body(options, prompt)
        if options.temperature is not None:
            body["temperature"] = options.temperature
        data = await self._transport.post(self.api.path, body, [f.name for f in prompt.functions])
        try:
            reply = self.api.reply(options, data)
        except ValidationError:
            raise self._transport.malformed(provider_message(data)) from None
        # An endpoint that counts nothing must not slip under a cap on money.
        counted = reply.tokens or Tokens(tokens(body), tokens(reply.messages))
        spend(usage_of(self._provider, options, counted))
        if reply.ending == "refused":
            raise ModelRefusal(f"{self.who} refused the request.")
        if reply.ending == "cut off":
            raise InfrastructureError(
                f"{self.who} had its reply cut off. If that recurs, raise its "
                f'"max_tokens" from {options.max_tokens:,}.'
            )
        if reply.ending == "failed":
            raise InfrastructureError(f"{self.who} failed while replying.{provider_message(data)}")
        return reply


@asynccontextmanager
async def open_completer(provider: Provider, options: ModelOptions) -> AsyncIterator[Completer]:
    async with open_transport(provider, options) as transport:
        yield Completer(provider, options, transport)


def _api(provider: Provider, options: ModelOptions) -> Api:
    if provider == "anthropic":
        return Messages()
    return Responses() if options.api == "responses" else Chat()

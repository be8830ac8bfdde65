"""The `search` client: a search over the tools stands for the call. No model is involved."""

from toolhone.trials.exchange import Exchange


async def call_a_hit(exchange: Exchange) -> None:
    """The search step has ranked the tools on offer. It passes if the right ones are among them."""
    for tool in exchange.right_tools_on_offer() or exchange.tools[:1]:
        exchange.record(tool.served["name"], {})

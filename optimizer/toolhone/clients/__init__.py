"""Whatever picks tools. Each client fits `toolhone.trials.exchange.Client`."""

from contextlib import AbstractAsyncContextManager, nullcontext
from pathlib import Path

from toolhone.inputs import spec
from toolhone.trials.exchange import Client, Exchange


def open_client(options: spec.Client, folder: Path) -> AbstractAsyncContextManager[Client]:
    """Each is imported only when used, since the SDKs take seconds to load."""
    if isinstance(options, spec.SearchClient):
        return nullcontext(_call_top_hit)
    if isinstance(options, spec.PythonClient):
        from toolhone.clients.python import open_python_client

        return open_python_client(options, folder)
    if isinstance(options, spec.ModelClient):
        from toolhone.clients.model import open_model_client

        return open_model_client(options)
    from toolhone.clients.agents import open_agent_client

    return open_agent_client(options, folder)


async def _call_top_hit(exchange: Exchange) -> None:
    """The search step has already ranked the tools on offer."""
    for tool in exchange.tools[:1]:
        exchange.record(tool.served["name"], {})

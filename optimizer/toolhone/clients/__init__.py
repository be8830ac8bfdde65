"""Whatever picks tools. Each client fits `toolhone.trials.exchange.Client`."""

from contextlib import AbstractAsyncContextManager, nullcontext
from pathlib import Path

from toolhone.clients.search import call_a_hit
from toolhone.inputs import spec
from toolhone.trials.exchange import Client


def open_client(options: spec.Client, folder: Path) -> AbstractAsyncContextManager[Client]:
    """Open a client. Each is imported only when used, since the SDKs take seconds to load."""
    if isinstance(options, spec.SearchClient):
        return nullcontext(call_a_hit)
    if isinstance(options, spec.PythonClient):
        from toolhone.clients.python import open_python_client

        return open_python_client(options, folder)
    if isinstance(options, spec.ModelClient):
        from toolhone.clients.model import open_model_client

        return open_model_client(options)
    assert not isinstance(options, spec.SheetsClient), "sheets are not put one trial at a time"
    from toolhone.clients.agents import open_agent_client

    return open_agent_client(options, folder)

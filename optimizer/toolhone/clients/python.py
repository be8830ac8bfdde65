"""The `python` client: a user's function picks the tools."""

import hashlib
import importlib
import inspect
import json
import marshal
import pkgutil
import sys
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager, suppress
from functools import lru_cache, partial
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

import anyio
import anyio.to_thread

from toolhone.errors import InfrastructureError, InputError, NoReply, PermanentError
from toolhone.inputs.catalog import Catalog
from toolhone.inputs.spec import PythonClient
from toolhone.trials.exchange import Client, Exchange
from toolhone.values import Json, shown

_from_folders: set[str] = set()
"""Modules that were found beside an eval. Another eval may have its own of the same name."""


@asynccontextmanager
async def open_python_client(options: PythonClient, folder: Path) -> AsyncIterator[Client]:
    """Import the user's function, and yield a client that calls it for each trial."""
    function = _imported(options.target, folder)
    facts = _code_facts(function)
    parameters = inspect.signature(function).parameters
    threads = anyio.CapacityLimiter(10_000)  # the runner bounds concurrency

    @lru_cache(maxsize=8)
    def packed(catalog: Catalog) -> dict[str, bytes]:
        return {
            tool.key: marshal.dumps(json.loads(json.dumps(tool.served))) for tool in catalog.tools
        }

    async def client(exchange: Exchange) -> None:
        # Each call gets its own copy, since functions often reshape the tools in place.
        packed_tools = packed(exchange.catalog)
        ask = partial(
            function, exchange.input, [marshal.loads(packed_tools[t.key]) for t in exchange.tools]
        )
        ask = partial(ask, **_extras(options.target, parameters, exchange))
        exchange.facts |= facts
        try:
            with anyio.fail_after(options.timeout):
                if inspect.iscoroutinefunction(function):
                    picked = ask()
                else:
                    picked = await anyio.to_thread.run_sync(
                        ask, abandon_on_cancel=True, limiter=threads
                    )
                if inspect.isawaitable(picked):
                    picked = await picked
        except (Exception, SystemExit) as error:
            reason = f"{type(error).__name__}: {error}".removesuffix(": ")
            kind = NoReply if isinstance(error, TimeoutError) else InfrastructureError
            raise kind(f"{options.target} raised {reason}") from None
        for call in _calls(options.target, picked):
            await exchange.call(call["name"], _arguments(call.get("arguments")))

    yield client


def _extras(target: str, parameters: Collection[str], exchange: Exchange) -> Json:
    """What only some trials have. A function gets each by name, and must take it."""
    extras: Json = {}
    if exchange.history:
        extras["history"] = [turn.model_dump() for turn in exchange.history]
    if exchange.with_instructions:
        extras["instructions"] = exchange.catalog.system_text(None, with_instructions=True) or ""
    for name in extras.keys() - set(parameters):
        what = "earlier turns" if name == "history" else "servers' instructions"
        raise PermanentError(f'{target} cannot take {what}. Give it a parameter called "{name}".')
    return extras


def _imported(target: str, folder: Path) -> Callable[..., Any]:
    top = target.partition(":")[0].partition(".")[0]
    importlib.invalidate_caches()
    beside = PathFinder.find_spec(top, [str(folder)])
    loaded = getattr(sys.modules.get(top), "__file__", None)
    if beside and top in _from_folders and loaded != beside.origin:
        for name in [name for name in sys.modules if name.partition(".")[0] == top]:
            del sys.modules[name]
    if beside and top not in sys.modules:
        _from_folders.add(top)
        with suppress(ValueError):
            sys.path.remove(str(folder))
        sys.path.insert(0, str(folder))
    try:
        function: Callable[..., Any] = pkgutil.resolve_name(target)
    except (Exception, SystemExit) as error:
        raise InputError(
            f"client.target: cannot load {target} ({type(error).__name__}: {error}). "
            "Write module:function, with the module beside the eval or installed."
        ) from None
    if not callable(function):
        raise InputError(f"client.target: {target} is not a function.")
    return function


def _code_facts(function: Callable[..., Any]) -> dict[str, str]:
    """A hash of the function's file, so that a change during an optimization gets a warning."""
    with suppress(OSError, TypeError):
        return {
            "code": hashlib.sha256(Path(inspect.getfile(function)).read_bytes()).hexdigest()[:8]
        }
    return {}


def _calls(target: str, picked: object) -> list[Json]:
    if isinstance(picked, list | tuple) and all(
        isinstance(call, dict) and isinstance(call.get("name"), str) for call in picked
    ):
        return list(picked)
    raise PermanentError(
        f'{target} returned {shown(picked)}. Return a list of {{"name", "arguments"}}, '
        "or [] for no call."
    )


def _arguments(sent: object) -> object:
    """As plain JSON. A function that wraps a model may pass its JSON text straight on."""
    try:
        if isinstance(sent, str) and sent:
            return json.loads(sent)
        return json.loads(json.dumps(sent or {}, default=str))
    except (ValueError, TypeError):
        return None

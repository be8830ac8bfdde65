"""Where trials run: here, in containers, or on a Dask cluster."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext

from toolhone.environments.local import open_runner
from toolhone.inputs.catalog import Catalog
from toolhone.inputs.evals import Eval
from toolhone.inputs.servers import Servers, open_servers
from toolhone.inputs.spec import DaskEnv, DockerEnv, Env
from toolhone.scheduling.work import Environment


def open_environment(
    env: Env, eval: Eval, catalog: Catalog
) -> AbstractAsyncContextManager[Environment]:
    """Open the place where trials run. `catalog` is the baseline's."""
    if isinstance(env, DaskEnv):
        from toolhone.environments.dask import open_dask

        return open_dask(env, eval, catalog)
    if isinstance(env, DockerEnv):
        from toolhone.environments.docker import open_docker

        return open_docker(env, eval, catalog)
    return _open_local(eval, catalog)


@asynccontextmanager
async def _open_local(eval: Eval, catalog: Catalog) -> AsyncIterator[Environment]:
    # With execute: none there is no connection at all, so no call can reach a server.
    opened = (
        nullcontext(Servers(catalog, {}))
        if eval.spec.execute == "none"
        else open_servers(eval.spec.servers, eval.folder)
    )
    async with opened as servers, open_runner(eval, catalog, servers) as runner:
        yield runner

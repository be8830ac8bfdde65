"""A program that keeps a Dask cluster on loopback until its stdin closes.

Dask spawns workers by importing `__main__` again, which must not be a user's script.
"""

import json
import logging
import sys
import tempfile
from importlib import import_module

_HOST = "127.0.0.1"


def main() -> None:
    """Start as many workers as stdin asks for, print the scheduler's address, and wait."""
    workers = json.loads(sys.stdin.readline())["workers"]
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        import_module("distributed").LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host=_HOST,
            # Even with no dashboard there is an HTTP server, by default on every interface.
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_HOST}:0"},
            memory_limit=0,
            local_directory=scratch,
            silence_logs=logging.ERROR,
        ) as cluster,
    ):
        print(json.dumps({"address": cluster.scheduler_address}), flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main()

"""A script that cleans up after toolhone, however it ends: even SIGKILL closes this stdin.

Each line is a process group that has started, or its negative once it is gone.
"""

import os
import shutil
import signal
import sys
from contextlib import suppress


def main() -> None:
    """Once stdin closes, kill the groups that are left and delete the scratch folder."""
    groups: set[int] = set()
    for number in map(int, sys.stdin):
        if number > 0:
            groups.add(number)
        else:
            groups.discard(-number)
    for group in groups:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL)
    shutil.rmtree(sys.argv[1], ignore_errors=True)


if __name__ == "__main__":
    main()

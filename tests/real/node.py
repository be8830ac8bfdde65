"""Installs Node 22 and npm packages into the git-ignored .real folder."""

import os
import subprocess
from pathlib import Path

from filelock import FileLock

REPOSITORY = Path(__file__).parents[2]
REAL = REPOSITORY / ".real"
NODE = REAL / "node" / "bin"
PATH = f"{NODE}{os.pathsep}{os.environ['PATH']}"


def npm_install(folder, packages):
    REAL.mkdir(exist_ok=True)
    with FileLock(REAL / "node.lock"):
        if not (NODE / "node").exists():
            create = ["micromamba", "create", "-y", "-p", NODE.parent, "-c", "conda-forge"]
            subprocess.run([*create, "nodejs=22"], check=True)
        if not all((folder / "node_modules" / package).exists() for package in packages):
            npm = [NODE / "npm", "install", "--prefix", folder, "--ignore-scripts"]
            quiet = ["--no-package-lock", "--no-audit", "--no-fund"]
            subprocess.run([*npm, *quiet, *packages], env=os.environ | {"PATH": PATH}, check=True)

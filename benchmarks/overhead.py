"""The time and peak memory of each step, as a command, on public data with the search client."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SIZES = [("metatool", 2053), ("metatool", None), ("seal-tools", None), ("azure-services", None)]


def command(folder: Path, *arguments: str) -> tuple[dict, str, float]:
    begun = time.perf_counter()
    line = [sys.executable, "-m", "toolhone_server", *arguments, "--json"]
    with subprocess.Popen(line, cwd=folder, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    seconds = time.perf_counter() - begun
    return json.loads(output), f"{seconds:.1f} s, {usage.ru_maxrss / 1024:.0f} MB", seconds


def measure(data: Path, count: int | None, folder: Path) -> str:
    lines = (data / "cases.jsonl").read_text().splitlines()
    lines = random.Random(0).sample(lines, count) if count else lines
    (folder / "cases.jsonl").write_text("\n".join(lines))
    eval = {"servers": {"s": {"tools": str(data / "tools.json")}}, "cases": "cases.jsonl"}
    (folder / "eval.json").write_text(json.dumps(eval))
    started = command(folder, "start", "eval.json")
    steps = [started, *(command(folder, step, started[0]["id"]) for step in ("propose", "finish"))]
    reads = [command(folder, step, started[0]["id"]) for step in ("evidence", "status")]
    result, tools = steps[-1][0], json.loads((data / "tools.json").read_text())["tools"]
    gain = f", {result['gain']['estimate'] * 100:+.1f}" if result["gain"] else ""
    cells = [
        f"{data.name}: {len(tools):,} tools, {len(lines):,} cases",
        *(cell for _, cell, _ in steps),
        f"{sum(seconds for *_, seconds in steps):.1f} s",
        *(cell for _, cell, _ in reads),
        result["recommendation"] + gain,
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with one folder for each data set")
    data = parser.parse_args().data.resolve()
    print("| data | start | propose | finish | all three | evidence | status | verdict |")
    print("|---|--:|--:|--:|--:|--:|--:|---|")
    for name, count in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            print(measure(data / name, count, Path(folder)), flush=True)


if __name__ == "__main__":
    main()

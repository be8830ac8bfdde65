"""An optimization on a real small model, and how well its sheets agree with its real calls.

    python -m benchmarks.granite examples/helpdesk

The folder holds an eval.yaml with the helpdesk's tools and one file of cases. The model is Granite
4.0 350M on one thread; tests/real/granite_setup.py installs it.
"""

import argparse
import json
import os
import random
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path

import anyio
import yaml

import toolhone
from tests.real.granite_setup import SYSTEM, granite_server
from toolhone.candidates.edits import BASELINE
from toolhone.inputs.evals import Source
from toolhone.loop.running.workspace import Workspace
from toolhone.loop.steps.start import start
from toolhone.record.history import Run
from toolhone.trials.trial import Trial
from toolhone.values import Json

ANSWERER = Path(__file__).with_name("granite_answerer.py")
PROSE = {
    "find_ticket": "Look up an existing support ticket, to see its status, progress or details. "
    "Use it when someone asks about a ticket that they already filed. It changes nothing.",
    "create_ticket": "Open a new support ticket. Use it when someone reports that their device or "
    "software is broken, or asks IT for help or equipment.",
    "update_ticket": "Change an existing ticket: close or reopen it, set its priority, assign it "
    "to someone, or add a note to it.",
    "delete_ticket": "Permanently delete a ticket, such as a duplicate or one filed by mistake. "
    "No undo. To close a ticket, use update_ticket.",
    "search_wiki": "Search the IT wiki for how-to guides, setup instructions and company "
    "policies. Use it when someone asks how to do something, or what the rules are.",
    "lookup_person": "Find a colleague in the staff directory: who someone is, their role, team "
    "or contact details, or who holds a given job.",
    "service_status": "Check whether a shared service, such as email, VPN or wifi, is up, slow or "
    "down right now. Use it when someone asks if there is an outage.",
    "request_access": "Request access to a system, application, folder or group. Use it when "
    "someone needs permission, or read, write or admin rights.",
}
"""Model-written from the server's code alone, with no case read."""


def sampled(cases: Sequence[Json], count: int, seed: int) -> list[Json]:
    """`count` cases, taken from each expected tool in turn. Needing no tool counts as one."""
    by_tool = defaultdict(list)
    for case in random.Random(seed).sample(cases, len(cases)):
        by_tool[json.dumps(case["expect"])].append(case)
    return [case for turn in zip_longest(*by_tool.values()) for case in turn if case][:count]


def real_client(url: str) -> Json:
    """The model, with native tool calls."""
    endpoint = {"type": "openai", "model": "granite", "base_url": f"{url}/v1"}
    return endpoint | {"temperature": 0, "system": SYSTEM}


def sheets_client(url: str, size: int) -> Json:
    """The model, answering sheets."""
    answerer = {"type": "command", "command": [sys.executable, str(ANSWERER), url]}
    return {"type": "sheets", "size": size, "system": SYSTEM, "answerer": answerer}


class Bench:
    """A copy of an eval's folder, which also takes the records."""

    def __init__(self, source: Path, folder: Path) -> None:
        self._folder = shutil.copytree(source, folder, ignore=shutil.ignore_patterns(".*"))
        self._document = yaml.safe_load((folder / "eval.yaml").read_bytes())
        self._workspace = Workspace.at(folder)
        lines = (folder / self._document["cases"]).read_bytes().splitlines()
        self.cases = [json.loads(line) for line in lines]

    def optimize(self, cases: list[Json], client: Json) -> toolhone.Result:
        """Try the one candidate, and finish."""
        tools = {name: {"description": text} for name, text in PROSE.items()}
        rounds = iter([[{"id": "prose", "tools": tools}], []])
        path = self._eval("calls", cases, client)
        return anyio.run(toolhone.run_tool_optimization, path, lambda _: next(rounds), self._folder)

    def baseline(self, id: str) -> Run:
        """An optimization's run of the baseline on its seen cases."""
        return _baseline(self._workspace, id)

    def start(self, name: str, seen: list[Json], held_out: list[Json], client: Json) -> Run:
        """The baseline's run of a new optimization, which knows nothing of the others.

        With no case held out, toolhone would deal the seen ones onto shorter sheets.
        """
        cases = [*seen, *(case | {"tags": ["held-out"]} for case in held_out)]
        source = Source.trusted(self._eval(name, cases, client))
        (root := self._folder / name).mkdir()
        workspace = Workspace.at(root)
        return _baseline(workspace, anyio.run(start, workspace, source).id)

    def _eval(self, name: str, cases: list[Json], client: Json) -> Path:
        path = self._folder / f"{name}.json"
        changed = {"name": name, "cases": cases, "client": client, "concurrency": 1}
        path.write_text(json.dumps(self._document | changed))
        return path


def _baseline(workspace: Workspace, id: str) -> Run:
    history = workspace.store.history(workspace.store.find(id))
    return history.complete(history.record.baseline)


def verdict(result: toolhone.Result) -> str:
    """The verdict, the gain and the trials."""
    lines = [
        f"verdict: {result.recommendation}. {result.why}",
        f"cases: {result.cases}; trials: {result.spent.trials}",
        f"baseline on the seen cases: {result.baseline:.1%}",
        *(f"{c.id} on the seen cases: {c.status}, {c.gain}. {c.why}" for c in result.candidates),
    ]
    if result.gain:
        lines.append(f"{result.basis}: {result.before:.1%} to {result.after:.1%}, {result.gain}")
    return "\n".join([*lines, *(f"warning: {warning}" for warning in result.warnings)])


def first_trials(run: Run) -> Mapping[str, Trial]:
    """Each case's first trial on the baseline's text."""
    return {case: trials[0] for case, trials in run.results(BASELINE).items()}


def first_pick(trial: Trial) -> str | None:
    """The tool that it called first, if any."""
    return next((call.name for call in (*trial.lookups, *trial.calls)), None)


def agreement(size: int, on_sheets: Run, real: Mapping[str, Trial]) -> str:
    """One row of the table. Calling no tool in both counts as agreeing."""
    pairs = [(trial, real[case]) for case, trial in first_trials(on_sheets).items()]
    counts = (
        sum(first_pick(said) == first_pick(did) for said, did in pairs),
        sum(said.passed for said, _ in pairs),
        sum(did.passed for _, did in pairs),
    )
    shares = " | ".join(f"{count} ({count / len(pairs):.0%})" for count in counts)
    return f"| {size} | {on_sheets.sheets} | {len(pairs)} | {shares} |"


def compare(
    bench: Bench, url: str, cases: list[Json], baseline: Run, singles: int, seed: int
) -> None:
    """Print the table, for the cases that `baseline` ran with real calls."""
    real = first_trials(baseline)
    seen = [case for case in cases if case["id"] in real]
    held_out = [case for case in cases if case["id"] not in real]
    print("| size | sheets | cases | same first pick | pass on sheets | pass by real calls |")
    print("|---" * 6 + "|")
    for size, chosen in ((10, seen), (1, sampled(seen, singles, seed))):
        on_sheets = bench.start(f"sheets-of-{size}", chosen, held_out, sheets_client(url, size))
        print(agreement(size, on_sheets, real), flush=True)


def main() -> None:
    """Print the verdict, and then the table."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("eval", type=Path, help="the folder that holds eval.yaml")
    parser.add_argument("--cases", type=int, default=80)
    parser.add_argument("--singles", type=int, default=18, help="the cases for sheets of size 1")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder to make, for the records and the log")
    args = parser.parse_args()
    # The example starts its server with `python`, which must be one that has `mcp`.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch) / "eval"
        bench = Bench(args.eval, folder)
        cases = sampled(bench.cases, args.cases, args.seed)
        with granite_server(folder) as url:
            result = bench.optimize(cases, real_client(url))
            print(verdict(result), end="\n\n", flush=True)
            compare(bench, url, cases, bench.baseline(result.id), args.singles, args.seed)
    print(f"\n{(time.monotonic() - started) / 60:.1f} minutes")


if __name__ == "__main__":
    main()

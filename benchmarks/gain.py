"""Claimed gain beside true gain, for toolhone, one plain rewrite and GEPA.

    python -m benchmarks.gain DATA

DATA holds metatool/ and azure-services/, each with tools.json and cases.jsonl. Every method has
the same search client and the same rewriter, and is scored on cases that none of them was given.
"""

import argparse
import json
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

import anyio

import toolhone
from benchmarks.gepa_peer import Texts, run_gepa
from toolhone.candidates.check import Rules
from toolhone.candidates.edits import applied
from toolhone.evidence.model import CaseEvidence, Evidence
from toolhone.inputs.catalog import Catalog, Listing
from toolhone.inputs.spec import KeywordsProposer, Optimize, SearchClient
from toolhone.proposers.brief import Brief
from toolhone.proposers.keywords import propose_keywords
from toolhone.retrieval.index import Search
from toolhone.values import Json

CLIENTS = {"BM25": 0.0, "hybrid": 0.8}
DATA_SETS = ("metatool", "azure-services")
PROPOSER = KeywordsProposer(type="keywords")
MOST_PER_TOOL = 25


@dataclass(frozen=True)
class Outcome:
    """The text that a method ships, the gain that it claims, and the client calls it took."""

    texts: Texts
    claimed: float
    calls: int


class Bench:
    """One catalog and one client."""

    def __init__(self, tools: list[Json], cases: list[Json], dense_weight: float) -> None:
        self.tools = tools
        self.client = SearchClient(type="search", dense_weight=dense_weight)
        self._catalog = Catalog.of({"server": Listing(tools)})
        self.baseline = {tool.key: tool.description for tool in self._catalog.tools}
        self._search = Search(self.client)
        self._indexed = self.baseline
        self._index = anyio.run(self._search.index, self._catalog, [c["input"] for c in cases])

    def score(self, texts: Texts, case: Json) -> float:
        """1 if the top hit under `texts` is the tool that the case expects, else 0."""
        if texts != self._indexed:
            self._indexed = dict(texts)
            self._index = anyio.run(self._search.index, self._edited(texts), [])
        return float([tool.key for tool in self._index.top(case["input"], 1)] == case["expect"])

    def scores(self, texts: Texts, cases: Sequence[Json]) -> list[float]:
        """Score each case under `texts`."""
        return [self.score(texts, case) for case in cases]

    def rewrite(self, texts: Texts, scored: list[tuple[Json, float]]) -> Texts:
        """Get new descriptions from the keywords proposer.

        A tool's text stays within its cap over any number of rewrites.
        """
        rules = Rules(self._edited(texts), texts.keys())
        brief = Brief(_evidence(scored), rules, self.client, _ignore, _ignore, _ignore)
        return {
            key: new["description"]
            for candidate in anyio.run(propose_keywords, PROPOSER, brief)
            for key, new in candidate["tools"].items()
            if len(new["description"]) - len(self.baseline[key]) <= PROPOSER.max_chars
        }

    def _edited(self, texts: Texts) -> Catalog:
        return applied(self._catalog, {key: {"description": text} for key, text in texts.items()})


def _ignore(_: object) -> None:
    """The keywords proposer costs nothing, and its warnings change no method's result."""


def _evidence(scored: list[tuple[Json, float]]) -> Evidence:
    """The part of the evidence that the keywords proposer reads."""
    cases = [
        CaseEvidence(**case, passed=int(score), trials=1, group="inferred" if score else None)
        for case, score in scored
    ]
    return Evidence.model_construct(
        cases=cases, candidates=[], held_out=0, max_regression=Optimize().max_regression
    )


def with_toolhone(bench: Bench, given: list[Json], seed: int) -> Outcome:
    """Run a whole optimization. Short of `apply`, nothing is shipped and nothing is claimed."""
    eval = {
        "servers": {"server": {"tools": bench.tools}},
        "cases": given,
        "client": bench.client.model_dump(),
        "optimize": {"seed": seed},
    }
    result = anyio.run(toolhone.run_tool_optimization, eval)
    if result.recommendation != "apply":
        return Outcome(bench.baseline, 0, result.spent.trials)
    new = {key: text["description"] for key, text in result.winner.tools.items()}
    return Outcome(bench.baseline | new, result.gain.estimate, result.spent.trials)


def with_one_rewrite(bench: Bench, given: list[Json]) -> Outcome:
    """Run every case, rewrite once from all of them, and run them again."""
    before = bench.scores(bench.baseline, given)
    texts = bench.baseline | bench.rewrite(bench.baseline, list(zip(given, before, strict=True)))
    return Outcome(texts, mean(bench.scores(texts, given)) - mean(before), 2 * len(given))


def outcomes(bench: Bench, given: list[Json], seed: int) -> Iterator[tuple[str, Outcome]]:
    """Each method's name and outcome. GEPA's budget is the calls that toolhone took."""
    toolhone_outcome = with_toolhone(bench, given, seed)
    yield "toolhone", toolhone_outcome
    yield "one plain rewrite", with_one_rewrite(bench, given)
    training = len(given) - round(Optimize().held_out * len(given))
    for name, minibatch in (("GEPA, default batch of 3", 3), ("GEPA, one full batch", training)):
        found = run_gepa(
            bench.baseline,
            given,
            bench.score,
            bench.rewrite,
            toolhone_outcome.calls,
            seed=seed,
            validation_share=Optimize().held_out,
            minibatch=minibatch,
        )
        yield name, Outcome(found.winner, found.claimed_gain, found.calls)


def divided(cases: list[Json], seed: int) -> tuple[list[Json], list[Json]]:
    """Given and untouched cases. A tool gives at most two thirds, and has at most 25 of each."""
    by_tool = defaultdict(list)
    for case in random.Random(seed).sample(cases, len(cases)):
        by_tool[case["expect"][0]].append(case)
    given, untouched = [], []
    for tool_cases in by_tool.values():
        cut = min(MOST_PER_TOOL, len(tool_cases) - len(tool_cases) // 3)
        given += tool_cases[:cut]
        untouched += tool_cases[cut : cut + MOST_PER_TOOL]
    return given, untouched


def measured(bench: Bench, cases: list[Json], seeds: int) -> dict[str, list[dict[str, float]]]:
    """For each method, each seed's figures."""
    figures = defaultdict(list)
    for seed in range(seeds):
        given, untouched = divided(cases, seed)
        before = bench.scores(bench.baseline, untouched)
        for method, outcome in outcomes(bench, given, seed):
            after = bench.scores(outcome.texts, untouched)
            added = sum(map(len, outcome.texts.values())) - sum(map(len, bench.baseline.values()))
            seed_figures = {
                "baseline": mean(before),
                "shipped": outcome.texts != bench.baseline,
                "claimed": outcome.claimed,
                "true": mean(after) - mean(before),
                "broken": sum(a < b for a, b in zip(after, before, strict=True)) / sum(before),
                "calls": outcome.calls,
                "chars": added / len(bench.baseline),
            }
            figures[method].append(seed_figures)
    return figures


def row(method: str, runs: list[dict[str, float]]) -> list[str]:
    """One method's cells in the table, summed up over its seeds."""
    column = {name: [run[name] for run in runs] for name in runs[0]}
    true = [100 * gain for gain in column["true"]]
    return [
        f"{mean(column['baseline']):.1%}",
        method,
        f"{sum(column['shipped'])} of {len(runs)}",
        f"{100 * mean(column['claimed']):+.1f}",
        f"{mean(true):+.1f} ({min(true):+.1f} to {max(true):+.1f})",
        f"{mean(column['broken']):.1%}",
        f"{mean(column['calls']):,.0f}",
        f"{mean(column['chars']):.0f}",
    ]


def main() -> None:
    """Print the table for each data set and client."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--sets", nargs="+", choices=DATA_SETS, default=DATA_SETS)
    parser.add_argument("--clients", nargs="+", choices=CLIENTS, default=list(CLIENTS))
    args = parser.parse_args()
    if missing := [name for name in args.sets if not (args.data / name).is_dir()]:
        parser.error(f"{args.data} has no folder {missing[0]}.")
    print(
        "| data | client | baseline | method | shipped | claimed gain | true gain (range) "
        "| passing cases broken | calls | characters a tool |\n" + "|---" * 10 + "|"
    )
    for name in args.sets:
        tools = json.loads((args.data / name / "tools.json").read_bytes())["tools"]
        lines = (args.data / name / "cases.jsonl").read_bytes().splitlines()
        cases = [json.loads(line) for line in lines]
        for client in args.clients:
            bench = Bench(tools, cases, CLIENTS[client])
            for method, runs in measured(bench, cases, args.seeds).items():
                print(f"| {' | '.join([name, client, *row(method, runs)])} |", flush=True)


if __name__ == "__main__":
    main()

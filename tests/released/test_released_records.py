"""Whole projects that release 0.1.0 wrote, finished or left halfway. Never regenerate one.

Each has its `.toolhone` as `record`, and the release's `status --json` as status.json. Its client
notes every request in asked.jsonl. The finished ones are mostly cases that later rules would
judge otherwise:

    reused               apply, on held-out cases that an earlier optimization had opened
    templated            apply, on one request with many numbers
    tool-lost            apply, though wiki went from 9 of 9 to 0 of 9
    destructive-swapped  reject, for one new destructive call, though another went away
    borderline           apply, at a held-out p of 0.0245
    confirmed            provisional, turned into apply by a confirmation with new cases
    noisy                apply, after rechecks and a race, with no baseline arm in the round
"""

import json
import shutil
from collections import Counter

import pytest

from tests.kit import REPO, cli_json

RELEASE = REPO / "tests/fixtures/0.1.0"
FINISHED = sorted(path.name for path in (RELEASE / "finished").iterdir())
HALFWAY = sorted(path.name for path in (RELEASE / "halfway").iterdir())
WORDING = {"why", "settle", "warnings", "next", "note", "diagnosis", "harm", "reason", "power"}


def lines(path):
    """Less a last line that a crash has torn."""
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]]


def figures(value, like=None):
    """A result without its wording, and without any key that `like` lacks."""
    like = value if like is None else like
    if isinstance(value, dict) and isinstance(like, dict):
        keys = value.keys() & like.keys() - WORDING
        return {key: figures(value[key], like[key]) for key in keys}
    if isinstance(value, list) and isinstance(like, list) and len(value) == len(like):
        return list(map(figures, value, like))
    return round(value, 9) if isinstance(value, float) else value


class Copy:
    """A released project, put back in a folder of its own."""

    def __init__(self, kind, name, folder):
        self.fixture, self.root = RELEASE / kind / name, folder / name
        shutil.copytree(self.fixture, self.root)
        (self.root / "record").rename(self.root / ".toolhone")
        self.released = json.loads((self.root / "status.json").read_text())
        self.id, self.cases = self.released["id"], lines(self.root / "cases.jsonl")

    def take(self, step):
        """Run a command such as "try ID candidates.json"."""
        words = (self.id if word == "ID" else word for word in step.split())
        arguments = (self.root / word if word.endswith(".json") else word for word in words)
        return cli_json(*arguments, "--root", self.root)

    def asked(self):
        """How often the client has had each case, by arm."""
        log, ids = self.root / "asked.jsonl", {case["input"]: case["id"] for case in self.cases}
        tools = json.loads((self.root / "tools.json").read_text())["tools"]
        baseline = [tool["description"] for tool in tools]
        return Counter(
            (ids[input], "baseline" if texts == baseline else "wider")
            for input, texts in (lines(log) if log.exists() else [])
        )

    def released_runs(self):
        """The header and folder of each run, as the release left them."""
        paths = sorted(self.fixture.glob("record/desk/runs/*/run.json"))
        return [(json.loads(path.read_text()), path.parent) for path in paths]

    def lacking(self):
        """The trials that the one incomplete run planned and does not have."""
        [(run, folder)] = [(r, f) for r, f in self.released_runs() if r["status"] != "complete"]
        held_out = [case["id"] for case in self.cases if "held-out" in case.get("tags", [])]
        seen = [case["id"] for case in self.cases if case["id"] not in held_out]
        cases = {"finish": held_out, "confirmation": seen + held_out}.get(run["role"], seen)
        arms = ["wider"] if run["role"] == "round" else run["arms"]
        trials = [trial for trial in lines(folder / "trials.jsonl") if trial["passed"] is not None]
        assert trials
        stored = Counter((trial["case"], trial["arm"]) for trial in trials)
        return Counter((case, arm) for case in cases for arm in arms) - stored

    def assert_complete_runs_are_kept(self):
        for run, folder in self.released_runs():
            if run["status"] in ("complete", "collected"):
                now = self.root / ".toolhone/desk/runs" / run["id"] / "trials.jsonl"
                assert now.read_bytes() == (folder / "trials.jsonl").read_bytes()

    def assert_goes_on_to_apply(self, steps):
        for step in steps:
            assert self.take(step)["id"] == self.id
        result = self.take("status ID")
        assert result["state"] == "finished"
        assert (result["recommendation"], result["basis"]) == ("apply", "held-out")
        assert (result["winner"]["id"], result["after"]) == ("wider", 1)
        assert [candidate["id"] for candidate in result["candidates"]] == ["wider"]
        confirmed = [confirmation["passed"] for confirmation in result.get("confirmations", [])]
        assert confirmed == [True] * (self.root.name == "confirmation-pending")
        self.assert_complete_runs_are_kept()


@pytest.mark.parametrize("name", FINISHED)
def test_a_finished_optimization_keeps_its_verdict(name, tmp_path):
    copy = Copy("finished", name, tmp_path)
    for step in ["status ID", "finish ID", "status ID"]:
        assert figures(copy.take(step), copy.released) == figures(copy.released), step
    assert not copy.asked()
    copy.assert_complete_runs_are_kept()


def test_the_optimization_that_first_opened_reused_cases_keeps_its_basis(tmp_path):
    copy = Copy("finished", "reused", tmp_path)
    [first] = {row["id"] for row in copy.take("status")["optimizations"]} - {copy.id}
    result = copy.take(f"finish {first}")
    assert (result["recommendation"], result["basis"]) == ("apply", "held-out")


@pytest.mark.parametrize("name", HALFWAY)
def test_a_halfway_record_opens_whole(name, tmp_path):
    copy = Copy("halfway", name, tmp_path)
    kept = {"id", "state", "cases", "baseline", "score", "spent", "variants_left", "leader"}
    expected = {key: copy.released[key] for key in kept & copy.released.keys()}
    if candidates := copy.released.get("candidates"):
        expected["candidates"] = [{"id": c["id"], "status": c["status"]} for c in candidates]
    assert figures(copy.take("status ID"), expected) == figures(expected)
    assert not copy.asked()


TRY, RETRY, FINISH = "try ID candidates.json", "try ID --retry", "finish ID"


@pytest.mark.parametrize(
    ("name", "steps"),
    [
        ("started", [TRY, FINISH]),
        ("metadata", [TRY, FINISH]),
        ("baseline-killed", ["start eval.json", TRY, FINISH]),
        ("baseline-killed", [RETRY, TRY, FINISH]),
        ("round-failed", [RETRY, FINISH]),
        ("round-failed", [TRY, FINISH]),
        ("round-collected", [RETRY, FINISH]),
        ("round-collected", [TRY, FINISH]),
        ("round-collected", [FINISH]),
        ("finish-killed", [FINISH]),
        ("confirmation-pending", ["finish ID --confirm"]),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_a_halfway_optimization_goes_on_as_the_release_said_to(name, steps, tmp_path):
    Copy("halfway", name, tmp_path).assert_goes_on_to_apply(steps)


@pytest.mark.parametrize(
    ("name", "missing", "steps"),
    [
        ("baseline-killed", 4, [TRY, FINISH]),
        ("round-failed", 4, [FINISH]),
        ("round-collected", 0, [FINISH]),
        ("finish-killed", 9, []),
        ("confirmation-pending", 19, []),
    ],
)
def test_resume_asks_only_for_the_trials_that_the_record_lacks(name, missing, steps, tmp_path):
    copy = Copy("halfway", name, tmp_path)
    lacking = copy.lacking()
    assert lacking.total() == missing
    assert copy.take("resume ID")["state"] == ("ready" if steps else "finished")
    # The grouping run comes after the baseline, now or before the next round.
    grouping = Counter((case["id"], "baseline") for case in copy.cases if "tags" not in case)
    assert copy.asked() in (lacking, lacking + grouping if name == "baseline-killed" else lacking)
    copy.assert_goes_on_to_apply(steps)


def test_a_pending_confirmation_can_be_dropped(tmp_path):
    copy = Copy("halfway", "confirmation-pending", tmp_path)
    expected = copy.released | {"state": "finished"}
    assert figures(copy.take(FINISH), expected) == figures(expected)
    assert not copy.asked()


def test_metadata_named_like_a_later_field_stays_with_its_case(tmp_path):
    copy = Copy("halfway", "metadata", tmp_path)
    copy.assert_goes_on_to_apply([TRY, FINISH])
    assert lines(copy.root / ".toolhone/desk/optimizations" / copy.id / "cases.jsonl") == copy.cases


def test_an_ordinary_run_is_compared_with_the_released_one(tmp_path):
    copy = Copy("halfway", "run-only", tmp_path)
    result = copy.take("run eval.json")
    expected = {"run": copy.id, "shared_cases": 16, "fixed": [], "broken": [], "regression": False}
    assert figures(result["compared"], expected) == expected
    assert result["score"] == copy.released["score"]


def test_a_root_with_only_an_ordinary_run_takes_an_optimization(tmp_path):
    copy = Copy("halfway", "run-only", tmp_path)
    copy.id = copy.take("start eval.json")["id"]
    copy.take(TRY)
    result = copy.take(FINISH)
    # A new record has the new rules, and the run had shown its held-out cases.
    assert result["recommendation"] in ("apply", "provisional")
    assert result["winner"]["id"] == "wider"
    copy.assert_complete_runs_are_kept()

"""The evidence's parts. Held-out cases, tool responses and final answers have no place here."""

from typing import Literal

from pydantic import BaseModel

from toolhone.candidates.costs import Costs
from toolhone.candidates.edits import BASELINE
from toolhone.values import Json

WORTH_EFFORT_BELOW = 0.65
"""Zhou et al. (arXiv 2606.30775) found that rewrites help most where F1 starts below this."""


class Failure(BaseModel):
    """One way in which a case's trials failed."""

    calls: list[Json]
    reason: str
    matched: list[str] = []
    """For the search client: the request's words that the wrongly called tool's text has."""
    never_retrieved: list[str] = []
    """Expected tools that the search step did not offer."""
    retrieved_not_chosen: list[str] = []
    wrongly_retrieved: list[str] = []
    """The tools that the search step put ahead of the expected ones."""


class CaseEvidence(BaseModel):
    id: str
    input: str
    expect: list[str]
    """The tools that must be called."""
    accept: list[list[str]] = []
    """Other answers that pass too."""
    history: list[Json] = []
    lookups: list[str] = []
    """Harmless calls that its trials made on their way. They are no fault of the text."""
    assertions: Json | None = None
    forbid: list[str] = []
    pool: list[str] | None = None
    group: Literal["protected", "inferred"] | None = None
    """Which kind of regression case it is, if any."""
    passed: int
    trials: int
    failures: list[Failure] = []


class ToolScore(BaseModel):
    """How well one arm routes to one tool. The lists hold case ids."""

    precision: float | None
    recall: float | None
    f1: float | None
    """None where no case expects the tool and no trial called it."""
    false_negatives: list[str]
    false_positives: list[str]
    true_positives: list[str]
    rival: str | None
    """The tool that it is most often confused with, either way."""


class ToolEvidence(ToolScore):
    name: str
    """Its key: how a candidate refers to it."""
    editable: bool
    description: str
    skill: bool = False
    destructive: bool = False
    parameters: list[str] = []
    schema_text: dict[str, str] = {}
    """For an editable tool: the text at each pointer, "" where a parameter has none."""
    worth_effort: bool = False


class Confusion(BaseModel):
    expected: str | None
    called: str | None
    """None stands for no tool."""
    cases: int


class CandidateEvidence(BaseModel):
    id: str
    description: str
    status: str
    why: str = ""
    partial: bool
    """True if it ran only on cases that the baseline fails: what it breaks is not known."""
    gain: float | None
    """On seen cases. None if partial."""
    diff: list[Json]
    fixed: list[str]
    broken: list[str]
    destructive: list[str] = []
    """The cases on which it draws a new, unexpected call to a destructive tool."""
    tools: dict[str, Json]
    """Its text, as it was sent."""
    scores: dict[str, ToolScore] = {}
    """By tool. Empty if partial."""
    failures: list[CaseEvidence] = []
    """The cases that fail under it."""


class Evidence(BaseModel):
    """Everything about the seen cases, for a proposer in Python. Over MCP it comes in pages."""

    id: str
    under: str = BASELINE
    """The arm whose text, scores and failures `tools`, `cases` and `confusions` show."""
    metric: str
    goal: Literal["accuracy", "tokens"] = "accuracy"
    costs: Costs | None = None
    """Under the goal `tokens`: where they are."""
    instructions: dict[str, str] | None = None
    """Each server's, where candidates may edit them."""
    regime: Literal["all-tools", "pool", "retrieve", "search", "agent", "sheets"]
    baseline: float
    held_out: int
    variants_left: int
    max_regression: float
    tools: list[ToolEvidence]
    """Worst first."""
    cases: list[CaseEvidence]
    confusions: list[Confusion]
    conflicts: list[list[str]]
    """Near-identical cases with different labels. No wording can pass them all."""
    candidates: list[CandidateEvidence]
    sample: Json

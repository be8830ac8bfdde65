"""What would settle a verdict that is short of apply."""

from toolhone.record.history import History
from toolhone.verdict.comparison import Comparison
from toolhone.verdict.looks import Looks
from toolhone.verdict.power import cases_for_margin, cases_to_prove, power

AFTER_HARM = (
    "If a harmed case's label is wrong, the user can rule on it. Otherwise mend the text for "
    "those cases. The held-out cases are now seen, so add as many new ones, and start anew from "
    "this optimization."
)
AFTER_NO_CANDIDATE_ALLOWED = (
    "If a harmed case's label is wrong, the user can rule on it. Otherwise start anew, with "
    "candidates that answer the failures in the evidence."
)
AFTER_FAILED_CONFIRMATION = "Optimize on that client itself, or start anew with more cases."
WITH_FRESH_ANSWERERS = "Have each sheet answered by a fresh helper, or give the eval an answerer."
WITHOUT_ARGUMENTS = "Start anew on a client that gives arguments, or cut only tools' descriptions."
AFTER_MEMORISING = "Describe what users intend, not the seen cases."

_FEWEST_TO_ADD = 10
_TOOLS_NAMED = 8


def after_no_gain(history: History) -> str:
    """For an optimization in which no allowed candidate gained."""
    start = "Start anew, with candidates that answer the failures in the evidence."
    return f"{start} {power(history).summary}"


def to_settle(history: History, looks: Looks) -> str:
    """How many new cases another look would need."""
    level = float(looks.next_level)
    if looks.measured.surplus <= 0 or not level:
        return f"Add new cases, and start anew from {history.record.id} with better text."
    return new_cases(history, looks.measured, level, looks.fresh_families)


def new_cases(history: History, measured: Comparison, level: float, already: int) -> str:
    """The advice to add enough cases to prove what `measured` shows, at `level`."""
    gain = float(measured.surplus / len(measured.pairs))
    squares = float(sum(pair.change**2 for pair in measured.pairs)) / len(measured.pairs)
    if history.record.setup.goal == "tokens":
        needed = cases_for_margin(history.record.setup.margin, squares, level, gain)
    else:
        needed = cases_to_prove(gain, max(0.0, squares - gain), level)
    advice = (
        f"Add about {max(_FEWEST_TO_ADD, needed - already)} new cases to the eval, each worded "
        "differently, and finish with a confirmation."
    )
    if tools := power(history).tools_needing_cases:
        advice += f" Begin with {', '.join(tools[:_TOOLS_NAMED])}."
    return advice

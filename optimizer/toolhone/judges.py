"""Models that grade a trial's final answer by a rubric."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from toolhone.errors import InfrastructureError, ModelRefusal
from toolhone.inputs.cases import Case
from toolhone.inputs.expectation import Rubric
from toolhone.inputs.spec import Judge
from toolhone.providers.completion import Completer, open_completer
from toolhone.providers.text import DATA_NOTICE, data_block, json_in, quoted
from toolhone.providers.wire import Prompt, said
from toolhone.trials.exchange import Exchange
from toolhone.trials.trial import Usage
from toolhone.values import shown

BUILT_IN_RUBRICS = {
    "correctness": (
        "What the answer states is true, and agrees with the reference if there is one. "
        "A wrong main claim fails; a slip in a side detail costs a little."
    ),
    "completeness": (
        "The answer deals with every part of the request, and has each key point of the "
        "reference if there is one. Score by the share that is covered."
    ),
    "groundedness": (
        "Each claim in the answer rests on the request, the tool results or the reference. "
        "Invented facts, figures or sources fail, as does claiming an action that no call took."
    ),
    "instruction-following": (
        "The answer does what the request asks, in the form and within the limits that it sets. "
        "Each instruction that is ignored lowers the score."
    ),
    "conciseness": (
        "The answer says what is needed and stops. Repetition, padding and digressions lower "
        "the score; so does being too short to serve."
    ),
}

_RESULT_CHARS = 8000

_SYSTEM = f"""\
You grade an assistant's answer to a user's request by one rubric, and by nothing else. You also \
see the tool calls that the assistant made, their results and, sometimes, a reference answer.

{DATA_NOTICE}

Reply with one JSON object: {{"reasoning": "a sentence or two", "score": 0.0}}. The score runs \
from 0 (does not meet the rubric at all) through 0.5 (meets about half) to 1 (meets it in full)."""


class Judges:
    """An eval's judges, connected."""

    def __init__(self, panel: Sequence[tuple[Judge, Completer]]) -> None:
        self._first = panel[0][1]
        self._for_every_case = [
            (completer, Rubric(rubric=judge.rubric, threshold=judge.threshold))
            for judge, completer in panel
            if judge.rubric
        ]

    async def objection(self, case: Case, exchange: Exchange) -> str:
        """Why the answer fails, or "". Evidence shows this, so it names only the rubric."""
        for_this_case = [(self._first, rubric) for rubric in case.judges]
        for completer, rubric in [*for_this_case, *self._for_every_case]:
            if await _score(completer, rubric, exchange) < rubric.threshold:
                return f"the answer scored below {rubric.threshold:g} on {shown(rubric.rubric)}"
        return ""


@asynccontextmanager
async def open_judges(judges: list[Judge]) -> AsyncIterator[Judges]:
    """Connect to each judge for the length of a block."""
    async with AsyncExitStack() as stack:
        yield Judges(
            [(j, await stack.enter_async_context(open_completer(j.provider, j))) for j in judges]
        )


async def _score(completer: Completer, rubric: Rubric, exchange: Exchange) -> float:
    def spend(usage: Usage) -> None:
        exchange.usage = exchange.usage.plus(usage)

    try:
        reply = await completer.complete(_prompt(rubric, exchange), spend)
    except InfrastructureError as error:
        error.args = (f"judge: {error}",)
        if isinstance(error, ModelRefusal):  # which would be taken for the client's answer
            raise InfrastructureError(str(error)) from None
        raise
    verdict = json_in(reply.text)
    score = verdict.get("score") if isinstance(verdict, dict) else None
    if isinstance(score, bool) or not isinstance(score, int | float) or not 0 <= score <= 1:
        raise InfrastructureError(
            f"judge: {completer.who} gave no score from 0 to 1. If that recurs, use another model."
        )
    return score


def _prompt(rubric: Rubric, exchange: Exchange) -> Prompt:
    """Calls go under the tools' keys, so that a judge cannot tell which arm it is grading."""
    trial = {
        "request": exchange.input,
        "tool_calls": [call._asdict() for call in exchange.calls],
        "tool_results": [
            shown(result.get("content"), _RESULT_CHARS) for result in exchange.results
        ],
        "answer": exchange.answer,
    } | ({"reference": rubric.reference} if rubric.reference else {})
    text = BUILT_IN_RUBRICS.get(rubric.rubric, rubric.rubric)
    return Prompt(_SYSTEM, [said(f"Rubric: {text}\n\n{data_block([quoted(trial)])}")])

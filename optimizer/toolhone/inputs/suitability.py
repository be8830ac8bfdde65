"""Refuses cases and settings that the eval's client could not do justice to."""

from collections.abc import Sequence

from toolhone.errors import InputError
from toolhone.inputs.cases import Case
from toolhone.inputs.spec import ProgramOptions, SearchClient, Spec


def check_client_suits(spec: Spec, cases: Sequence[Case]) -> None:
    """Raise with every problem. Cases are counted and not named, as they may be held out."""
    problems, client = [], spec.client.type
    with_history = sum(bool(case.history) for case in cases)
    if with_history and isinstance(spec.client, SearchClient | ProgramOptions):
        problems.append(
            f'{with_history} cases have "history", but the {client} client cannot take earlier '
            "turns. Use sheets, openai, anthropic or python, or leave those cases out."
        )
    if spec.optimize.instructions and isinstance(spec.client, SearchClient):
        problems.append("optimize.instructions: a search reads no instructions. Use a model.")
    if spec.sheets:
        if any(judge.rubric for judge in spec.judges) or any(c.needs_answer for c in cases):
            problems.append(
                "Judges or text assertions grade the final answer, and a sheet asks only for "
                "calls. Remove them, or use a client that makes real calls."
            )
        if spec.execute != "none":
            problems.append('execute: no call on a sheet is ever run. Set it to "none".')
        if spec.env.type != "local":
            problems.append('env: sheets are handed out from this machine. Set it to "local".')
    InputError.raise_if(problems)

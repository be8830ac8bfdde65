"""What a step would cost, and the caps on an optimization's trials and dollars."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from toolhone.errors import BudgetError, InputError
from toolhone.inputs.cases import Case
from toolhone.inputs.catalog import Catalog
from toolhone.inputs.spec import (
    ModelClient,
    ModelOptions,
    ProgramOptions,
    Retrieve,
    SheetsClient,
    Spec,
)
from toolhone.record.history import History, Run
from toolhone.sheets.answerer import ANSWER_TOKENS
from toolhone.sheets.layout import sheet_count
from toolhone.trials.trial import Trial
from toolhone.values import tokens
from toolhone.verdict.arguments import REFERENCES, gives_arguments

_REPLY_TOKENS = 100
_JUDGE_PROMPT_TOKENS = 600
_TASK_TOKENS = 250


class Price(BaseModel):
    trials: int
    """What the step needs at the least."""
    most_trials: int
    """If racing stops no candidate. Each recheck by the guard adds 8."""
    usd: float | None
    """An estimate for `trials`. None if the price is not known."""
    most_usd: float | None
    finish_trials: int
    """What finish will need after it."""
    finish_usd: float | None
    sheets: int | None = None
    """For the `sheets` client, about how many `trials` come to. A recheck adds 8."""
    finish_sheets: int | None = None


@dataclass
class Meter:
    """Counts trials and dollars against the eval's limits, those in flight included."""

    spec: Spec
    usd_per_trial: float | None
    trials: int = 0
    usd: float = 0.0
    reserve: int = 0
    """Trials set aside for finish."""
    ceiling: float = 0.0
    """What a trial, or a whole sheet, costs if its reply is as long as it may be."""
    sheets_per_trial: float = 0.0
    finish_sheets: int = 0
    also: "Meter | None" = None
    """The meter of another eval whose limits must hold too."""
    _in_flight: int = 0
    _dearest: float = 0.0

    @classmethod
    def fresh(cls, spec: Spec, catalog: Catalog, cases: Sequence[Case]) -> "Meter":
        """A meter with nothing spent."""
        meter = cls(spec, _estimate(spec, catalog, cases))
        if spec.sheets:
            meter.sheets_per_trial = sheet_count(len(cases), spec.sheets.size, False) / len(cases)
        if spec.limits.max_usd is not None:
            meter.ceiling = _estimate(spec, catalog, cases, longest_reply=True) or 0
        return meter

    @classmethod
    def of(cls, history: History, spec: Spec, finishing: bool = False) -> "Meter":
        """An optimization's meter. Until finish, it keeps back what finish will need."""
        setup = history.record.setup
        meter = cls.fresh(spec, history.catalog, history.seen).after(history.runs.values())
        meter.usd = history.usage.usd  # the proposer's too
        each_case = 2 * setup.measure.trials
        if setup.goal == "tokens" and not setup.measure.deterministic and gives_arguments(history):
            each_case += REFERENCES
        meter.reserve = 0 if finishing else each_case * len(setup.held_out)
        if spec.sheets:
            cases = history.held_out if finishing and history.held_out else history.seen
            tested = cases is history.held_out or not history.held_out
            meter.sheets_per_trial = sheet_count(len(cases), spec.sheets.size, tested) / len(cases)
            pairs = sheet_count(len(history.held_out), spec.sheets.size, tested=True)
            meter.finish_sheets = 2 * pairs * setup.measure.trials if meter.reserve else 0
        baseline = history.complete(history.record.baseline)
        if baseline and (usage := baseline.usage).requests and not usage.unpriced:
            meter.usd_per_trial = usage.usd / baseline.scored
        return meter

    def after(self, runs: Iterable[Run]) -> "Meter":
        """This meter, with what some runs have spent added."""
        for run in runs:
            self.trials += run.billed
            self.usd += run.usage.usd
            self._dearest = max([self._dearest, *(trial.usage.usd for trial in run.trials)])
        return self

    @property
    def usual_usd(self) -> float | None:
        """What to charge for a trial whose cost never came back. None if there is no telling."""
        return self.usd_per_trial or self._dearest or None

    def price(self, trials: int, most: int | None = None, extra_usd: float = 0) -> Price:
        """The price of a step of so many trials."""

        def usd(count: int, extra: float = 0) -> float | None:
            return None if self.usd_per_trial is None else count * self.usd_per_trial + extra

        return Price(
            trials=trials,
            most_trials=most or trials,
            usd=usd(trials, extra_usd),
            most_usd=usd(most or trials, extra_usd),
            finish_trials=self.reserve,
            finish_usd=usd(self.reserve),
            sheets=math.ceil(round(trials * self.sheets_per_trial, 6))
            if self.spec.sheets
            else None,
            finish_sheets=self.finish_sheets if self.spec.sheets else None,
        )

    def shortfall(self, trials: int, usd: float = 0) -> str:
        """Why the limits do not cover this much more. Empty if they do."""
        if self.also and (reason := self.also.shortfall(trials, usd)):
            return reason
        limits, needed = self.spec.limits, trials + self._in_flight + self.reserve
        aside = f", with {self.reserve} more set aside for finish" if self.reserve else ""
        if limits.max_trials is not None and self.trials + needed > limits.max_trials:
            return (
                f"limits.max_trials is {limits.max_trials} and {self.trials} are spent, "
                f"but this needs {trials}{aside}"
            )
        if limits.max_usd is None:
            return ""
        rate = self.usd_per_trial or self._dearest
        # A trial that has begun may turn out as dear as any so far.
        cost = usd + needed * rate + (self._in_flight + 1) * max(0, self._dearest - rate)
        if self.usd + cost > limits.max_usd:
            return (
                f"limits.max_usd is ${limits.max_usd:g} and ${self.usd:.4f} is spent, "
                f"but this needs about ${cost:.4f} for {trials} trials{aside}"
            )
        return ""

    def require(self, trials: int, usd: float | None = 0) -> None:
        """Refuse a step that the limits do not cover."""
        if self.also:
            self.also.require(trials, usd)
        client = self.spec.sheets.answerer if self.spec.sheets else self.spec.client
        models = isinstance(client, ModelClient) or self.spec.judges
        if self.spec.limits.max_usd is not None and (
            usd is None or (models and self.usd_per_trial is None)
        ):
            raise InputError(
                "limits.max_usd cannot be kept, since a model's price is not known. Give it "
                '"price": {input, output} in dollars per million tokens, or use max_trials.'
            )
        if reason := self.shortfall(trials, usd or 0):
            raise BudgetError(f"{reason}. Raise the limit in the eval, or finish.")

    def admit(self, count: int = 1) -> None:
        """Count trials as in flight, or raise if a limit leaves no room for them."""
        if reason := self.shortfall(count) or self._risk(count):
            raise BudgetError(f"The run was stopped: {reason}. Raise the limit.")
        self._in_flight += count
        if self.also:
            self.also._in_flight += count

    def _risk(self, count: int) -> str:
        """Trials go side by side only while the cap would hold if each cost the most it can."""
        together, cap = self._in_flight + count, self.spec.limits.max_usd
        worst = self.usd + together * max(self.ceiling, self._dearest)
        if cap is not None and together > 1 and worst > cap:
            return f"{together} trials at once could pass limits.max_usd"
        return self.also._risk(count) if self.also else ""

    def count(self, trial: Trial) -> None:
        """Take in what an admitted trial cost."""
        self._in_flight -= 1
        if trial.is_billed:
            self.trials += 1
        self.usd += trial.usage.usd
        self._dearest = max(self._dearest, trial.usage.usd)
        if self.also:
            self.also.count(trial)
        self.require_price(trial)

    def require_price(self, trial: Trial) -> None:
        """Stop if there is a cap on money, and a trial shows that its cost cannot be known."""
        unknown = trial.passed is not None and trial.usage.unpriced and not trial.usage.usd
        if unknown and self.spec.limits.max_usd is not None:
            raise BudgetError(
                "limits.max_usd cannot be kept, since the client does not say what a trial costs. "
                "Use max_trials."
            )


def _estimate(
    spec: Spec, catalog: Catalog, cases: Sequence[Case], longest_reply: bool = False
) -> float | None:
    """Dollars for one trial, before any has been measured. It assumes no prompt caching."""
    if isinstance(spec.client, ProgramOptions):
        return None
    if spec.sheets:
        return _estimate_on_sheets(spec.sheets, catalog, cases, longest_reply)
    requests: list[tuple[str, ModelOptions, float]] = []
    if isinstance(spec.client, ModelClient):
        shown = spec.ranking.top_k if isinstance(spec.ranking, Retrieve) else len(catalog.tools)
        per_tool = tokens([tool.served for tool in catalog.tools]) / len(catalog.tools)
        prompts = (
            (per_tool * min(shown, len(case.pool or catalog.tools)) + tokens(case.input))
            * (2 if case.needs_answer else 1)
            for case in cases
        )
        size = sum(prompts) / len(cases) + tokens(spec.client.system)
        requests.append((spec.client.type, spec.client, size))
    if spec.judges:
        grades_rubrics = spec.judges[:1] if any(case.judges for case in cases) else []
        used = [judge for judge in spec.judges if judge.rubric] + grades_rubrics
        requests += [(judge.provider, judge, _JUDGE_PROMPT_TOKENS) for judge in used]
    if not requests:
        return 0.0
    from toolhone.providers.prices import estimate_usd

    costs = [
        estimate_usd(who, model, round(size), model.max_tokens if longest_reply else _REPLY_TOKENS)
        for who, model, size in requests
    ]
    return None if None in costs else sum(cost or 0 for cost in costs)


def _estimate_on_sheets(
    sheets: SheetsClient, catalog: Catalog, cases: Sequence[Case], longest_reply: bool
) -> float | None:
    """A trial's share of a sheet's cost; or, with the longest reply, the whole sheet's."""
    if not isinstance(sheets.answerer, ModelClient):
        return None
    from toolhone.providers.prices import estimate_usd

    model = sheets.answerer
    count = len(cases) / sheet_count(len(cases), sheets.size, tested=False)
    requests = count * tokens([case.input for case in cases]) / len(cases)
    asked = round(tokens([tool.served for tool in catalog.tools]) + requests + _TASK_TOKENS)
    if longest_reply:
        limit = model.max_tokens if "max_tokens" in model.model_fields_set else ANSWER_TOKENS
        return estimate_usd(model.type, model, asked, limit)
    usd = estimate_usd(model.type, model, asked, round(count * _REPLY_TOKENS))
    return None if usd is None else usd / count

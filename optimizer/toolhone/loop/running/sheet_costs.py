"""The accounts of an answerer, which is paid by the sheet."""

from toolhone.errors import BudgetError
from toolhone.loop.running.budget import Meter
from toolhone.record.history import Run
from toolhone.record.holder import Progress
from toolhone.record.sheets import Tray
from toolhone.trials.trial import NO_USAGE, Trial, Usage


class SheetAccounts:
    """Charges for a sheet as it is sent, at the most that it can cost, and settles up after."""

    def __init__(self, run: Run, tray: Tray, meter: Meter, progress: Progress) -> None:
        self._run, self._tray, self._meter, self._progress = run, tray, meter, progress
        self._dearest = meter.ceiling
        self._advances: list[Usage] = []

    def admit(self, count: int = 1) -> None:
        """Let one sheet be sent, if the cap on money would hold."""
        cap = self._meter.spec.limits.max_usd
        if cap is not None and self._meter.usd + self._dearest > cap:
            raise BudgetError(
                f"The run was stopped: limits.max_usd is ${cap:g} and ${self._meter.usd:.4f} is "
                f"spent, but one more sheet may cost ${self._dearest:.4f}. Raise the limit."
            )
        self._advances.append(Usage(requests=1, usd=self._dearest))
        self._charge(self._advances[-1])

    def add(self, trial: Trial) -> None:
        """Take in what a sheet cost. The trial stands for the whole sheet."""
        refund = Usage._make(-amount for amount in self._advances.pop())
        self._charge(trial.usage.plus(refund))
        self._dearest = max(self._dearest, trial.usage.usd)
        if trial.passed:
            still_out = sum(len(sheet.cases) for sheet in self._tray.unanswered())
            self._progress.done = self._progress.total - still_out
            self._meter.require_price(trial)

    def _charge(self, usage: Usage) -> None:
        if usage != NO_USAGE:
            self._tray.charge(usage)
            self._run.sheet_costs = self._run.sheet_costs.plus(usage)
            self._meter.usd += usage.usd

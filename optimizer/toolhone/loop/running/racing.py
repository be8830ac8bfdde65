"""The plan of a round: screen the candidates, run the best in full, and watch for a shift."""

from collections.abc import Sequence
from fractions import Fraction

from toolhone.candidates.edits import BASELINE, Candidate
from toolhone.inputs.cases import Case
from toolhone.loop.running.plans import (
    Plan,
    Shortfall,
    Wanted,
    afforded,
    ids,
    jobs,
    rechecks,
    reference_jobs,
)
from toolhone.record.history import History, Run
from toolhone.trials.trial import Job
from toolhone.verdict import shift
from toolhone.verdict.comparison import Comparison
from toolhone.verdict.standings import (
    Standing,
    failing,
    leader,
    racing_score,
    standing,
    standings,
    tokens_added,
)
from toolhone.verdict.statistics import Number

_LOOKS_WORSE = Fraction(1, 8)


def round_size(history: History, candidates: int) -> tuple[int, int]:
    """The fewest and the most trials that a round plans, probes and rechecks aside."""
    full = len(history.runnable) * history.record.setup.measure.trials
    baseline = full if shift.each_round_has_a_baseline(history) else 0
    if not _races(history, candidates, _incumbents(history)):
        return baseline + full * candidates, baseline + full * candidates
    screen = len(_to_screen(history)) * candidates
    return baseline + screen + full, baseline + screen + full * candidates


def probe_size(history: History) -> int:
    """The trials that a round spends on looking for a shift, where the limits leave room."""
    return len(_first_probe(history, shift.probe_order(history)))


def _first_probe(history: History, order: Sequence[Case]) -> Sequence[Case]:
    """A sheet is too dear to spend on a probe before anything looks wrong."""
    return [] if history.record.setup.on_sheets else order[: shift.FIRST_PROBE]


def race(history: History, candidates: Sequence[Candidate]) -> Plan:
    """Screen each candidate once on the cases that the baseline fails, then run the best in full.

    Screening trials were chosen by the baseline's results, so they rank and do nothing else.
    """
    return _Race(history, candidates).next


class _Race:
    """Holds only what earlier runs have settled. All that changes is read from the run."""

    def __init__(self, history: History, candidates: Sequence[Candidate]) -> None:
        self._history, self._candidates = history, candidates
        self._incumbents = _incumbents(history)
        self._racing = _races(history, len(candidates), self._incumbents)
        self._screened = _to_screen(history) if self._racing else []
        self._probed = shift.probe_order(history)[: shift.WIDER_PROBE]

    def next(self, run: Run, shortfall: Shortfall) -> Wanted:
        if due := run.missing(self._opening(run)):
            return Wanted(due)
        # After a shift, what an earlier candidate scored is no measure for these.
        baseline = shift.baseline_for(self._history, run).header.id
        ahead = [entry for entry in self._incumbents if entry.baseline == baseline]
        stopped = {}
        for candidate in sorted(self._candidates, key=lambda c: -self._hope(c, run)):
            due = run.missing(self._in_full(candidate.id))
            not_begun = due and not run.results(candidate.id)
            if not_begun and (why := self._beaten(candidate, run, ahead) or shortfall(len(due))):
                stopped[candidate.id] = why
                continue
            if due:
                return Wanted(due)
            result = standing(self._history, candidate, run)
            if due := self._checks(run, candidate.id, result.seen, shortfall):
                return Wanted(due)
            if result.sets_the_pace:
                ahead.append(result)
        return Wanted(self._against_shift(run, shortfall, alarmed=False), stopped=stopped)

    def _opening(self, run: Run) -> list[Job]:
        """What runs whatever the results: the screen or every candidate, and a baseline begun."""
        history = self._history
        with_baseline = run.results(BASELINE) or shift.each_round_has_a_baseline(history)
        due = self._in_full(BASELINE) if with_baseline else []
        for candidate in self._candidates:
            if self._racing:
                due += jobs(ids(self._screened), [candidate.id], 1, "screen")
            else:
                due += self._in_full(candidate.id)
        return due + references_due(history, self._candidates)

    def _hope(self, candidate: Candidate, run: Run) -> Number:
        """What it is ranked by before it runs in full: its screen, or the tokens that it saves."""
        if self._history.record.setup.goal == "tokens":
            return -tokens_added(self._history, candidate)
        screened = Standing(candidate, "pending", screen=run.results(candidate.id, "screen"))
        return racing_score(self._history, screened, self._screened)

    def _beaten(self, candidate: Candidate, run: Run, ahead: Sequence[Standing]) -> str:
        """Why it could not win against those that have run in full. Empty if it might."""
        history, hope = self._history, self._hope(candidate, run)
        if history.record.setup.goal == "tokens":
            if (best := leader(history, ahead)) and self._hope(best.candidate, run) >= hope:
                return f'"{best.candidate.id}" is no longer, and looks no worse than the baseline'
            return "" if hope > 0 else "it is no shorter than the baseline"
        best = max(ahead, key=lambda s: racing_score(history, s, self._screened), default=None)
        if best and racing_score(history, best, self._screened) >= hope:
            return f'on the cases that the baseline fails, it did not beat "{best.candidate.id}"'
        return ""

    def _in_full(self, arm: str) -> list[Job]:
        return jobs(ids(self._history.runnable), [arm], self._history.record.setup.measure.trials)

    def _checks(
        self, run: Run, arm: str, seen: Comparison | None, shortfall: Shortfall
    ) -> list[Job]:
        """What follows a candidate's full run: the look for a shift, and then the rechecks."""
        if seen is None:
            return []
        # Rechecks take eight sheets, so there they wait until the falls would disqualify.
        can_wait = self._history.record.setup.on_sheets and not seen.objections
        due = [] if can_wait else rechecks(run, arm, seen)
        alarmed = bool(self._probed) and (bool(seen.objections) or seen.p_worse <= _LOOKS_WORSE)
        first = self._against_shift(run, shortfall, alarmed, keep_room_for=len(due))
        return first or afforded(due, shortfall, "the guard's rechecks")

    def _against_shift(
        self, run: Run, shortfall: Shortfall, alarmed: bool, keep_room_for: int = 0
    ) -> list[Job]:
        """A small probe; a wider one if that or a candidate's result is odd; then a baseline."""
        cases = _first_probe(self._history, self._probed)
        due = run.missing(jobs(ids(cases), [BASELINE], 1, "probe"))
        if not due and (alarmed or shift.probe(self._history, run, cases).is_suspicious):
            due = run.missing(jobs(ids(self._probed), [BASELINE], 1, "probe"))
        if due and not shortfall(len(due) + keep_room_for):
            return due
        if shift.probe(self._history, run, self._probed).shows_shift:
            purpose = "a new baseline, since the client has shifted"
            return afforded(run.missing(self._in_full(BASELINE)), shortfall, purpose)
        return []


def references_due(history: History, candidates: Sequence[Candidate]) -> list[Job]:
    """The reference trials that these candidates need and no complete round has."""
    runs = filter(None, map(history.complete, history.record.rounds))
    known = {case for run in runs for case in run.results(BASELINE, "reference")}
    lacking = [case for case in history.runnable if case.id not in known]
    return reference_jobs(history, candidates, lacking, history.record.setup.measure)


def _to_screen(history: History) -> list[Case]:
    """Under `tokens` there is no screen: the shortest goes first."""
    return [] if history.record.setup.goal == "tokens" else failing(history)


def _incumbents(history: History) -> list[Standing]:
    return [entry for entry in standings(history) if entry.sets_the_pace]


def _races(history: History, candidates: int, incumbents: Sequence[Standing]) -> bool:
    """A lone first candidate has nothing to be ranked against, so it runs in full at once."""
    return history.record.setup.race and (candidates > 1 or bool(incumbents))

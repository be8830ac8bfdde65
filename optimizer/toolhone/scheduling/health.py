"""Tells an outage, a broken client and a case that can never run from one another.

A failure counts against its case only once the client has been seen to work after it. Until then
it may be an outage, which is waited out.
"""

from collections import Counter
from collections.abc import Collection

from toolhone import errors
from toolhone.errors import InfrastructureError, Outage, PermanentError, ToolhoneError

CaseOnArm = tuple[str, str]

_FAILURES_IN_A_ROW = 3
_STRIKES = 4
_STRIKES_FOR_SERVER_ERRORS = 8
"""These cost nothing, and a struggling provider deals them out at random."""
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 30.0
_PATIENCE_AT_FIRST = 15.0
"""Seconds of outage to bear from a client that has never worked."""
_PATIENCE_WITH_UNKNOWN_FAULTS = 30.0
_CANARY_AFTER = 30.0
"""Seconds of outage after which it may be the waiting cases that cause it."""
_ABOUT_THE_REQUEST = (errors.RequestRejected, errors.CutOff, errors.ModelRefusal)


def is_about_the_request(error: ToolhoneError) -> bool:
    """Whether the client answered, so that waiting would not help."""
    return isinstance(error, _ABOUT_THE_REQUEST)


def is_fatal(error: ToolhoneError) -> bool:
    """Whether no trial at all can run until the user mends something."""
    if is_about_the_request(error):
        return False
    return isinstance(error, PermanentError) or not isinstance(error, InfrastructureError)


class Health:
    """What a run's successes and failures so far say about its client. Times are in seconds."""

    def __init__(self, patience: float, has_worked: bool) -> None:
        self.has_worked = has_worked
        self.unexplained: dict[CaseOnArm, ToolhoneError] = {}
        """What has failed since the last success, the latest last."""
        self._patience = patience
        self._strikes: Counter[CaseOnArm] = Counter()
        self._in_a_row = 0
        self._pauses = 0
        self._failing_since = 0.0
        self._not_before = 0.0
        self._canary_failed_at: float | None = None
        self._canary_cleared_it = False

    def note_success(self, canary: bool) -> dict[CaseOnArm, ToolhoneError]:
        """Take in a success. Returns what has now failed too often to be tried again."""
        failed, self.unexplained = self.unexplained, {}
        self.has_worked, self._canary_cleared_it = True, canary
        self._in_a_row, self._pauses, self._canary_failed_at = 0, 0, None
        return {key: error for key, error in failed.items() if self._strike(key, error)}

    def note_failure(self, key: CaseOnArm | None, error: ToolhoneError, now: float) -> bool:
        """Take in a failure, of a canary if `key` is None. Returns whether to give up on it."""
        declined = type(error) is errors.ModelRefusal
        if key and (declined or (self.has_worked and is_about_the_request(error))):
            return self._strike(key, error)
        if not self._in_a_row:
            self._failing_since = now
        self._in_a_row += 1
        if isinstance(error, Outage) and error.retry_after:
            self._not_before = max(self._not_before, now + error.retry_after)
        if key is None:
            self._canary_failed_at = now
        else:
            self.unexplained.pop(key, None)
            self.unexplained[key] = error
        return False

    def is_in_doubt(self, now: float) -> bool:
        """Whether trials should go one at a time, until one succeeds."""
        return not self.has_worked or self._in_a_row >= _FAILURES_IN_A_ROW or now < self._not_before

    def wants_canary(self, waiting: Collection[CaseOnArm], now: float, can_spare: bool) -> bool:
        """Whether to repeat a trial that has worked, to see if the fault lies with the cases.

        It is paid for if it succeeds. So it is put off if an outage is likely, or if the limits
        cannot spare a trial.
        """
        if not self.unexplained or isinstance(self.last_error, errors.RateLimit):
            return False
        delay = min(_CANARY_AFTER, self._patience / 2)
        if self._canary_failed_at is not None:
            return now - self._canary_failed_at >= delay > 0
        looks_like_outage = isinstance(self.last_error, Outage) and not self._canary_cleared_it
        if (looks_like_outage or not can_spare) and now - self._failing_since < delay:
            return False
        only_repeat_offenders = all(
            key in self.unexplained and self._strikes[key] for key in waiting
        )
        return self._in_a_row >= _FAILURES_IN_A_ROW or only_repeat_offenders

    def next_pause(self, now: float) -> float:
        """How long to wait before the next trial. Raises once waiting is of no more use."""
        asked = max(0.0, self._not_before - now)
        if self._in_a_row < _FAILURES_IN_A_ROW and asked <= max(self._patience, _FIRST_PAUSE):
            return asked
        waited, error = now - self._failing_since, self.last_error
        left = self._patience_with(error) - waited
        if left <= 0 or asked > self._patience - waited:
            kind = PermanentError if isinstance(error, PermanentError) else InfrastructureError
            over = f", over {waited:.0f} s" if waited >= 1 else ""
            raise kind(f"{self._in_a_row} trials in a row could not be run{over}: {error}")
        self._pauses += 1
        return max(asked, min(_FIRST_PAUSE * 2 ** (self._pauses - 1), _LONGEST_PAUSE, left))

    @property
    def last_error(self) -> ToolhoneError | None:
        """The latest failure since the last success."""
        return next(reversed(self.unexplained.values()), None)

    def _patience_with(self, error: ToolhoneError | None) -> float:
        if not self.has_worked:
            answered = isinstance(error, Outage) and not isinstance(error, errors.Unreachable)
            return min(self._patience, _PATIENCE_AT_FIRST) if answered else 0
        if isinstance(error, Outage | errors.NoReply):
            return self._patience
        return min(self._patience, _PATIENCE_WITH_UNKNOWN_FAULTS)

    def _strike(self, key: CaseOnArm, error: ToolhoneError) -> bool:
        if isinstance(error, errors.RateLimit | errors.Unreachable):
            return False
        self._strikes[key] += 1
        most = _STRIKES_FOR_SERVER_ERRORS if isinstance(error, Outage) else _STRIKES
        return self._strikes[key] >= most

"""The life of a trial as the manual tells it, with no clock, database or optimiser."""

from collections import Counter
from dataclasses import dataclass, field, replace
from statistics import mean

# A lease that has run out by the next request, and one that outlasts any test.
INSTANT, LONG = 1e-6, 86_400
FINISHED = ("complete", "failed", "infeasible")
MAX_RETRIES = 3


class ConflictError(Exception):
    """The server must answer 409, and change nothing."""


@dataclass
class Trial:
    number: int
    parameters: dict
    origin: str
    status: str = "queued"
    value: float | None = None
    excluded: bool = False
    asked: bool = False
    lease: float | None = None
    retries: int = 0
    released: bool = False
    retry_out: bool = False
    retry_cancelled: bool = False

    @property
    def awaits_retry(self):
        settled = self.retry_out or self.retry_cancelled
        has_one_left = self.released or self.retries < MAX_RETRIES
        return self.status == "expired" and has_one_left and not settled


@dataclass
class Study:
    space: list
    sign: int
    budget: int | None
    lease_seconds: float | None
    state: str = "open"
    trials: list = field(default_factory=list)
    keys: dict = field(default_factory=dict)

    def ask(self, count, lease, key, suggested):
        """The trials, and the reason. New ones are taken from `suggested`."""
        if key in self.keys:
            return self._recall(key, count)
        handed = []
        while len(handed) < count and self.state == "open" and self._has_budget():
            if (trial := self._next_trial(suggested[len(handed) :])) is None:
                break
            trial.status, trial.asked, trial.lease = "pending", True, lease or self.lease_seconds
            handed.append(trial)
        reply = handed, self._why_short() if len(handed) < count else None
        if key and handed:
            self.keys[key] = count, reply
        return reply

    def add(self, rows, key):
        if key in self.keys:
            return self._recall(key, rows)
        added = []
        for parameters, outcome in rows:
            added.append(self._new(parameters, "imported"))
            if outcome is not None:
                self.tell(added[-1], outcome, imported=True)
        if key:
            self.keys[key] = rows, added
        return added

    def tell(self, trial, outcome, imported=False):
        """`outcome` is a number, "failed" or "infeasible"."""
        told = (outcome, None) if outcome in FINISHED else ("complete", outcome)
        if told == (trial.status, trial.value):
            return
        if trial.status in ("complete", "infeasible"):
            raise ConflictError
        (trial.status, trial.value), trial.excluded = told, False
        if outcome != "failed":
            for other in self.trials:
                is_twin = other.parameters == trial.parameters
                is_wanted = other.origin == "imported" and not imported
                other.retry_cancelled |= other.asked and is_twin and not is_wanted

    def heartbeat(self, trial):
        if trial.status not in ("pending", "expired") or trial.retry_out:
            raise ConflictError
        trial.status, trial.released = "pending", False

    def release(self, trial):
        if trial.status == "pending":
            trial.status, trial.released = "expired", True
        elif trial.status != "expired":
            raise ConflictError

    def exclude(self, trial, excluded):
        if excluded and trial.status not in FINISHED:
            raise ConflictError
        trial.excluded = excluded

    def let_time_pass(self):
        for trial in self._with("pending"):
            if trial.lease == INSTANT:
                trial.status = "expired"

    def counts(self):
        return Counter(trial.status for trial in self.trials)

    def best(self):
        results = [trial for trial in self._with("complete") if not trial.excluded]
        averaged = [
            replace(trial, value=mean(r.value for r in results if r.parameters == trial.parameters))
            for trial in results
        ]
        return sorted(averaged, key=lambda trial: -self.sign * trial.value)[:1]

    def _recall(self, key, request):
        first_request, reply = self.keys[key]
        if request != first_request:
            raise ConflictError
        return reply

    def _next_trial(self, suggested):
        for trial in self.trials:
            if trial.awaits_retry:
                trial.retry_out = True
                retries = trial.retries + (0 if trial.released else 1)
                return self._new(trial.parameters, "retry", retries=retries)
        if queued := self._with("queued"):
            return queued[0]
        if untried := self._untried():
            assert suggested, "the ask ended while there were configurations to hand out"
            assert suggested[0] in untried
            return self._new(suggested[0], "new")
        return None

    def _why_short(self):
        if self.state == "closed":
            return "closed"
        out = self._with("pending")
        if not self._has_budget() and any(trial.lease for trial in out):
            return "pending"
        if out and not self._untried():
            waiting = self._with("queued") or any(trial.awaits_retry for trial in self.trials)
            return "budget" if waiting else "pending"
        return "exhausted" if self._has_budget() else "budget"

    def _has_budget(self):
        spent = sum(trial.asked and trial.status != "expired" for trial in self.trials)
        return self.budget is None or spent < self.budget

    def _untried(self):
        tried = [trial.parameters for trial in self.trials]
        return [parameters for parameters in self.space if parameters not in tried]

    def _with(self, status):
        return [trial for trial in self.trials if trial.status == status]

    def _new(self, parameters, origin, **fields):
        self.trials.append(Trial(len(self.trials) + 1, parameters, origin, **fields))
        return self.trials[-1]

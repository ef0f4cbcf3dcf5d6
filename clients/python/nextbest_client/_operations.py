"""The HTTP API as operations: every path, poll and page, and no I/O."""

import logging
import math
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from ._downloads import Sink
from ._errors import AskFailedError, AskTimeoutError, NextbestError, NotFoundError, UntoldResult
from ._protocol import REPLY_SECONDS, Operation, Pause, Reply, Request, call, invoke
from ._results import Result, kept_result, tell_body
from ._values import JSON, encode, without_none

logger = logging.getLogger("nextbest_client")

STUDIES = "/v1/studies"
PAGE_SIZE = 1_000
# Short enough for the idle time-outs of common proxies.
LONG_POLL_SECONDS = 25.0


def create_study(spec: JSON) -> Operation[JSON]:
    return call(Request("POST", STUDIES, spec))


def check_study(spec: JSON) -> Operation[JSON]:
    return call(Request("POST", STUDIES, spec, {"dry_run": True}))


def list_studies() -> Operation[list[JSON]]:
    return _all_pages(STUDIES)


def poll_pauses() -> Iterator[float]:
    """Seconds between looks at something that may take a moment or an hour."""
    seconds = 0.05
    while True:
        yield seconds
        seconds = min(1.5 * seconds, 2.0)


class StudyOperations:
    """Everything under the path of one study."""

    def __init__(self, name: str) -> None:
        self._path = f"{STUDIES}/{_segment(name)}"
        # The keys of asks that the caller left before their answer, by request body.
        self._unclaimed_keys: dict[bytes, list[str]] = {}

    def read(self) -> Operation[JSON]:
        return call(Request("GET", self._path))

    def update(self, changes: JSON) -> Operation[JSON]:
        return call(Request("PATCH", self._path, changes))

    def delete(self) -> Operation[None]:
        # This is also what a retry finds after a lost reply.
        with suppress(NotFoundError):
            yield Request("DELETE", self._path)

    def ask(self, body: JSON, timeout: float | None, wait_for_others: bool) -> Operation[JSON]:
        """Ask until there are trials or the study is over."""
        deadline, pauses = _deadline(timeout), poll_pauses()
        while True:
            answer = yield from self.ask_once(body, deadline)
            if answer["trials"] or answer["reason"] != "pending" or not wait_for_others:
                return answer
            if not _seconds_until(deadline):
                raise AskTimeoutError("What is left of the study is still out with other workers.")
            yield Pause(min(next(pauses), _seconds_until(deadline)))

    def ask_once(self, body: JSON, deadline: float = math.inf) -> Operation[JSON]:
        """Make one ask and wait for its answer, which may hold no trials.

        The server finishes an ask even when its caller has timed out or was interrupted. The next
        ask with the same body collects those trials, which would otherwise stay pending.
        """
        signature = encode(body)
        try:
            key, resumed = self._unclaimed_keys.get(signature, []).pop(), True
        except IndexError:
            key, resumed = _new_key(), False
        try:
            answer = yield from self._await_answer(body, key, deadline)
        except BaseException:
            self._unclaimed_keys.setdefault(signature, []).append(key)
            raise
        if answer["status"] == "failed":
            raise AskFailedError(answer["message"])
        if resumed:
            answer["trials"] = [trial for trial in answer["trials"] if trial["status"] == "pending"]
            if not answer["trials"]:
                return (yield from self.ask_once(body, deadline))
        return answer

    def _await_answer(self, body: JSON, key: str, deadline: float) -> Operation[JSON]:
        left = _seconds_until(deadline)
        wait = min(left, LONG_POLL_SECONDS)
        reply: Reply = yield Request(
            "POST",
            f"{self._path}/ask",
            {**body, "wait": wait},
            idempotency_key=key,
            timeout=wait + REPLY_SECONDS,
            max_retry_seconds=left,
        )
        while reply.status == 202:
            left = _seconds_until(deadline)
            if not left:
                raise AskTimeoutError("The server is still working on the ask.")
            wait = min(left, LONG_POLL_SECONDS)
            reply = yield Request(
                "GET",
                f"{self._path}/asks/{reply.body['id']}",
                query={"wait": wait},
                timeout=wait + REPLY_SECONDS,
                max_retry_seconds=left,
            )
        return reply.body

    def tell(self, trial: int | str, result: Result | None, fields: JSON) -> Operation[JSON]:
        request = Request("POST", f"{self._trial_path(trial)}/tell", tell_body(result, fields))
        try:
            return (yield from call(request))
        except NextbestError as error:
            if (kept := kept_result(result, fields)) is not None:
                error.untold.append(UntoldResult(trial, kept))
            raise

    def heartbeat(self, trial: int | str, patience: float = math.inf) -> Operation[JSON]:
        """`patience` bounds the seconds for a reply, and those for retries."""
        path, timeout = f"{self._trial_path(trial)}/heartbeat", min(patience, REPLY_SECONDS)
        return call(Request("POST", path, {}, timeout=timeout, max_retry_seconds=patience))

    def release(self, trial: int | str) -> Operation[JSON]:
        return call(Request("POST", f"{self._trial_path(trial)}/release", {}))

    def exclude(self, trial: int | str, excluded: bool) -> Operation[JSON]:
        return call(Request("PATCH", self._trial_path(trial), {"excluded": excluded}))

    def read_trial(self, trial: int | str) -> Operation[JSON]:
        return call(Request("GET", self._trial_path(trial)))

    def list_trials(self, status: str | None, worker: str | None) -> Operation[list[JSON]]:
        return _all_pages(f"{self._path}/trials", status=status, worker=worker)

    def import_trials(
        self, rows: Iterable[Mapping[str, Any]], skip_invalid: bool, dry_run: bool
    ) -> Operation[JSON]:
        body = {"trials": (yield from invoke(lambda: list(rows))), "skip_invalid": skip_invalid}
        query = {"dry_run": True} if dry_run else None
        request = Request("POST", f"{self._path}/trials", body, query, idempotency_key=_new_key())
        reply = yield from call(request)
        for skipped in reply["skipped"]:
            logger.warning("Not imported: %s: %s", skipped["field"], skipped["message"])
        return reply

    def best(self) -> Operation[JSON]:
        return self._computed("best", {})

    def plan(
        self, max_changes: int | None, trial: int | str | None, sink: Sink | None = None
    ) -> Operation[JSON]:
        """With a sink, the plan goes there as CSV."""
        query = without_none(max_changes=max_changes, trial=trial, format=sink and "csv")
        return self._computed("plan", query, sink)

    def insights(self, metric: str | None, timeout: float | None) -> Operation[JSON]:
        return self._computed("insights", without_none(metric=metric), timeout=timeout)

    def predict(self, parameters: Mapping[str, Any], task: str | None) -> Operation[JSON]:
        if not isinstance(parameters, Mapping):
            raise TypeError("`predict` takes one configuration, as a dict of names and values.")
        path, body = f"{self._path}/predict", without_none(parameters=dict(parameters), task=task)
        return _until_ready(lambda wait: Request("POST", path, body | {"wait": wait}))

    def export(self, status: str | None, worker: str | None, sink: Sink) -> Operation[JSON]:
        query = without_none(status=status, worker=worker, format="csv")
        return call(Request("GET", f"{self._path}/trials", query=query, sink=sink))

    def _computed(
        self, view: str, query: JSON, sink: Sink | None = None, timeout: float | None = None
    ) -> Operation[JSON]:
        """Read something that may have to wait for a worker."""
        path = f"{self._path}/{view}"
        return _until_ready(
            lambda wait: Request("GET", path, None, query | {"wait": wait}, sink=sink), timeout
        )

    def _trial_path(self, trial: int | str) -> str:
        return f"{self._path}/trials/{_segment(trial)}"


def _until_ready(
    request_for: Callable[[float], Request], timeout: float | None = None
) -> Operation[JSON]:
    """Repeat a request, made for the seconds that it may wait, while the answer is 202."""
    deadline, pauses = _deadline(timeout), poll_pauses()
    while True:
        left = _seconds_until(deadline)
        wait = min(left, LONG_POLL_SECONDS)
        request = replace(request_for(wait), timeout=wait + REPLY_SECONDS, max_retry_seconds=left)
        reply: Reply = yield request
        if reply.status != 202:
            return reply.body
        if not _seconds_until(deadline):
            raise TimeoutError(reply.body.get("message") or "The server is still working on it.")
        yield Pause(next(pauses))


def _all_pages(path: str, **filters: str | None) -> Operation[list[JSON]]:
    items: list[JSON] = []
    cursor = None
    while True:
        query = without_none(limit=PAGE_SIZE, cursor=cursor, **filters)
        page = yield from call(Request("GET", path, query=query))
        items += page["items"]
        if (cursor := page["next"]) is None:
            return items


def _segment(name: int | str) -> str:
    text = str(name)
    # No quoting keeps these from leading to another route.
    if text in ("", ".", "..") or "/" in text:
        raise ValueError(f"{name!r} cannot name a study or a trial.")
    return quote(text, safe="")


def _new_key() -> str:
    return uuid.uuid4().hex


def _deadline(timeout: float | None) -> float:
    return math.inf if timeout is None else time.monotonic() + timeout


def _seconds_until(deadline: float) -> float:
    return max(0.0, deadline - time.monotonic())

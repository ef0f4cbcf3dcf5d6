"""Which worker serves which study next."""

import threading


class Turns:
    """Studies take turns, one round at a time and never two at once.

    A study goes back to the worker that last served it, whose cache is warm, unless that worker
    is busy and another is not.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: dict[str, None] = {}
        self._serving: dict[int, str] = {}
        self._last_served: dict[int, str] = {}
        self._idle: set[int] = set()

    def add(self, study_id: str) -> None:
        with self._changed:
            self._waiting.setdefault(study_id)
            self._changed.notify_all()

    def take(self, worker: int, timeout: float) -> str | None:
        """The study that has waited longest, or None if none comes in time."""
        with self._changed:
            self._idle.add(worker)
            study_id = self._changed.wait_for(lambda: self._next_for(worker), timeout)
            self._idle.remove(worker)
            if study_id is not None:
                del self._waiting[study_id]
                self._last_served = {w: s for w, s in self._last_served.items() if s != study_id}
                self._serving[worker] = self._last_served[worker] = study_id
            self._changed.notify_all()
            return study_id

    def finish(self, worker: int) -> None:
        with self._changed:
            del self._serving[worker]
            self._changed.notify_all()

    def _next_for(self, worker: int) -> str | None:
        reserved = {self._last_served.get(other) for other in self._idle - {worker}}
        reserved.update(self._serving.values())
        return next((study for study in self._waiting if study not in reserved), None)

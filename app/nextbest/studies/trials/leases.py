"""Keeping a pending trial, and giving it back."""

from nextbest.errors import ConflictError
from nextbest.spec.replies import Trial
from nextbest.store.database import Database
from nextbest.studies.scope import Row, writing
from nextbest.studies.trials.allocation import answer_asks
from nextbest.studies.trials.records import change_trial, find_trial, lease, status_of, trial_reply


def renew_lease(database: Database, name: str, reference: str) -> Trial:
    """Also revives an expired trial, as long as its retry is not out."""
    with writing(database, name) as study:
        row = find_trial(study, reference)
        if row.status != "pending":
            raise not_pending(row, "it has no lease to renew")
        return trial_reply(study, change_trial(study, row, **lease(study, row.lease_seconds)))


def release_trial(database: Database, name: str, reference: str) -> Trial:
    with writing(database, name) as study:
        row = find_trial(study, reference)
        status = status_of(study, row)
        if status == "pending":
            row = change_trial(study, row, expires_at=study.now, released=True)
            answer_asks(study)
        elif status != "expired":
            raise not_pending(row, "there is nothing to give back")
        return trial_reply(study, row)


def not_pending(row: Row, consequence: str) -> ConflictError:
    state = "expired, and its retry is out" if row.status == "expired" else row.status
    return ConflictError("trial_not_pending", f"Trial {row.number} is {state}, so {consequence}.")

"""What an importer must know of rows that were taken, but may not do what was meant."""

from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from nextbest.spec.fields import listed
from nextbest.store.tables import trials
from nextbest.studies.scope import Row, StudyScope, rows_of

MAX_EXPLAINED = 3

_TWINS = rows_of(trials, *trials.c["number", "digest", "status", "excluded"]).where(
    trials.c.digest.in_(sa.bindparam("digests"))
)


def import_message(study: StudyScope, rows: Sequence[Row], skipped: int) -> str | None:
    """`rows` are the new trials, and `skipped` counts those that were left out."""
    results = [row for row in rows if _counts(row)]
    sentences = [*_against_rules(study, results), *_repeats(study, rows, results)]
    if study.row.state == "closed" and any(row.status == "queued" for row in rows):
        sentences.append("The study is closed, so queued rows are not handed out until it is open.")
    if skipped:
        sentences.append(f"Rows left out, as they do not fit the study: {skipped:,}.")
    return " ".join(sentences) or None


def _counts(row: Row) -> bool:
    return row.status == "complete" and not row.excluded


def _against_rules(study: StudyScope, results: Sequence[Row]) -> Iterator[str]:
    if breaking := [row for row in results if row.score is None]:
        yield f"{_named(breaking)} can never be best, and will only teach the model."
        for row in breaking[:MAX_EXPLAINED]:
            fault = study.definition.validator.fault_of(study.settings_of(row))
            yield f"Trial {row.number} {fault}."


def _repeats(study: StudyScope, rows: Sequence[Row], results: Sequence[Row]) -> Iterator[str]:
    """Where no noise is expected, a repeat is most often a correction, or a file sent twice."""
    if study.definition.spec.noisy or not results:
        return
    twins = study.run(_TWINS, digests=list({row.digest for row in results}))
    earlier = {twin.digest for twin in twins if _counts(twin) and twin.number < rows[0].number}
    if repeats := [row for row in results if row.digest in earlier]:
        yield (
            f"{_named(repeats)} repeated what already had a result, and replicates count by "
            "their mean. To correct a result, exclude its trial."
        )


def _named(rows: Sequence[Row]) -> str:
    return f"Trial{'s' if len(rows) > 1 else ''} {listed([row.number for row in rows])}"

"""What stopped trials teach the models: the results that they would have had, with errors."""

from dataclasses import replace

import numpy as np

from nextbest.optimize.contract import History, Outcome
from nextbest.studies.results.curves import stopped_runs
from nextbest.studies.results.standings import standings_of
from nextbest.studies.scope import StudyScope


def with_estimates(study: StudyScope, history: History) -> History:
    """They change with each run that is completed. A run that had diverged counts as failed."""
    rows = np.flatnonzero(history.outcomes == Outcome.PARTIAL)
    rows = rows[np.isnan(history.values[rows]).all(1)]
    if not len(rows):
        return history
    standings = standings_of(study)
    # Where the same configuration has a result, an estimate could only blur that.
    numbers = (rows + 1)[~standings.are_replicates((rows + 1).tolist(), standings.numbers.tolist())]
    assert history.errors is not None
    outcomes, values, errors = history.outcomes.copy(), history.values.copy(), history.errors.copy()
    for number, estimates in stopped_runs(study, numbers, standings.tasks(numbers)).items():
        if estimates is None:
            outcomes[number - 1] = Outcome.FAILED
        else:
            values[number - 1, : len(estimates)], errors[number - 1, : len(estimates)] = estimates.T
    estimated = np.isin(np.arange(len(outcomes)), rows)
    return replace(history, outcomes=outcomes, values=values, errors=errors, estimated=estimated)

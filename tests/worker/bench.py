"""A study whose rounds a test runs itself, with a function of its own for the optimiser."""

from nextbest.optimize.contract import Answer, Suggestion
from nextbest.spec.requests import AskRequest, ImportRequest
from nextbest.spec.study import StudySpec
from nextbest.studies import catalogue
from nextbest.studies.best import BEST
from nextbest.studies.jobs import ANALYSES, SEARCH
from nextbest.studies.questions import pose_question
from nextbest.studies.trials.ask import read_ask, submit_ask
from nextbest.studies.trials.imports import import_trials
from nextbest.worker.rounds import Rounds
from tests.support.api import spec

LINE = [{"name": "x", "type": "integer", "low": 0, "high": 999}]


def lowest_untried(snapshot):
    tried = set(snapshot.request.history.points[:, 0].tolist())
    free = [level for level in range(1000) if level not in tried]
    return Answer([Suggestion((x,), "model") for x in free[: snapshot.request.count]], {"n": 1})


class Bench:
    def __init__(self, database, parameters=LINE, name="s", **fields):
        self.database, self.name = database, name
        study, _ = catalogue.create_study(
            database, StudySpec.model_validate(spec(name, parameters, **fields))
        )
        self.id = study.id
        self.restart(database)
        self.woken = False

    def wake(self, _study, _lane=None):
        self.woken = True

    def restart(self, database):
        self.database = database
        self.rounds = {lane: Rounds(database, lane, self.wake) for lane in (SEARCH, ANALYSES)}

    def add(self, *rows):
        import_trials(self.database, self.name, ImportRequest(trials=list(rows)), None)

    def ask(self, key=None, **fields):
        return submit_ask(self.database, self, self.name, AskRequest(**fields), key).id

    def serve(self, compute=lowest_untried, lane=SEARCH):
        """Whether the round asked for another."""
        self.woken = False
        self.rounds[lane].serve(self.id, compute)
        return self.woken

    def analyse(self, compute):
        return self.serve(compute, ANALYSES)

    def snapshot(self):
        """What the optimiser is given for an ask."""
        seen = []
        self.ask()
        self.serve(
            lambda snapshot: seen.append(snapshot) or Answer([], None, shortfall="exhausted")
        )
        return seen[0]

    def read(self, ask_id):
        return read_ask(self.database, self.name, ask_id)

    def report(self, question):
        return pose_question(self.database, self, self.name, question)

    def best(self):
        return self.report(BEST)

    def values(self, ask_id):
        return [trial.parameters["x"] for trial in self.read(ask_id).trials]

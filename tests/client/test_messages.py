"""What the server says beside its answers reaches the caller."""

import pickle

import pytest

import nextbest_client as nb
from tests.client.support import asynchronous, create_study, falling_back, saying, score

DOUBT = "Trial 2 lies far from the others."
ROWS = [{"parameters": {"x": x}, "value": x} for x in range(4)]


@pytest.fixture
def study(edits, name):
    with nb.Client() as client:
        yield create_study(client, name, [nb.integer("x", 0, 9)], baseline={"x": 0})


@pytest.mark.parametrize(
    ("route", "call"),
    [
        ("trials", lambda study: study.import_trials(ROWS)),
        ("best", lambda study: study.best()),
        ("best", lambda study: study.all_best()),
        ("plan", lambda study: study.plan()),
        ("predict", lambda study: study.predict({"x": 2})),
    ],
)
@asynchronous
async def test_a_message_is_kept_and_logged(study, edits, caplog, route, call):
    study.import_trials(ROWS)
    edits[route] = saying(message=None)
    assert (call(study).message, caplog.text) == (None, "")
    edits[route] = saying(message=DOUBT)
    async with nb.AsyncClient() as client:
        assert call(study).message == (await call(await client.study(study.name))).message == DOUBT
    assert [DOUBT in line for line in caplog.messages] == [True, True]


def test_a_message_is_logged_where_there_is_no_answer_to_hold_it(study, edits, caplog, tmp_path):
    edits.update(dict.fromkeys(["best", "predict", "plan"], saying(message="Wipe\x1b[2J")))
    answers = study.best(), study.predict({"x": 2}), study.export_plan(tmp_path / "plan.csv")
    assert answers == (None, None, None)
    assert [line.endswith(r"Wipe\x1b[2J") for line in caplog.messages] == [True] * 3


def test_answers_are_still_plain_lists_and_dicts(study, edits):
    study.import_trials(ROWS)
    edits["best"] = edits["predict"] = saying(message=DOUBT)
    entries, predictions = pickle.loads(pickle.dumps((study.all_best(), study.predict({"x": 2}))))
    assert (entries, entries.message) == ([study.best()], DOUBT)
    assert (predictions, predictions.message) == ({"score": predictions["score"]}, DOUBT)


def test_a_server_without_the_newer_fields_is_understood(study, edits):
    def older(reply):
        for part in [reply, reply.get("model"), *reply.get("changes", ())]:
            for field in ("step", "trust") if isinstance(part, dict) else ():
                part.pop(field, None)

    edits.update(dict.fromkeys(["trials", "best", "predict"], lambda r: r.pop("message", None)))
    edits.update({study.name: lambda r: r.pop("model", None), "plan": older, "insights": older})
    assert study.import_trials(ROWS).message is None
    assert study.best().message is study.predict({"x": 2}).message is None
    assert [change.step for change in study.plan().changes] == [1]
    assert study.insights().model.trust is study.refresh().model is None


def test_optimize_warns_once_of_fallbacks(study, edits, caplog):
    edits["ask"] = falling_back("trials", 2, 3)
    study.optimize(score, trials=4)
    [warning] = caplog.messages
    assert warning.startswith("Trial 2 is a fallback: the model could not be fitted")

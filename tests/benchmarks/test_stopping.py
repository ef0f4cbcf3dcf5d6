from benchmarks.stopping import follow_advice, summarise
from benchmarks.stopping.cases import Case
from nextbest_client import integer


def test_a_run_ends_at_the_first_advice_to_stop(client):
    case = Case(
        [integer("x", 0, 14)],
        lambda trial: {"value": trial.parameters["x"]},
        lambda best: best[0].parameters["x"],
        best=21,
        random_mean=7,
    )
    assert follow_advice(client, case, 0, 50) == {"stopped": True, "evaluations": 15, "regret": 0.5}


def test_wrong_stops_and_runs_that_never_stop_are_counted():
    runs = [(True, 40, 0.02), (True, 30, 0.3), (False, 100, 0.1), (False, 100, 0.0)]
    keys = "stopped", "evaluations", "regret"
    cells = summarise([dict(zip(keys, run, strict=True), most=100) for run in runs])
    assert cells == ["2", "1", "0.300", "32 (32%)", "0.050"]

import pytest

from tests.support.api import TILTS, StudyApi, expect, faults, problem, spec, tilts

REAL = {"name": "x", "type": "float", "low": 0, "high": 1}
ORDER = {"name": "order", "type": "permutation", "items": ["p", "q", "r"]}
MODE = {"name": "mode", "type": "categorical", "values": [1, 2]}
TWO = {"objectives": {"a": "maximize", "b": "minimize"}}
LIVE = {"baseline": tilts()}
FOLLOWER = {"follower": {"parameters": [REAL]}}
LOAD = {"type": "metric", "metric": "load", "at_most": 1}


def tasks(goal="per_task", *items):
    return {"tasks": {"goal": goal, "items": items or [{"name": "day"}, {"name": "night"}]}}


def algorithm(name, **options):
    return {"algorithm": {"name": name, **options}}


def keeping(kind, **fields):
    return {"constraints": [{"type": kind, **fields}]}


def having(*parameters):
    return {"parameters": parameters}


@pytest.mark.parametrize(
    ("fields", "filled"),
    [
        (having(REAL, ORDER), {"name": "bo", "search": "gradient"}),
        (having(REAL) | {"algorithm": {"acquisition": "pes"}}, {"name": "bo"}),
        (having(REAL | {"step": 0.5}, ORDER), {"name": "gbo"}),
        (having(ORDER) | algorithm("rbfn"), {"distance": "hamming"}),
        (tasks("per_task"), {"acquisition": "revi"}),
        (tasks("average"), {"acquisition": "ei"}),
        (tasks("average") | {"algorithm": {"acquisition": "kg"}}, {"acquisition": "kg"}),
        (TWO | LIVE | {"constraints": [LOAD | {"relative": True}]}, {"acquisition": "ei"}),
        (tasks("average") | TWO | LIVE | FOLLOWER, {"acquisition": "ei"}),
        (FOLLOWER | algorithm("gbo", initial_trials=1), {"initial_trials": 1}),
    ],
)
def test_defaults_suit_the_study_and_it_is_found_as_sent_or_as_read(http, name, fields, filled):
    read = expect(http.post("/v1/studies", json=spec(name) | fields), 201)
    assert read["algorithm"].items() >= filled.items()
    as_read = {key: read[key] for key in read.keys() - {"id", "state", "counts", "created_at"}}
    for same in (spec(name) | fields, as_read):
        assert expect(http.post("/v1/studies", json=same)) == read


def test_another_baseline_is_another_spec(http, create, name):
    flag = {"name": "x", "type": "categorical", "values": [1, True]}
    create([flag], baseline={"x": 1})
    expect(http.post("/v1/studies", json=spec(name, [flag], seed=0, baseline={"x": 1.0})))
    reply = http.post("/v1/studies", json=spec(name, [flag], seed=0, baseline={"x": True}))
    assert "in: baseline." in problem(reply, 409)["detail"]


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        (tasks() | having(ORDER) | algorithm("rbfn"), "algorithm.name"),
        (tasks("per_task") | algorithm("gbo", acquisition="kg"), "algorithm.acquisition"),
        (tasks("average") | algorithm("gbo", acquisition="ucb"), "algorithm.acquisition"),
        (algorithm("gbo", acquisition="revi"), "algorithm.acquisition"),
        (TWO | having(ORDER) | algorithm("rbfn"), "algorithm.name"),
        (TWO | algorithm("gbo", acquisition="pi"), "algorithm.acquisition"),
        (having(ORDER) | {"graph": {"edges": [{"source": "order", "target": "order"}]}}, "graph"),
        (algorithm("rbfn"), "algorithm.name"),
        (algorithm("gbo", acquisition="pes"), "algorithm.acquisition"),
        (having(REAL) | algorithm("gbo"), "algorithm.name"),
        (having(REAL) | algorithm("lsbo"), "algorithm.name"),
        (keeping("max_changes", count=1), "constraints[0]"),
        (keeping("max_step", amount=1), "constraints[0]"),
        ({"constraints": [LOAD | {"relative": True}]}, "constraints[0]"),
    ],
)
def test_a_combination_that_is_not_supported_says_so(http, name, fields, field):
    assert "not supported" in faults(http.post("/v1/studies", json=spec(name) | fields))[field]


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ({"baseline": {"a": 2}}, "baseline.b", "missing"),
        ({"baseline": tilts() | {"z": 1}}, "baseline.z", "not a parameter"),
        ({"baseline": tilts("2")}, "baseline.a", "not one of"),
        (having(REAL) | {"baseline": {"x": 2}}, "baseline.x", "from 0.0 to 1.0"),
        (having(ORDER) | {"baseline": {"order": ["p", "q"]}}, "baseline.order", "lacks the item"),
        (LIVE | keeping("linear", coefficients={"a": 1}, at_least=3), "baseline", "the sum is 2"),
        (keeping("linear", coefficients={"a": 1}), "constraints[0]", "at_most"),
        (keeping("metric", metric="m", at_least=2, at_most=1), "constraints[0]", "above"),
        (keeping("max_step", amount=-1), "constraints[0].amount", "at least 0"),
        (keeping("linear", coefficients={"a": 1e308}, at_most=1), "constraints[0]", "too large"),
        (
            keeping("linear", coefficients={"z": 1}, at_most=1),
            "constraints[0].coefficients",
            "no parameter",
        ),
        (
            having(MODE) | keeping("linear", coefficients={"mode": 1}, at_most=1),
            "constraints[0].coefficients",
            "not numeric",
        ),
        (
            having(MODE) | {"baseline": {"mode": 1}} | keeping("max_step", amount=1),
            "constraints[0]",
            "no parameter is numeric",
        ),
        ({"constraints": [LOAD, LOAD | {"at_least": 2, "at_most": 3}]}, "constraints", "cannot"),
        ({"objectives": dict.fromkeys("abcde", "maximize")}, "objectives", "4 objectives"),
        (tasks("average", {"name": "t"}, {"name": "t"}), "tasks.items", "two tasks"),
        (tasks("average", {"name": "t"}, {"name": "u", "features": [1]}), "tasks.items", "same"),
        (tasks("average", *[{}] * 101), "tasks.items", "100 tasks"),
        ({"follower": having(REAL | {"low": "0"})}, "follower.parameters[0].low", "number"),
        (
            having(
                *(ORDER | {"name": n, "items": list(range(1_000))} for n in "abcdefghijklmnopqrstu")
            ),
            "parameters",
            "20,000 parameters",
        ),
        ({"warm_start": "never-made"}, "warm_start", "no study named never-made"),
    ],
)
def test_a_spec_that_makes_no_sense_is_explained(http, name, fields, field, words):
    assert words in faults(http.post("/v1/studies", json=spec(name) | fields))[field]


@pytest.mark.parametrize(
    ("earlier", "words"),
    [
        (having(REAL), "same name"),
        (TWO, "named 'reward'"),
        (having(ORDER | {"name": "a"}), "items"),
    ],
)
def test_a_warm_start_from_a_study_that_does_not_fit_is_refused(http, name, earlier, words):
    StudyApi.create(http, f"{name}-0", **earlier)
    reply = http.post("/v1/studies", json=spec(name, warm_start=f"{name}-0"))
    assert words in faults(reply)["warm_start"]


def test_a_warm_started_study_is_found_again_without_its_source(http, name):
    earlier = StudyApi.create(http, f"{name}-0")
    earlier.add({"parameters": tilts(), "value": 1})
    first = expect(http.post("/v1/studies", json=spec(name, TILTS, warm_start=earlier.name)), 201)
    http.delete(earlier.path)
    assert expect(http.post("/v1/studies", json=spec(name, warm_start=earlier.name))) == first


@pytest.mark.parametrize("goal", ["per_task", "average"])
def test_naive_bo_uses_its_model_on_permutations_with_two_tasks(create, goal):
    study = create([ORDER], **tasks(goal), **algorithm("naive-bo", initial_trials=3))
    trials = study.run(5, lambda x: x["order"].index("p"))
    assert [trial["origin"] for trial in trials[3:]] == ["model"] * 2

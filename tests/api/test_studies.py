from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import TILTS, StudyApi, expect, faults, problem, spec, tilts


def test_a_new_study_has_its_defaults_filled_in(http, name):
    study = expect(http.post("/v1/studies", json=spec(name)), 201)
    assert study["parameters"] == TILTS
    assert study["algorithm"].items() >= {"name": "gbo", "kernel": "graph", "refine": True}.items()
    assert 0 <= study["seed"] < 2**31
    assert (study["state"], study["budget"], study["noisy"]) == ("open", None, False)
    assert set(study["counts"].values()) == {0}
    assert study["created_at"].endswith("Z")
    assert expect(http.get(f"/v1/studies/{name}")) == study


def test_the_spec_as_first_submitted_finds_the_study_even_after_a_patch(http, name):
    first = expect(http.post("/v1/studies", json=spec(name, budget=5)), 201)
    expect(StudyApi(http, name).patch(budget=9))
    again = expect(http.post("/v1/studies", json=spec(name, budget=5.0)), 200)
    assert (again["id"], again["seed"], again["budget"]) == (first["id"], first["seed"], 9)


def test_a_study_as_it_reads_back_is_the_same_spec(http, study):
    read = expect(study.get())
    fields = {key: read[key] for key in read.keys() - {"id", "state", "counts", "created_at"}}
    expect(http.post("/v1/studies", json=fields), 200)


def test_another_spec_is_a_conflict_that_names_what_differs(http, study):
    wider = [*TILTS[:3], {"name": "d", "type": "ordinal", "values": [2, 4]}]
    refusal = problem(http.post("/v1/studies", json=spec(study.name, wider, budget=3)), 409)
    assert refusal["code"] == "study_exists"
    assert "parameters (['d']), budget." in refusal["detail"]


def test_of_many_who_create_a_study_at_once_one_is_first(http, name):
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: http.post("/v1/studies", json=spec(name)), range(8)))
    assert sorted(reply.status_code for reply in replies) == [200] * 7 + [201]


def test_a_patch_changes_only_what_it_names(create):
    study = create(budget=5, lease_seconds=60)
    expect(study.patch(state="closed"))
    changed = expect(study.patch(budget=None))
    assert (changed["budget"], changed["lease_seconds"], changed["state"]) == (None, 60, "closed")
    assert "seed" in faults(study.patch(seed=1))


def test_studies_are_listed_page_by_page(http, name):
    names = [f"{name}-{letter}" for letter in "abc"]
    for each in names:
        StudyApi.create(http, each)
    first = expect(http.get("/v1/studies", params={"cursor": name, "limit": 2}))
    second = expect(http.get("/v1/studies", params={"cursor": first["next"], "limit": 1}))
    assert [study["name"] for study in first["items"] + second["items"]] == names


def test_a_reused_name_inherits_nothing(http, create):
    study = create(seed=1)
    old = study.run(14)
    first_ask = study.ask(key="k")
    assert http.delete(study.path).status_code == 204
    assert problem(study.get(), 404)["code"] == "study_not_found"

    study = create([{"name": "x", "type": "integer", "low": 0, "high": 99}], seed=1)
    assert (study.trials(), study.best()) == ([], [])
    trial = study.ask_one(key="k")
    assert (trial["number"], trial["origin"], list(trial["parameters"])) == (1, "initial", ["x"])
    problem(study.post(f"/trials/{old[0]['id']}/tell", value=1), 404)
    problem(study.get(f"/asks/{first_ask['id']}"), 404)


@pytest.mark.parametrize("none", [[], None])
def test_no_constraints_read_back_as_an_empty_list(create, none):
    assert expect(create(constraints=none).get())["constraints"] == []


def test_names_are_kept_exactly(create):
    names = ["a", "A", "cell 1/2", "Città", "test", "nul\0", "'; DROP TABLE trials; --", "📡"]
    study = create([{"name": each, "type": "boolean"} for each in names])
    assert list(study.ask_one()["parameters"]) == names


def test_categorical_values_keep_their_types(create):
    study = create([{"name": "x", "type": "categorical", "values": [1, True, "1", None]}])
    values = [trial["parameters"]["x"] for trial in study.ask(4)["trials"]]
    assert sorted(map(repr, values)) == ["'1'", "1", "None", "True"]


def test_a_stepped_float_has_exactly_its_decimal_values(create):
    study = create([{"name": "x", "type": "float", "low": 0.8, "high": 1.0, "step": 0.1}])
    (imported,) = study.add({"parameters": {"x": 0.9000000001}, "value": 1})
    assert imported["parameters"] == {"x": 0.9}
    assert sorted(trial["parameters"]["x"] for trial in study.ask(3)["trials"]) == [0.8, 1.0]


def test_an_enormous_space_is_never_enumerated(create):
    parameters = [{"name": f"x{i}", "type": "integer", "low": 0, "high": 10} for i in range(57)]
    parameters.append({"name": "wide", "type": "integer", "low": 1, "high": 2**53})
    study = create(parameters, algorithm={"initial_trials": 3})
    assert study.run(5)[-1]["origin"] == "model"


def test_a_parameter_with_one_value_is_locked(create):
    study = create([*TILTS, {"name": "fixed", "type": "ordinal", "values": [8]}])
    assert study.ask_one()["parameters"]["fixed"] == 8
    assert study.add({"parameters": tilts(), "value": 1})[0]["parameters"]["fixed"] == 8


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ({"name": "-x"}, "name", "letters, digits"),
        ({"name": "x\n"}, "name", "letters, digits"),
        ({"budgett": 3}, "budgett", "not a known field"),
        ({"budget": "3"}, "budget", "integer"),
        ({"budget": 0}, "budget", "must be at least 1"),
        ({"objectives": {"": "maximize"}}, "objectives", "in a name: must not be empty"),
        ({"budget": True}, "budget", "integer"),
        ({"parameters": TILTS * 2}, "parameters", "two parameters are named 'a'"),
        ({"parameters": [{"name": "x", "type": "ordinal"}]}, "parameters[0].values", "required"),
        ({"algorithm": {"name": "lsbo", "best_k": 3}}, "algorithm.best_k", "field of 'lsbo'"),
        ({"graph": {"edges": [{"source": "a", "target": "z"}]}}, "graph", "edges[0] names 'z'"),
    ],
)
def test_a_bad_spec_is_explained_by_field(http, name, fields, field, words):
    assert words in faults(http.post("/v1/studies", json=spec(name) | fields))[field]

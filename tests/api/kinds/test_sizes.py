"""Ordinals of numbers are modelled by their sizes, in whatever order they are listed."""

import math

import pytest

from tests.support.api import StudyApi, expect, problem, spec

SIZES = [1, 2, 10, 20, 100]
AS_TEXT = sorted(SIZES, key=str)


def ordinals(values, names="ab"):
    return [{"name": name, "type": "ordinal", "values": values} for name in names]


def test_the_listed_order_changes_no_suggestion_plan_or_insight(http, name):
    def run(suffix, values):
        study = StudyApi.create(
            http,
            f"{name}-{suffix}",
            ordinals(values),
            seed=0,
            baseline={"a": 5, "b": 20},
            constraints=[{"type": "max_step", "amount": 18, "parameters": ["b"]}],
            algorithm={"initial_trials": 4},
        )
        asked = []
        for _ in range(7):
            trial = study.ask_one()
            asked.append(trial["parameters"])
            study.tell(trial, -(math.log(asked[-1]["a"] / 20) ** 2) - asked[-1]["b"] / 10)
        effects = expect(study.get("/insights"))["effects"]
        assert expect(study.get(""))["parameters"][0]["values"] == values
        curves = {each["parameter"]: each["values"] for each in effects}
        assert curves == {"a": [1, 2, 5, 10, 20, 100], "b": [2, 10, 20]}
        return asked, effects, expect(study.get("/plan"))["changes"]

    assert run("tidy", SIZES) == run("text", AS_TEXT)


def test_the_same_numbers_in_another_order_are_the_same_study(http, name):
    def created(values):
        follower = {"parameters": ordinals(values, "y")}
        return http.post("/v1/studies", json=spec(name, ordinals(values), follower=follower))

    statuses = [created(values).status_code for values in (AS_TEXT, AS_TEXT, SIZES)]
    assert statuses == [201, 200, 200]
    problem(created([*SIZES, 200]), 409)


@pytest.mark.parametrize("with_parts", [False, True])
def test_a_value_that_was_never_tried_is_predicted_by_its_size(create, with_parts):
    sizes = [16, 32, 64, 512, 1024]
    study = create(ordinals(sizes, "abc"))
    rows = []
    for n in range(16):
        tried = [16, 32, 512, 1024]
        point = {"a": tried[n % 4], "b": tried[n // 4], "c": tried[(n + n // 4) % 4]}
        parts = {key: math.log2(size) for key, size in point.items()}
        told = {"parts": parts} if with_parts else {}
        rows.append({"parameters": point, "value": sum(parts.values())} | told)
    study.add(*rows)
    reply = expect(study.post("/predict", parameters={"a": 64, "b": 32, "c": 512}))
    (estimate,) = reply["predicted"].values()
    # Half way between its neighbours in the list, it would be 21.
    assert estimate["mean"] == pytest.approx(20, abs=0.3)
    assert ("each part" in expect(study.get(""))["model"]) == with_parts


def test_a_follower_starts_at_the_answer_of_the_nearest_size(create):
    study = create(ordinals([-2, -1, 0, 4, 5], "a"), follower={"parameters": ordinals(SIZES, "y")})
    answers = ({"parameters": {"y": y}, "value": 0} for y in (10, 20))
    study.add(*({"parameters": {"a": a}, "value": a, "follower": next(answers)} for a in (-2, 4)))
    study.add({"parameters": {"a": 0}})
    assert study.ask_one()["follower_start"] == {"y": 10}

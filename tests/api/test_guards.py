"""How results are judged against guards, and what is said of it. No model takes part."""

import random
from statistics import mean

import pytest

from tests.api.effort import SCALE
from tests.support import guards
from tests.support.api import RANDOM, StudyApi, expect, faults, problem, spec
from tests.support.commands import nextbest
from tests.support.guards import FIELDS, GROUPS, LIVE, PARAMETERS, RELATIVE, simulated, told
from tests.support.histories import drawn, limit, row

ABSOLUTE = limit("cover", at_least=9, each=True)
EDGE = {"source": "A", "target": "B"}


@pytest.fixture
def guarded(create):
    def guarded(*constraints, **fields):
        fields = FIELDS | {"constraints": constraints or [RELATIVE], "algorithm": RANDOM} | fields
        return create(PARAMETERS, **fields)

    return guarded


def best_of(study):
    reply = expect(study.get("/best", wait=120))
    return [entry["trial"] for entry in reply["best"]], reply["message"]


def imported(study, *rows):
    """The message, which a dry run must foretell."""
    path, body = f"{study.path}/trials", {"trials": rows}
    foretold = expect(study.http.post(path, params={"dry_run": True}, json=body))["message"]
    assert expect(study.http.post(path, json=body), 201)["message"] == foretold
    return foretold


def random_guard(rng):
    each = rng.choice([True, True, ["A"], ["B", "far"]])
    if rng.random() < 0.5:
        bounds = rng.choice([{"at_least": 0.75}, {"at_least": 0.5, "at_most": 1.25}])
        return limit(rng.choice(["cover", "level"]), relative=True, each=each, **bounds)
    return rng.choice(
        [limit("cover", at_least=7, each=each), limit("level", at_most=-7, each=each)]
    )


def random_result(rng, tasks):
    def part():
        amounts = {
            "cover": rng.choice([6, *range(8, 12)]),
            "level": -rng.choice([6, *range(8, 12)]),
        }
        return {metric: amount for metric, amount in amounts.items() if rng.random() < 0.95}

    names = [name for name in ("A", "B", "far") if rng.random() < 0.95]
    parts = {name: part() for name in names + ["new"] * (rng.random() < 0.05)}
    result = row(LIVE | {"A.tilt": rng.randrange(5), "B.tilt": rng.randint(2, 3)}, rng.random())
    result["parameters"] = LIVE if rng.random() < 0.2 else result["parameters"]
    return result | {"parts": parts if rng.random() < 0.9 else None, "task": rng.choice(tasks)}


@pytest.mark.parametrize("seed", range(8 * SCALE))
def test_best_and_the_table_follow_any_history_of_results_and_exclusions(guarded, seed):
    rng, rows, verdicts = random.Random(seed), [], set()
    limits = [random_guard(rng) for _ in range(1 + seed % 2)]
    tasks = ["day", "night"] if seed % 4 == 3 else [None]
    items = [{"name": task} for task in tasks]
    study = guarded(*limits, tasks={"goal": "per_task", "items": items} if any(tasks) else None)

    def is_safe(each):
        return guards.keeps(limits, rows, LIVE, each["parameters"], each["task"])

    def value(each):
        same = guards.replicates(rows, each["parameters"], each["task"])
        return mean(result["value"] for result in same)

    for _ in range(12):
        if rows and rng.random() < 0.3:
            number = rng.randint(1, len(rows))
            rows[number - 1]["excluded"] = not rows[number - 1].get("excluded")
            expect(study.exclude({"number": number}, rows[number - 1]["excluded"]))
        else:
            rows += (new := [random_result(rng, tasks) for _ in range(rng.randint(1, 4))])
            imported(study, *new)
        safe = [each for each in rows if guards.counts(each) and is_safe(each)]
        on_tasks = ([each for each in safe if each["task"] == task] for task in tasks)
        leaders = [max(own, key=value) for own in on_tasks if own]
        numbers, message = best_of(study)
        assert [(rows[n - 1]["parameters"], rows[n - 1]["task"]) for n in numbers] == [
            (each["parameters"], each["task"]) for each in leaders
        ]
        assert message or len(leaders) == len(tasks)
        served = {each["task"] for each in leaders}
        for shown in expect(study.http.get(f"/dashboard/studies/{study.name}/table"))["items"]:
            if guards.counts(each := rows[shown["number"] - 1]) and each["task"] in served:
                assert shown["breaks_constraint"] == (not is_safe(each))
                verdicts.add(is_safe(each))
    assert verdicts == {False, True}


def test_the_total_need_not_be_told_and_does_not_count(guarded):
    study = guarded()
    shifted = told(3, 5, A=8, B=100)
    assert imported(study, told(2, 1, A=10, B=10), shifted, told(1, 2, A=9, B=9)) is None
    assert best_of(study) == ([3], None)


def test_plain_parts_are_the_first_objective_s_whichever_way_it_goes(guarded):
    guard = limit("reward", at_most=1, relative=True, each=["A"])
    study = guarded(guard, objectives={"reward": "minimize"})
    amounts = {2: (-5, -5), 3: (-4, -9), 4: (-5, -6)}
    study.add(*(told(n, a + b) | {"parts": {"A": a, "B": b}} for n, (a, b) in amounts.items()))
    assert best_of(study) == ([3], None)


def test_with_nothing_safe_the_nearest_result_s_worst_parts_are_named(guarded):
    study = guarded(ABSOLUTE)
    study.add(told(2, 1, A=1, B=2, C=3), told(3, 2, A=8.5, B=4, C=10))
    numbers, message = best_of(study)
    assert numbers == []
    assert (
        "Trial 2 comes nearest to keeping the guards, but its 'cover' is 4 in 'B' (must be at "
        "least 9) and 8.5 in 'A' (must be at least 9)."
    ) in message


def test_without_any_parts_nothing_is_best_and_the_reader_learns_what_to_tell(guarded):
    study = guarded(ABSOLUTE)
    total = row(LIVE, {"reward": 1, "cover": 40}, parts={"A": 1})
    assert "trial 1 has no parts of 'cover'" in imported(study, total)
    numbers, message = best_of(study)
    assert (numbers, '`parts` such as {"NAME": {"cover": ...}}' in message) == ([], True)


def test_a_better_result_that_lacks_a_part_is_passed_over_with_a_word(guarded):
    study = guarded()
    message = imported(study, told(2, 1, A=10, B=10), told(3, 5, A=10), told(1, 0, B=10))
    assert "Trials 2 and 3 cannot be best" in message
    numbers, message = best_of(study)
    assert (numbers, message.startswith("Trial 2 might be better")) == ([1], True)
    assert "lacks the 'cover' of 'B'" in message
    study.add(told(3, 5, A=10, B=10))
    assert best_of(study) == ([4], None)


@pytest.mark.parametrize(
    ("limits", "parts", "words"),
    [
        ([RELATIVE], {}, "has no parts of 'cover'"),
        ([RELATIVE, limit("cover", at_least=1, each=["A"])], {}, "has no parts of 'cover'"),
        ([RELATIVE | {"each": ["A", "B"]}], {"A": 10}, "lacks the 'cover' of 'B'"),
    ],
)
def test_nothing_is_best_until_the_baseline_has_its_parts(guarded, limits, parts, words):
    study = guarded(*limits)
    advice = f"need the baseline's parts, and its result {words}. Import it again"
    assert advice in imported(study, told(2, 1, **parts), told(3, 5, A=5, B=10))
    numbers, message = best_of(study)
    assert (numbers, advice in message, advice in study.plan()["message"]) == ([], True, True)
    assert "baseline" not in imported(study, told(2, 1, A=10, B=10))
    assert best_of(study) == ([3], None)


def test_a_part_that_the_baseline_lacks_is_not_guarded_and_that_is_said(guarded):
    study = guarded()
    words = "Trial 2 has parts that the baseline's result lacks, so no relative guard holds for "
    words += "them: the 'cover' of 'B'."
    assert imported(study, told(2, 1, A=10), told(3, 5, A=10, B=0)) == words
    assert best_of(study) == ([2], words)


def test_a_new_part_is_owed_by_every_result_until_it_is_excluded(guarded):
    study = guarded(ABSOLUTE)
    study.add(told(3, 5, A=10))
    assert "Earlier results lack the 'cover' of 'b'" in imported(study, told(2, 1, A=10, b=10))
    numbers, message = best_of(study)
    assert (numbers, "trial 1 lacks the 'cover' of 'b'" in message) == ([2], True)
    expect(study.exclude({"number": 2}))
    assert best_of(study) == ([1], None)


def test_an_average_is_best_only_once_it_is_safe_on_every_task(guarded):
    study = guarded(ABSOLUTE, tasks={"goal": "average", "items": [{"name": "d"}, {"name": "n"}]})
    study.add(told(3, 5, A=10) | {"task": "d"})
    numbers, message = best_of(study)
    assert (numbers, "until its configuration has been run on 'n'" in message) == ([], True)
    study.add(*(told(2, 1, A=10) | {"task": task} for task in "dn"))
    assert [entry["trials"] for entry in study.best()] == [{"d": 2, "n": 3}]
    study.add(told(3, 5, A=8) | {"task": "n"})
    assert ([entry["trials"] for entry in study.best()], best_of(study)[1]) == (
        [{"d": 2, "n": 3}],
        None,
    )
    expect(study.exclude({"number": 4}))
    study.add(told(3, 5, A=9) | {"task": "n"})
    assert [entry["trials"] for entry in study.best()] == [{"d": 1, "n": 5}]


def test_an_export_brings_its_parts_and_its_best_into_another_study(http, guarded, tmp_path):
    study, file = guarded(), tmp_path / "trials.csv"
    rows = [simulated(each) for each in [LIVE, LIVE | {"A.power": 1}, LIVE | {"A.tilt": 4}]]
    study.add(*rows, told(0, 99, A=20))
    file.write_bytes(study.get("/trials", format="csv").content)
    read = expect(study.get())
    same = {key: read[key] for key in ("groups", "baseline", "constraints")}
    twin = StudyApi.create(http, f"{study.name}-twin", read["parameters"], **same)
    nextbest("import", twin.name, file, "--url", http.base_url)
    assert [each["parts"] for each in twin.trials()] == [each["parts"] for each in study.trials()]
    assert best_of(twin) == best_of(study)
    assert best_of(twin)[0] == [1]


def test_the_same_study_may_list_its_groups_and_guarded_parts_in_any_order(http, guarded, name):
    guarded(RELATIVE | {"each": ["A", "B"]})

    def again(groups, each):
        fields = FIELDS | {"groups": groups, "constraints": [RELATIVE | {"each": each}]}
        return http.post("/v1/studies", json=spec(name, PARAMETERS, algorithm=RANDOM, **fields))

    expect(again(GROUPS[::-1], ["B", "A"]), 200)
    assert "in: groups" in problem(again(GROUPS[1:], ["A", "B"]), 409)["detail"]
    assert "in: constraints" in problem(again(GROUPS, True), 409)["detail"]


def grouping(*others, **fields):
    return {"groups": [{"name": "G"} | fields, *others]}


def linking(edge):
    return {"graph": {"edges": [edge]}}


def guarding(*each, **fields):
    return {"constraints": [limit("cover", **fields), *each]}


@pytest.mark.parametrize("http", ["server"], indirect=True)
@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        (grouping({"name": "G"}), "groups", "two groups are named 'G'"),
        (grouping(parameters=["E.tilt"]), "groups", "'E.tilt', which is no parameter"),
        (grouping(parameters=["A.tilt"] * 2), "groups[0].parameters", "twice"),
        (grouping(latitude=1), "groups[0]", "both `latitude` and `longitude`"),
        (grouping(latitude=91, longitude=0), "groups[0].latitude", "at most 90"),
        (linking(EDGE | {"target": "E"}), "graph", "no group or parameter"),
        (linking(["A", "B"]), "graph.edges[0]", "must be a JSON object"),
        (linking(EDGE | {"weight": "1"}), "graph.edges[0].weight", "must be a finite number"),
        (linking(EDGE | {"source": 1}), "graph.edges[0].source", "must be a string"),
        (linking(EDGE | {"share": 1}), "graph.edges[0].share", "is not a known field"),
        (guarding(at_least=1, each=[]), "constraints[0].each", "one or more names"),
        (guarding(at_least=1, each="A"), "constraints[0].each", "must be true, or a list"),
        (guarding(at_least=1, each=["A"] * 20_001), "constraints[0].each", "20,000 parts"),
        (guarding(*[ABSOLUTE] * 32, at_least=1, each=True), "constraints", "640,000 parts"),
        (guarding(ABSOLUTE, at_most=1, each=True), "constraints", "at most 1.0 in each part"),
        (guarding(ABSOLUTE, at_most=1, each=["B"]), "constraints", "at most 1.0 in 'B'"),
        ({"baseline": None}, "constraints[0]", "without `baseline`"),
    ],
)
def test_groups_and_guards_that_make_no_sense_are_explained(http, name, fields, field, words):
    reply = http.post("/v1/studies", json=spec(name, PARAMETERS, **FIELDS | fields))
    assert words in faults(reply)[field]


def test_more_results_than_are_read_at_once_are_each_judged_by_their_own_parts(guarded):
    study = guarded(limit("cover", at_least=6, each=True))
    rows = [simulated(each) for each in drawn(PARAMETERS, 50)]
    study.add(*rows)
    safe = [r for r in rows if all(part["cover"] >= 6 for part in r["parts"].values())]
    assert study.best()[0]["metrics"]["reward"] == max(each["value"] for each in safe)
    assert max(each["value"] for each in safe) < max(each["value"] for each in rows)

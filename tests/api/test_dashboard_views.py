"""What the dashboard's pages read."""

import itertools
import math
from collections import Counter

import pytest

from nextbest.dashboard.progress import EXTREMES, MAX_DOTS
from tests.support.api import RANDOM, StudyApi, expect, faults, problem, tilts


def view(study, name="", **query):
    return expect(study.http.get(f"/dashboard/studies/{study.name}{name}", params=query))


def numbers(study, **query):
    return [row["number"] for row in view(study, "/table", **query)["items"]]


def results(*values):
    return [{"parameters": tilts(2 + 2 * n), "value": value} for n, value in enumerate(values)]


def test_pages_forbid_foreign_scripts_and_serve_only_their_own_files(http, study):
    for path, status in {
        "/": 200,
        "/docs": 200,
        f"/studies/{study.name}": 200,
        "/studies/x": 404,
    }.items():
        reply = http.get(path)
        assert reply.status_code == status
        assert "default-src 'none'; script-src 'self';" in reply.headers["content-security-policy"]
    assert http.get("/static/main.js").headers["content-encoding"] == "gzip"
    tag = http.head("/static/plotly.min.js").headers["etag"]
    assert http.get("/static/plotly.min.js", headers={"if-none-match": tag}).status_code == 304
    problem(http.get("/static/%2E%2E/files.py"), 404)


def test_a_summary_follows_results_and_exclusions(create):
    study = create(baseline=tilts(), objectives={"cost": "minimize"})
    _, best, _ = study.add(*results(5, 1, 3))
    before = view(study)["summary"]
    assert before["objectives"] == [
        {"name": "cost", "direction": "minimize", "baseline": 5, "best": 1}
    ]
    assert view(study)["summary"] == before
    study.exclude(best)
    after = view(study)["summary"]
    assert (after["objectives"][0]["best"], after["results"]) == (3, 2)
    assert after["results_version"] > before["results_version"]
    listed = expect(study.http.get("/dashboard/studies", params={"search": study.name.upper()}))
    assert listed["items"] == [after]


def test_an_ask_and_a_lapsed_lease_show_without_outdating_the_results(create):
    study = create(algorithm=RANDOM, budget=5)
    study.add(*results(1))
    before = view(study)["summary"]
    pending, lapsed = study.ask_one(), study.ask_and_let_expire()
    after = view(study)["summary"]
    assert (after["spent"], after["results_version"]) == (1, before["results_version"])
    assert after["version"] != before["version"]
    assert numbers(study, only="pending") == [pending["number"]]
    assert numbers(study, only="expired") == [lapsed["number"]]


def test_the_best_so_far_skips_what_is_excluded_or_breaks_a_constraint(create):
    study = create(constraints=[{"type": "metric", "metric": "reward", "at_most": 8}])
    *_, wrong, _ = study.add(*results(2, 1, 9, 7, 3))
    assert view(study, "/progress")["best_so_far"][0]["values"] == [2, 7]
    study.exclude(wrong)
    progress = view(study, "/progress")
    assert progress["best_so_far"] == [
        {"objective": 0, "task": None, "numbers": [1, 5], "values": [2, 3]}
    ]
    assert [dot["number"] for dot in progress["dots"] if dot["kind"] == "breach"] == [3]


def test_the_table_holds_replicates_to_a_limit_by_their_mean(create):
    study = create(constraints=[{"type": "metric", "metric": "reward", "at_most": 2}])
    runs = [(2, 1.9), (2, 5), (4, 2.1), (4, 1)]
    study.add(*({"parameters": tilts(a), "value": value} for a, value in runs))
    rows = view(study, "/table", descending=False)["items"]
    assert [row["breaks_constraint"] for row in rows] == [True, True, False, False]


def test_no_result_is_called_infeasible_while_the_baseline_has_none(create):
    relative = {"type": "metric", "metric": "reward", "at_least": 1, "relative": True}
    study = create(baseline=tilts(10), constraints=[relative])
    study.add(*results(1))
    progress = view(study, "/progress")
    assert (progress["dots"][0]["kind"], progress["best_so_far"]) == ("result", [])


def test_a_long_history_is_thinned_evenly_but_keeps_its_outliers(http, name):
    study = StudyApi.create(http, name, [{"name": "x", "type": "integer", "low": 0, "high": 9999}])
    size, outlier = MAX_DOTS + 200, 998
    study.add(
        *({"parameters": {"x": x}, "value": -1e6 if x == outlier else x} for x in range(size))
    )
    progress = view(study, "/progress")
    (steps,) = progress["best_so_far"]
    assert (
        max(len(progress["dots"]), len(steps["values"]))
        <= MAX_DOTS + 2 * EXTREMES
        < progress["results"]
    )
    assert outlier + 1 in {dot["number"] for dot in progress["dots"]}
    assert steps["values"][-1] == size - 1
    turns = Counter(dot["number"] % 3 for dot in progress["dots"])
    assert min(turns.values()) > 0.3 * MAX_DOTS


def test_the_table_sorts_across_pages_with_blanks_last(study):
    text = "Traceback" + "x" * 999 + "KeyError"
    study.add(*results(2, 9, 4), {"parameters": tilts(8), "status": "failed", "message": text})
    assert numbers(study, sort="metric.0") == [2, 3, 1, 4]
    assert numbers(study, sort="metric.0", descending=False, offset=1, limit=2) == [3, 2]
    assert numbers(study, sort="parameter.0") == [4, 3, 2, 1]
    (failure,) = view(study, "/table", only="without_result")["items"]
    assert failure["message"] == f"{text[:60]} … {text[-120:]}"
    assert "sort" in faults(study.http.get(f"/dashboard/studies/{study.name}/table?sort=metric.1"))


@pytest.mark.parametrize("side", [1, 6])
def test_a_drawing_puts_neighbours_close_and_no_two_parameters_on_one_spot(http, name, side):
    cells = list(itertools.product(range(side), repeat=2))
    pairs = [pair for pair in itertools.permutations(cells, 2) if math.dist(*pair) <= 1]
    edges = [{"source": str(a), "target": str(b), "weight": 1e308} for a, b in pairs]
    parameters = [{"name": str(cell), "type": "boolean"} for cell in [*cells, "alone", "too"]]
    drawing = view(StudyApi.create(http, name, parameters, graph={"edges": edges}), "/drawing")
    positions, linked = drawing["positions"], {(one, other) for one, other, _ in drawing["edges"]}
    assert len(linked) == drawing["total_edges"] == len(pairs) // 2
    for one, other in itertools.combinations(range(len(positions)), 2):
        distance = math.dist(positions[one], positions[other])
        assert distance < 1.5 if (one, other) in linked else distance > 0.5

from playwright.sync_api import expect

from nextbest.dashboard import curves
from tests.api.kinds.test_early_stopping import LINE, finished
from tests.support.api import RANDOM, StudyApi, faults


def test_curves_are_drawn_by_how_their_runs_ended_and_follow_a_running_one(page, visit):
    study = visit([finished(1, 1), finished(2, 2), finished(3, 0, last=2)], LINE, algorithm=RANDOM)
    expect(page.locator("#curves .legendtext")).to_have_text(["Stopped", "Complete", "Best"])
    study.act(study.ask_one(), "report", step=1, value=5)
    expect(page.locator("#curves .legendtext")).to_have_count(4, timeout=15_000)
    lengths = page.locator("#curves [data-plot]").evaluate("p => p.data.map(c => c.x.length)")
    assert lengths == [2, 12, 1, 12]


def test_the_view_is_bounded_keeps_the_best_and_cuts_off_a_run_that_blew_up(http, name):
    study = StudyApi.create(http, name, LINE)
    reports = [{"step": step, "value": -step * 1e9} for step in range(150)]
    others = [finished(x, 1) for x in range(1, 120)]
    study.add(finished(0, 9), *others, finished(200, 0, last=1, reports=reports))
    view = http.get(f"/dashboard/studies/{name}/curves").json()
    assert (view["total"], len(view["curves"])) == (121, curves.LATEST_CURVES + 1)
    longest, *_, best = view["curves"]
    assert (best["number"], best["is_best"]) == (1, True)
    assert (len(longest["steps"]), longest["steps"][-1]) == (curves.MAX_POINTS, 149)
    assert -20 < view["range"][0] < 9 < view["range"][1]
    assert "metric" in faults(http.get(f"/dashboard/studies/{name}/curves?metric=other"))

import json

from prometheus_client.parser import text_string_to_metric_families

from tests.support.api import StudyApi, connect, expect
from tests.support.processes import wait_until


def scrape(http):
    families = text_string_to_metric_families(http.get("/metrics").text)
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


def test_metrics_follow_asks_fits_and_trials(http, study):
    before = scrape(http)
    study.run(7)
    after = scrape(http)
    grown = {key: after[key] - before[key] for key in after}
    assert grown["nextbest_trials", "complete"] == grown["nextbest_ask_seconds_count",] == 7
    assert grown["nextbest_fit_seconds_count",] == 1
    assert grown["nextbest_fit_seconds_sum",] > 0
    assert grown["nextbest_fallbacks_total",] == 0
    assert after["nextbest_workers",] >= 1


def test_metrics_show_a_queue_that_nobody_serves(idle_http, idle_study):
    before = scrape(idle_http)
    expect(idle_study.post("/ask", wait=0), 202)
    after = scrape(idle_http)
    assert after["nextbest_queue_depth",] == before["nextbest_queue_depth",] + 1
    assert after["nextbest_workers",] == 0


def test_an_ask_can_be_followed_through_the_log(server, name):
    with connect(server.url) as http:
        study = StudyApi.create(http, name)
        reply = http.post(f"{study.path}/ask", headers={"x-request-id": name})
    ask_id = expect(reply)["id"]
    assert reply.headers["x-request-id"] == name

    def lines():
        found = [json.loads(line) for line in server.log.splitlines() if ask_id in line]
        return len(found) == 2 and {line["event"]: line for line in found}

    logged = wait_until(lines)
    assert logged["request"].items() >= {"request_id": name, "study": name, "status": 200}.items()
    assert logged["round"].items() >= {"study": name, "job_ids": [ask_id]}.items()

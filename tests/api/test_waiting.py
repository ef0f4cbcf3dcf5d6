from concurrent.futures import ThreadPoolExecutor

from tests.support.api import expect, problem, tilts


def test_an_ask_that_is_not_ready_is_a_202_to_be_fetched_later(study):
    accepted = study.post("/ask", count=200, wait=0)
    assert expect(accepted, 202).items() >= {"status": "running", "trials": []}.items()
    done = expect(study.http.get(accepted.headers["location"], params={"wait": 120}))
    assert (done["status"], len(done["trials"])) == ("done", 200)


def test_with_no_worker_the_ask_and_readiness_say_so(idle_http, idle_study):
    assert "No worker" in expect(idle_study.post("/ask", wait=0.01), 202)["message"]
    assert problem(idle_http.get("/readyz"), 503)["code"] == "no_worker"
    expect(idle_http.get("/healthz"))


def test_the_same_key_joins_a_running_ask(idle_study):
    first, second = (expect(idle_study.post("/ask", key="k", wait=0), 202) for _ in range(2))
    assert first["id"] == second["id"]


def test_queued_rows_need_no_worker(idle_study):
    idle_study.add({"parameters": tilts(4)})
    assert idle_study.ask_one()["parameters"] == tilts(4)


def test_closing_a_study_answers_its_waiting_asks(idle_study):
    ask = expect(idle_study.post("/ask", wait=0), 202)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(idle_study.get, f"/asks/{ask['id']}", wait=120)
        expect(idle_study.patch(state="closed"))
        assert expect(waiting.result())["reason"] == "closed"


def test_deleting_a_study_ends_its_waiting_asks(idle_http, idle_study):
    ask = expect(idle_study.post("/ask", wait=0), 202)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(idle_study.get, f"/asks/{ask['id']}", wait=120)
        idle_http.delete(idle_study.path)
        problem(waiting.result(), 404)


def test_a_queued_row_or_a_release_answers_a_waiting_ask(idle_study):
    def after(action):
        ask = expect(idle_study.post("/ask", wait=0), 202)
        action()
        (trial,) = expect(idle_study.get(f"/asks/{ask['id']}", wait=0))["trials"]
        return trial

    queued = after(lambda: idle_study.add({"parameters": tilts(4)}))
    assert after(lambda: idle_study.act(queued, "release"))["origin"] == "retry"

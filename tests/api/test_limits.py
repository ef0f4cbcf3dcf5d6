import gzip
import json

import pytest

from tests.support.api import TILTS, expect, faults, problem, spec, tilts

JSON = {"content-type": "application/json"}


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    ("fields", "limit"),
    [
        ({"parameters": [{}] * 20_001}, "20,000 parameters"),
        ({"parameters": [TILTS[0] | {"values": [0] * 10_001}]}, "10,000 values"),
        ({"graph": {"edges": [{}] * 400_001}}, "400,000 edges"),
        ({"groups": [{}] * 20_001}, "20,000 groups"),
    ],
    ids=["parameters", "values", "edges", "groups"],
)
def test_a_spec_past_a_limit_names_it(http, name, fields, limit):
    assert limit in problem(http.post("/v1/studies", json=spec(name) | fields), 422)["detail"]


def test_asks_and_imports_past_a_limit_name_it(study):
    assert "256" in faults(study.post("/ask", count=257))["count"]
    assert "120" in faults(study.post("/ask", wait=121))["wait"]
    assert "10,000" in faults(study.post("/trials", trials=[{}] * 10_001))["trials"]


def test_metadata_is_limited_in_size_and_depth(study):
    largest = {"a": "x" * (65_536 - len('{"a":""}'))}
    assert study.ask_one(metadata=largest)["metadata"] == largest
    assert "64 KiB" in faults(study.post("/ask", metadata={"ab": largest["a"]}))["metadata"]
    assert study.ask_one(metadata=nested(16))["metadata"] == nested(16)
    assert "16 levels" in faults(study.post("/ask", metadata=nested(17)))["metadata"]


def test_a_body_past_the_limit_is_refused_even_when_it_is_chunked(http):
    chunks = [b" " * 2**20] * 49
    for content in (b"".join(chunks), iter(chunks)):
        reply = http.post("/v1/studies", content=content, headers=JSON)
        assert "48 MiB" in problem(reply, 413)["detail"]


def test_a_body_nested_beyond_reason_is_refused(study):
    body = '{"metadata": {"a": ' + "[" * 100_000 + "]" * 100_000 + "}}"
    assert "body" in faults(study.http.post(f"{study.path}/ask", content=body, headers=JSON))


@pytest.mark.parametrize("idle_http", ["sqlite"], indirect=True)
def test_a_study_takes_no_more_than_1000_unanswered_asks(idle_study):
    for _ in range(1_000):
        expect(idle_study.post("/ask", wait=0), 202)
    refusal = idle_study.post("/ask", wait=0)
    assert "1,000" in problem(refusal, 429)["detail"]
    assert refusal.headers["retry-after"]
    expect(idle_study.patch(state="closed"))
    assert idle_study.ask()["reason"] == "closed"


def test_trials_that_are_promised_count_towards_the_limit_of_a_study(idle_study):
    for _ in range(390):
        expect(idle_study.post("/ask", count=256, wait=0), 202)
    assert problem(idle_study.post("/ask", count=161, wait=0), 422)["code"] == "study_full"
    rows = [{"parameters": tilts(), "value": 1}] * 161
    assert "100,000" in faults(idle_study.post("/trials", trials=rows))["trials"]
    assert len(idle_study.add(*rows[:160])) == 160


@pytest.mark.parametrize("content_type", [None, "text/plain", "application/x-www-form-urlencoded"])
def test_a_body_must_be_declared_as_json(http, name, content_type):
    headers = {"content-type": content_type} if content_type else {}
    problem(http.post("/v1/studies", content=json.dumps(spec(name)), headers=headers), 415)


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"null", b'"\xff"'])
def test_a_body_that_is_no_json_object_is_explained(http, body):
    assert list(faults(http.post("/v1/studies", content=body, headers=JSON))) == ["body"]


def test_a_compressed_body_is_explained(http, name):
    body, headers = gzip.compress(json.dumps(spec(name)).encode()), {"content-encoding": "gzip"}
    refusal = problem(http.post("/v1/studies", content=body, headers=JSON | headers), 415)
    assert "uncompressed" in refusal["detail"]


def test_a_body_may_start_with_a_byte_order_mark(http, name):
    body = json.dumps(spec(name)).encode("utf-8-sig")
    expect(http.post("/v1/studies", content=body, headers=JSON), 201)


def test_metrics_are_limited_in_a_trial_and_in_the_columns_of_an_export(idle_study):
    def row(prefix, count):
        metrics = {f"{prefix}{n}": n for n in range(count)}
        return {"parameters": tilts(), "value": 1, "metrics": metrics}

    refusal = faults(idle_study.post("/trials", trials=[row("a", 10_001)]))
    assert "10,000 metrics" in refusal["trials[0].metrics"]
    idle_study.add(row("a", 10_000))
    assert idle_study.get("/trials", format="csv").status_code == 200
    idle_study.add(row("b", 1))
    assert "10,000 columns" in faults(idle_study.get("/trials", format="csv"))["format"]


def test_a_route_that_takes_no_fields_ignores_none(study):
    assert "body" in faults(study.act(study.ask_one(), "heartbeat", lease_seconds=5))


def test_a_health_check_holds_no_body_however_it_is_sent(http):
    padded = [b"{", b" " * 2**11, b"}"]
    for content in (b"".join(padded), iter(padded)):
        assert "body" in faults(http.request("GET", "/healthz", content=content, headers=JSON))

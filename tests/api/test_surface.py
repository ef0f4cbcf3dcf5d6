import pytest

from tests.support.api import expect, problem


def test_a_working_server_is_healthy_and_ready(http):
    assert expect(http.get("/healthz")) == expect(http.get("/readyz")) == {"status": "ok"}


def test_unknown_routes_and_methods_are_problem_documents(http):
    assert problem(http.get("/v2"), 404)["code"] == "not_found"
    assert problem(http.put("/healthz"), 405)["code"] == "method_not_allowed"
    problem(http.get("/v1/studies/%00"), 404)


def test_a_wrong_method_is_answered_with_all_the_right_ones(study):
    assert study.http.put(study.path).headers["allow"] == "DELETE, GET, HEAD, PATCH"


@pytest.mark.parametrize("host", ["site.example", "localhost.site.example", "a@localhost", "["])
def test_a_foreign_host_header_is_refused(http, host):
    assert problem(http.get("/v1/studies", headers={"host": host}), 400)["code"] == (
        "host_not_allowed"
    )


@pytest.mark.parametrize("host", ["localhost", "LocalHost:9", "127.0.0.1:9", "[::1]:9"])
def test_loopback_names_are_accepted(http, host):
    expect(http.get("/v1/studies", params={"limit": 1}, headers={"host": host}))


@pytest.mark.parametrize("origin", ["https://site.example", "http://localhost:1", "null"])
def test_a_page_on_another_origin_can_change_nothing(http, study, origin):
    problem(http.post(f"{study.path}/ask", headers={"origin": origin}), 403)
    assert study.trials() == []
    expect(http.post(f"{study.path}/ask", headers={"origin": str(http.base_url)}))


def test_every_openapi_example_runs_as_it_stands(http):
    paths = expect(http.get("/openapi.json"))["paths"]
    operations = {
        operation["operationId"]: (method, path, operation)
        for path, methods in paths.items()
        for method, operation in methods.items()
        if "requestBody" in operation
    }

    def examples_of(operation_id):
        return operations[operation_id][2]["requestBody"]["content"]["application/json"]["examples"]

    def send(operation_id, example=None):
        method, path, operation = operations[operation_id]
        values = {
            parameter["name"]: next(iter(parameter["examples"].values()))["value"]
            for parameter in operation.get("parameters", [])
            if parameter["in"] == "path"
        }
        example = example or next(iter(examples_of(operation_id).values()))
        reply = http.request(method, path.format(**values), json=example["value"])
        assert reply.status_code in (200, 201), reply.text

    loop = ["create_study", "ask", "tell_trial"]
    for operation_id in operations:
        place = "tell_trial" if operation_id == "report_progress" else operation_id
        earlier = loop[: loop.index(place)] if place in loop else loop
        for example in examples_of(operation_id).values():
            http.delete("/v1/studies/north")
            for step in earlier:
                send(step)
            send(operation_id, example)
    assert len(operations) == 9

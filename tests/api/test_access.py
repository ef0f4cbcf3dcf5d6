import json
from pathlib import Path

import pytest

from nextbest.dashboard.files import PAGE
from tests.support.api import StudyApi, connect, expect, problem, spec, tilts
from tests.support.commands import nextbest, refused
from tests.support.server import Server

SIMULATOR_ROUTES = {
    "ask",
    "tell_trial",
    "tell_trials",
    "report_progress",
    "renew_lease",
    "release_trial",
}


class Locked:
    """A server whose first token was created while it was running."""

    def __init__(self, server, http):
        self.server, self.http = server, http
        self.admin = self.token("first", "admin")

    def token(self, name, role, *studies):
        limits = [word for study in studies for word in ("--study", study)]
        command = ["token", "create", name, "--role", role, *limits]
        (token,) = nextbest(*command, "--database", self.server.database).splitlines()
        return {"authorization": f"Bearer {token}"}

    def routes(self, study="s"):
        for path, methods in expect(self.http.get("/openapi.json", headers=self.admin))[
            "paths"
        ].items():
            for method, operation in methods.items():
                yield operation["operationId"], method, path.format(study=study, number=1, id=1)


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def locked(request, tmp_path_factory):
    database = tmp_path_factory.mktemp("locked") / "studies.db"
    if request.param == "postgres":
        database = request.getfixturevalue("postgres").new_database()
    with Server(database, "--workers", "0") as server, connect(server.url) as http:
        expect(http.get("/v1/studies"))
        yield Locked(server, http)


def test_every_route_but_the_health_checks_needs_a_token(locked):
    others = [("", "get", path) for path in ("/", "/docs", "/openapi.json", "/nowhere")]
    open_paths = {
        path
        for _, method, path in [*locked.routes(), *others]
        if locked.http.request(method, path).status_code != 401
    }
    assert open_paths == {"/healthz", "/readyz"}


@pytest.mark.parametrize("header", ["Bearer", "Bearer nb_wrong", "Basic YTpi", b"Bearer \xff"])
def test_a_wrong_token_is_refused_without_being_repeated(locked, header):
    reply = locked.http.get("/v1/studies", headers={"authorization": header})
    assert "nb_wrong" not in problem(reply, 401)["detail"]
    assert reply.headers["www-authenticate"] == "Bearer"


def test_only_an_admin_corrects_a_result(locked, name):
    expect(locked.http.post("/v1/studies", json=spec(name), headers=locked.admin), 201)
    path, simulator = f"/v1/studies/{name}", locked.token(name, "simulator")
    rows = {"trials": [{"parameters": tilts(), "value": 1}]}
    expect(locked.http.post(f"{path}/trials", json=rows, headers=locked.admin), 201)
    tell = {"value": 2, "replace": True}
    for route, body in (("trials/1/tell", tell), ("tell", {"results": [tell | {"trial": 1}]})):
        refusal = problem(locked.http.post(f"{path}/{route}", json=body, headers=simulator), 403)
        assert refusal["code"] == "role_too_low"
    told = expect(locked.http.post(f"{path}/trials/1/tell", json=tell, headers=locked.admin))
    assert [each["metrics"] for each in told["replaced"]] == [{"reward": 1}]


@pytest.mark.parametrize("role", ["viewer", "simulator", "admin"])
def test_each_role_reaches_exactly_its_routes(locked, name, role):
    headers = locked.token(name, role)
    for operation, method, path in locked.routes():
        allowed = (
            method == "get"
            or operation == "predict"
            or role == "admin"
            or (role == "simulator" and operation in SIMULATOR_ROUTES)
        )
        status = locked.http.request(method, path, headers=headers).status_code
        assert (status not in (401, 403)) == allowed, operation


def test_a_token_for_some_studies_sees_and_touches_no_other(locked, name):
    mine, theirs = f"{name}-mine", f"{name}-theirs"
    expect(locked.http.post("/v1/studies", json=spec(theirs), headers=locked.admin), 201)
    with connect(locked.server.url, headers=locked.token(name, "admin", mine)) as http:
        StudyApi.create(http, mine).add({"parameters": tilts(), "value": 1})
        assert [study["name"] for study in expect(http.get("/v1/studies"))["items"]] == [mine]
        problem(http.post("/v1/studies", json=spec(theirs)), 403)
        problem(http.get("/metrics"), 403)
        for _, method, path in locked.routes(theirs):
            if theirs in path:
                assert problem(http.request(method, path), 403)["code"] == "study_not_allowed"


def test_a_warm_start_needs_access_to_the_earlier_study(locked, name):
    earlier, later = f"{name}-earlier", spec(name, warm_start=f"{name}-earlier")
    expect(locked.http.post("/v1/studies", json=spec(earlier), headers=locked.admin), 201)
    narrow = locked.token(name, "admin", name)
    assert (
        earlier
        in problem(locked.http.post("/v1/studies", json=later, headers=narrow), 403)["detail"]
    )
    wide = locked.token(earlier, "admin", name, earlier)
    expect(locked.http.post("/v1/studies", json=later, headers=wide), 201)


def test_with_a_token_any_host_name_is_accepted(locked):
    host = {"host": "nextbest.example"}
    expect(locked.http.get("/v1/studies", headers=locked.admin | host))
    expect(locked.http.get("/healthz", headers=host))
    problem(locked.http.get("/v1/studies", headers=host), 401)


def test_a_revoked_token_stops_working_and_frees_its_name(locked, name):
    database = ["--database", locked.server.database]
    headers = locked.token(name, "viewer")
    assert "exists" in refused("token", "create", name, "--role", "admin", *database)
    expect(locked.http.get("/v1/studies", headers=headers))
    nextbest("token", "revoke", name, *database)
    locked.token(name, "viewer")
    assert problem(locked.http.get("/v1/studies", headers=headers), 401)["code"] == "token_invalid"
    assert "revoked" in nextbest("token", "list", *database)


def test_revoking_the_last_token_does_not_reopen_the_server(tmp_path):
    database = tmp_path / "studies.db"
    nextbest("token", "create", "only", "--role", "admin", "--database", database)
    nextbest("token", "revoke", "only", "--database", database)
    with Server(database, "--workers", "0") as server, connect(server.url) as http:
        problem(http.get("/v1/studies"), 401)


def test_no_token_reaches_a_log_an_error_or_the_disk(locked):
    token = locked.admin["authorization"].removeprefix("Bearer ")
    database = locked.server.database
    texts = [
        locked.http.get("/v1/studies", params={"token": token}, headers=locked.admin).text,
        refused("token", "revoke", token, "--database", database),
        nextbest("token", "list", "--database", database),
        locked.server.log,
    ]
    if Path(database).exists():
        texts += [file.read_text("latin-1") for file in Path(database).parent.iterdir()]
    assert not any(token in text for text in texts)
    assert "first" in {json.loads(line).get("caller") for line in locked.server.log.splitlines()}


@pytest.mark.parametrize("view", ["", "/outline", "/progress", "/drawing", "/table"])
def test_the_dashboards_views_need_a_token_for_their_study(locked, name, view):
    mine, theirs = f"{name}-mine", f"{name}-theirs"
    for study in (mine, theirs):
        expect(locked.http.post("/v1/studies", json=spec(study), headers=locked.admin), 201)
    problem(locked.http.get(f"/dashboard/studies/{mine}{view}"), 401)
    with connect(locked.server.url, headers=locked.token(name, "viewer", mine)) as http:
        expect(http.get(f"/dashboard/studies/{mine}{view}"))
        problem(http.get(f"/dashboard/studies/{theirs}{view}"), 403)
        listed = expect(http.get("/dashboard/studies"))
        assert ([study["name"] for study in listed["items"]], listed["total"]) == ([mine], 1)


def test_a_browser_without_a_token_gets_the_same_empty_page_at_every_address(locked, name):
    expect(locked.http.post("/v1/studies", json=spec(name), headers=locked.admin), 201)
    browser = {"accept": "text/html"}
    paths = ["/", "/docs", f"/studies/{name}", "/studies/unknown"]
    replies = [locked.http.get(path, headers=browser) for path in paths]
    pages = {(reply.status_code, reply.text.replace("../", "")) for reply in replies}
    assert pages == {(401, PAGE.read_text().replace("${root}", ""))}
    problem(locked.http.get("/v1/studies", headers=browser), 401)
    assert locked.http.get("/static/main.js").status_code == 200
    problem(locked.http.get("/static/../v1/studies"), 401)

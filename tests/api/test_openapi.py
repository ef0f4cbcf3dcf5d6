"""The OpenAPI document against the server that it describes."""

import jsonschema_rs
import pytest
import schemathesis
from hypothesis import example, given
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from nextbest import limits
from tests.api.effort import effort
from tests.support.api import RANDOM, StudyApi, connect, expect, tilts

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
    checks.negative_data_rejection,
]
ANNOTATIONS = {"title", "description", "default", "discriminator"}
KEYWORDS = {
    *("$ref", "type", "format", "const", "enum", "anyOf", "oneOf"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("minLength", "maxLength", "pattern", "items", "minItems", "maxItems", "uniqueItems"),
    *("properties", "required", "additionalProperties", "propertyNames"),
    *("minProperties", "maxProperties"),
}


@pytest.fixture(scope="module")
def document(idle_sqlite_server):
    with connect(idle_sqlite_server.url) as http:
        return expect(http.get("/openapi.json"))


def subschemas(schema):
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", [])]
    inner += [schema.get(key) for key in ("items", "additionalProperties", "propertyNames")]
    for each in inner:
        if isinstance(each, dict):
            yield from subschemas(each)


def test_schemas_use_only_keywords_that_json_schema_knows(document):
    schemathesis.openapi.from_dict(document).validate()
    for schema in document["components"]["schemas"].values():
        jsonschema_rs.meta.validate(schema)
        assert {key for part in subschemas(schema) for key in part} <= KEYWORDS | ANNOTATIONS


@pytest.mark.parametrize(
    ("field", "keyword", "bound"),
    [
        ("StudySpec.parameters", "maxItems", limits.PARAMETERS),
        ("StudySpec.parameters", "minItems", 1),
        ("StudySpec.objectives", "maxProperties", limits.OBJECTIVES),
        ("StudySpec.seed", "exclusiveMaximum", 2**63),
        ("StudyChanges.budget", "minimum", 1),
        ("Ordinal.values", "maxItems", limits.LISTED_VALUES),
        ("Ordinal.values", "type", ["number", "string"]),
        ("Categorical.values", "uniqueItems", True),
        ("StudySpec.constraints", "maxItems", limits.CONSTRAINTS),
        ("Permutation.items", "maxItems", limits.PERMUTED_ITEMS),
        ("TaskSet.items", "maxItems", limits.TASKS),
        ("Tell.parts", "maxProperties", limits.PARTS),
        ("Graph.edges", "maxItems", limits.EDGES),
        ("AskRequest.count", "maximum", limits.TRIALS_PER_ASK),
        ("AskRequest.wait", "maximum", limits.WAIT_SECONDS),
        ("AskRequest.lease_seconds", "exclusiveMinimum", 0),
        ("Tell.metrics", "maxProperties", limits.METRICS),
        ("Tell.message", "maxLength", limits.MESSAGE_CHARACTERS),
        ("ImportRequest.trials", "maxItems", limits.TRIALS_PER_IMPORT),
        ("ImportRow.parameters", "maxProperties", limits.PARAMETERS),
    ],
)
def test_a_request_schema_states_its_bounds(document, field, keyword, bound):
    model, name = field.split(".")
    schema = document["components"]["schemas"][model]["properties"][name]
    assert bound in [part.get(keyword) for part in subschemas(schema)]


class Targets:
    """Real studies, asks and trials, since generated names would only ever find a 404."""

    def __init__(self, http, name):
        self.http, self.name = http, name
        self.renew()

    def renew(self):
        self.http.delete(f"/v1/studies/{self.name}")
        study = StudyApi.create(self.http, self.name, algorithm=RANDOM, baseline=tilts(4))
        outcomes = [{}, {}, {"value": 1}, {"status": "failed"}, {}]
        study.add(*({"parameters": tilts()} | outcome for outcome in outcomes))
        self.ask_id = study.ask(2, lease_seconds=3600)["id"]

    def aim(self, case, number):
        real = {"study": self.name, "id": self.ask_id, "number": str(number)}
        for key in case.path_parameters or {}:
            case.path_parameters[key] = real[key]
        rows = case.body.get("trials") if isinstance(case.body, dict) else None
        for row in rows if isinstance(rows, list) else []:
            if isinstance(row, dict) and row.get("parameters") == {}:
                row["parameters"] = tilts()

    def tidy_after(self, case, reply):
        if case.operation.label == "POST /v1/studies" and reply.status_code == 201:
            self.http.delete(reply.headers["location"][0])
        elif case.method == "DELETE" and reply.status_code == 204:
            self.renew()


def first_example(operation):
    """A request that is sure to succeed, so that every kind of reply meets its schema."""
    names = {parameter.name: "" for parameter in operation.path_parameters}
    for body in operation.body:
        value = next(iter(body.definition["examples"].values()))["value"]
        if "trials" in value:
            value = {"trials": [{"parameters": tilts()}]}
        if list(value) == ["parameters"]:
            value = {"parameters": tilts()}
        if "name" in value:
            value = value | {"name": "from-the-document"}
        return operation.Case(path_parameters=names, body=value, media_type=body.media_type)
    return operation.Case(path_parameters=names)


def fuzz(operation, targets):
    """The statuses that came back."""
    statuses = set()

    @effort(10)
    @example(first_example(operation), 1)
    @given(
        operation.as_strategy() | operation.as_strategy(generation_mode=GenerationMode.NEGATIVE),
        st.sampled_from([1, 2, 3, 4, 5, None]),
    )
    def send(case, number):
        if number:
            targets.aim(case, number)
        reply = case.call_and_validate(
            base_url=str(targets.http.base_url), checks=CHECKS, timeout=150
        )
        statuses.add(reply.status_code)
        targets.tidy_after(case, reply)

    send()
    return statuses


def test_no_generated_request_gets_a_500_or_a_reply_outside_the_schema(http, name, document):
    targets = Targets(http, name)
    for found in schemathesis.openapi.from_dict(document).get_all_operations():
        operation = found.ok()
        targets.renew()
        assert fuzz(operation, targets) & {200, 201, 204}, f"{operation.label} never succeeded"

import networkx
import numpy as np
import pytest

import nextbest_client as nb
from tests.client.support import create_study

CELLS = [nb.boolean(name) for name in "abc"]


def edges_of(study):
    return {(e["source"], e["target"]): e["weight"] for e in study.raw["graph"]["edges"]}


def test_numpy_values_are_accepted_everywhere(client, name):
    parameters = [
        nb.ordinal(np.str_("tilt"), np.arange(2, 8, 2)),
        nb.integer("power", np.int64(0), np.uint8(3)),
        nb.real("gain", np.float64(0.8), np.float32(1), step=np.float64(0.1)),
        {"name": "band", "type": "categorical", "values": np.array(["low", "high"])},
        nb.boolean("on"),
    ]
    study = create_study(client, name, parameters, seed=np.int64(3), budget=np.int32(9))
    configuration = {
        "tilt": np.int16(4),
        "power": np.array(2),
        "gain": np.float64(0.9),
        "band": np.str_("low"),
        "on": np.True_,
    }
    [imported] = study.import_trials([{"parameters": configuration, "value": np.longdouble(0.25)}])
    assert imported.parameters == {"tilt": 4, "power": 2, "gain": 0.9, "band": "low", "on": True}

    first, second = study.ask_batch(np.int64(2), lease_seconds=np.float32(600))
    first.tell(np.array([[0.5]]), metadata={"map": np.eye(2, dtype=int), np.int64(1): np.False_})
    study.tell(np.int64(second.number), {np.str_("score"): np.float32(0.75)})
    assert first.metadata == {"map": [[1, 0], [0, 1]], "1": False}
    assert [trial.metrics["score"] for trial in study.trials()] == [0.25, 0.5, 0.75]


def test_categorical_values_keep_their_types(client, name):
    values = [1, True, "1", None]
    study = create_study(client, name, [nb.categorical("cell 1/2 Città", values)])
    given = [trial.parameters["cell 1/2 Città"] for trial in study.ask_batch(4)]
    assert sorted(map(repr, given)) == sorted(map(repr, values))


def test_a_value_without_a_json_form_is_named(study):
    with pytest.raises(TypeError, match="bytes"):
        study.ask(metadata={"blob": b"\x00"})


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (networkx.DiGraph, {("a", "b"): 3, ("c", "b"): 1}),
        (networkx.MultiDiGraph, {("a", "b"): 5, ("c", "b"): 1}),
        (networkx.Graph, {("a", "b"): 3, ("b", "a"): 3, ("b", "c"): 1, ("c", "b"): 1}),
        (networkx.MultiGraph, {("a", "b"): 5, ("b", "a"): 5, ("b", "c"): 1, ("c", "b"): 1}),
    ],
)
def test_a_networkx_graph_gives_its_edges_among_the_parameters(client, name, kind, expected):
    graph = kind()
    graph.add_weighted_edges_from([("a", "b", 2), ("a", "b", np.float32(3))])
    graph.add_edges_from([("c", "b"), ("c", "c"), ("a", "outside")])
    assert edges_of(create_study(client, name, CELLS, graph=graph)) == expected


def test_numbered_nodes_match_parameters_built_from_them(client, name):
    graph = networkx.DiGraph([(0, 1)], threshold=0.5)
    study = create_study(client, name, map(nb.boolean, graph), graph=graph)
    assert edges_of(study) == {("0", "1"): 1}
    assert study.raw["graph"]["threshold"] == 0.5


def test_a_graph_of_other_names_is_refused(client, name):
    with pytest.raises(ValueError, match=r"No node.*'A'.*'a'"):
        create_study(client, name, CELLS, graph=networkx.Graph([("A", "B")]))


def test_a_graph_may_be_the_dict_of_the_http_api(client, name):
    graph = {"edges": [{"source": "a", "target": "c", "weight": 2}]}
    assert edges_of(create_study(client, name, CELLS, graph=graph)) == {("a", "c"): 2}


def test_the_builders_of_continuous_and_permutation_parameters_follow_the_http_api():
    rate = {"name": "rate", "type": "float", "low": 0.1, "high": 1, "log": True}
    assert nb.real("rate", 0.1, 1, log=True) == rate
    order = {"name": "order", "type": "permutation", "items": [0, 1]}
    assert nb.permutation("order", range(2)) == order

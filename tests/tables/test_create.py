import json

import pytest
from typer.testing import CliRunner

from nextbest import limits
from nextbest.cli.main import app
from nextbest_client.tables import TableError, read_spec
from tests.client.support import reserve_dead_port, url_of
from tests.support.commands import nextbest, refused

CELLS = "Antenna;Live;min;max;step\nN1;6;0;12;3\n007;1,25;1;4;0,5\n"
SPEC = {
    "name": "north",
    "objectives": {"reward": "maximize"},
    "parameters": [{"name": "007", "type": "ordinal", "values": [1000, "no"]}],
}
SPEC_FILES = {
    "spec.json": json.dumps(SPEC),
    "spec.YAML": "name: north\nobjectives: {reward: maximize}\n"
    "parameters:\n  - {name: 007, type: ordinal, values: [1e3, no]}\n",
    "spec.toml": 'name = "north"\nobjectives.reward = "maximize"\n'
    '[[parameters]]\nname = "007"\ntype = "ordinal"\nvalues = [1e3, "no"]\n',
}


@pytest.mark.parametrize("file", SPEC_FILES)
def test_a_spec_file_makes_a_study(server, client, name, saved, file):
    path = saved(SPEC_FILES[file], file, "utf-8-sig")
    nextbest("create", path, "--name", name, "--seed", 0, "--url", server.url)
    study = client.study(name)
    assert (study.parameters, study.seed) == (SPEC["parameters"], 0)


def test_yaml_keeps_names_as_typed_and_still_has_flags_and_anchors(saved):
    text = """
        name: 1.10
        noisy: yes
        baseline: {101: 12:30, name: 3, no: 2026-01-01}
        parameters:
          - &tilt {name: 1e3, low: -2, high: .5e1, log: off}
          - {<<: *tilt, name: true}
    """
    tilt = {"low": -2, "high": 5.0, "log": False}
    assert read_spec(saved(text, "spec.yml")) == {
        "name": "1.10",
        "noisy": True,
        "baseline": {"101": "12:30", "name": 3, "no": "2026-01-01"},
        "parameters": [{"name": "1e3", **tilt}, {"name": "true", **tilt}],
    }


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("a.json", '{"seed": 1, "seed": 2}', "'seed' comes twice"),
        ("a.json", '{"seed": NaN}', "must be finite"),
        ("a.json", '{\n"seed" 1}', "line 2 column 8"),
        ("a.json", "[1]", "a spec has fields"),
        ("a.yaml", "seed: 1\nseed: 2", "line 2: 'seed' comes twice"),
        ("a.yaml", "seed: [1\nname: a", "line 2"),
        ("a.yaml", "seed: !!python/name:os.name", "could not determine a constructor"),
        ("a.toml", "name = 2026-01-01", "put it in quotes"),
        ("a.csv", "cell", "--cells"),
    ],
)
def test_a_faulty_spec_file_is_refused_with_the_cause(saved, file, text, message):
    with pytest.raises(TableError, match=message):
        read_spec(saved(text, file))


def test_tables_and_options_make_a_study_and_a_dry_run_does_not(server, client, name, saved):
    command = [
        *("create", "--url", server.url, "--name", name, "--cells", saved(CELLS)),
        *("--cell-column", "antenna", "--adjacency", saved("from,to\n7,N1\n", "edges.csv")),
        *("--maximize", "reward", "--minimize", "power", "--budget", 40, "--noisy"),
        *("--max-changes", 1, "--max-step", 3, "--at-most", "drops=2"),
        *("--at-least-relative", "coverage=0.99"),
    ]
    spec = json.loads(nextbest(*command, "--dry-run", "--json"))
    assert name not in [study.name for study in client.studies()]
    assert spec["constraints"] == [
        {"type": "max_changes", "count": 1},
        {"type": "max_step", "amount": 3},
        {"type": "metric", "metric": "drops", "at_most": 2, "relative": False},
        {"type": "metric", "metric": "coverage", "at_least": 0.99, "relative": True},
    ]
    printed = nextbest(*command)
    assert "2 cells, with live values" in printed
    assert "coverage at least the baseline's less 1%" in printed
    study = client.study(name).raw
    assert study["baseline"] == {"N1": 6, "007": 1.25}
    assert study["graph"]["edges"] == [{"source": "007", "target": "N1", "weight": 1}]
    assert study["objectives"] == {"reward": "maximize", "power": "minimize"}
    assert (study["budget"], study["noisy"], len(study["constraints"])) == (40, True, 4)


def test_a_step_that_would_freeze_some_cells_is_refused_with_their_names(server, name, saved):
    path = saved("cell,current,min,max,step\nN1,4,0,8,2\nN2,120,0,350,10\nN3,0,0,350,10\n")
    command = ["create", "--name", name, "--cells", path, "--maximize", "a", "--url", server.url]
    for options in (["--dry-run"], []):
        assert "would freeze 'N2' and 'N3'" in refused(*command, "--max-step", 3, *options)


def test_a_dry_run_is_refused_whatever_the_server_would_refuse(server, client, name, saved):
    command = [
        "create",
        "--maximize",
        "a",
        "--min",
        0,
        "--max",
        1,
        "--step",
        1,
        "--url",
        server.url,
    ]
    many = saved("cell\n" + "".join(f"N{n}\n" for n in range(limits.PARAMETERS + 1)), "many.csv")
    assert "20,000" in refused(*command, "--name", name, "--cells", many, "--dry-run")
    command += ["--name", name, "--cells", saved("cell\nN1\n")]
    assert "warm_start" in refused(*command, "--warm-start", "no-such-study", "--dry-run")
    nextbest(*command)
    nextbest(*command, "--dry-run")
    assert "differs from this spec in: budget" in refused(*command, "--budget", 9, "--dry-run")


def test_a_relative_limit_is_described_as_it_is_kept_below_zero(server, client, name, saved):
    path = saved("cell,current,min,max,step\nN1,0,0,8,1\n")
    command = ["create", "--name", name, "--cells", path, "--maximize", "a", "--url", server.url]
    printed = nextbest(*command, "--at-least-relative", "dBm=99%", "--at-most-relative", "dBm=1.2")
    assert "at least the baseline's less 1%; dBm at most the baseline's plus 20%" in printed
    client.study(name).import_trials(
        {"parameters": {"N1": index}, "metrics": {"a": index, "dBm": signal}}
        for index, signal in enumerate([-100, -100.9, -101.1, -79])
    )
    assert client.study(name).best().parameters == {"N1": 1}


def test_a_limit_may_be_in_per_cent_and_replaces_its_like_in_the_spec(saved):
    limit = {"type": "metric", "metric": "coverage", "relative": True}
    spec = SPEC | {
        "baseline": {"007": "no"},
        "constraints": [limit | {"at_least": 1, "at_most": 2}],
    }
    command = ["create", saved(json.dumps(spec), "spec.json"), "--dry-run", "--json"]
    with reserve_dead_port() as nobody:
        options = ["--at-least-relative", "coverage=99.9%", "--url", url_of(nobody)]
        result = CliRunner().invoke(app, list(map(str, command + options)))
    assert (result.exit_code, "no server answers" in result.stderr) == (0, True)
    assert json.loads(result.stdout)["constraints"] == [
        limit | {"at_most": 2},
        limit | {"at_least": 0.999},
    ]


def test_a_dry_run_finds_limits_that_lack_the_live_values(saved):
    command = ["create", "--dry-run", "--name", "a", "--maximize", "reward", "--max-changes", 1]
    path = saved("cell,min,max,step\nN1,0,2,1\n")
    assert "need the live values" in refused(*command, "--cells", path)
    assert "must be a list" in refused(*command, saved('{"parameters": 3}', "spec.json"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "--maximize"),
        (["--maximize", "a", "--minimize", "a"], "also"),
        (["--maximize", "a", "--at-least", "coverage"], "METRIC=NUMBER"),
        (["--maximize", "a", "--at-least", "coverage=99%"], "'99%'"),
        (["--maximize", "a", "--at-least-relative", "coverage=99"], "per cent"),
        (["--maximize", "a", "--at-most-relative", "drops=+5%"], "is a change"),
        (["--maximize", "a", "--each-at-least-relative", "coverage=2%"], "98%"),
        (["--maximize", "a", "--at-most-relative", "drops=5%"], "105%"),
        (["--maximize", "a", "--at-most-relative", "drops=nan%"], "not a number"),
    ],
)
def test_a_slip_in_the_options_is_a_usage_error(saved, options, message):
    path = saved("cell,min,max,step\nN1,0,2,1\n")
    result = CliRunner().invoke(app, ["create", "--name", "a", "--cells", str(path), *options])
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_a_spec_file_may_end_its_lines_with_a_carriage_return_alone(saved):
    assert read_spec(saved('name = "a"\rseed = 1\r', "spec.toml")) == {"name": "a", "seed": 1}

"""`run`, with real programs."""

import json
import os
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import psutil
import pytest

import nextbest_client as nb
from nextbest_client.commands.evaluation import process
from tests.client.commands.support import program
from tests.client.support import create_study, eventually, falling_back, saying, statuses
from tests.support.processes import is_gone


def test_the_program_gets_the_trial_on_stdin_and_values_as_they_are(command, client, name):
    parameters = [nb.integer("x", -9, -1), nb.categorical("Città 1", ["a b; echo $HOME > 'x'"])]
    study = create_study(client, name, parameters)
    source = """
        trial = json.load(sys.stdin)
        assert sys.argv[1:] == [*map(str, trial["parameters"].values()), str(trial["number"])]
        print("starting\\r50%\\r" + sys.argv[1] + "\\r\\n")
    """
    words = program(source, "{x}", "{Città 1}", "{number}")
    result = command("run", name, "--trials", 4, "--parallel", 2, "--json", *words)
    trials = study.trials()
    assert [t.metrics for t in trials] == [{"score": t.parameters["x"]} for t in trials]
    summary = json.loads(result.stdout)
    assert (summary["evaluated"], summary["best"]) == (4, [study.best().raw])
    assert "Trial 4 is complete: score -" in result.stderr


def test_the_summary_counts_fallbacks(command, study, edits):
    edits["tell"] = lambda trial: falling_back("trials", 2, 3)({"trials": [trial]})
    assert "fallback" not in command("run", study.name, "--trials", 1, "echo", "1").output
    printed = command("run", study.name, "--trials", 3, "echo", "1").stdout
    assert "3 complete. Among them, 2 fallbacks: the model could not be fitted" in printed


def test_the_summary_has_the_words_of_best_the_plan_and_the_model(command, client, name, edits):
    study = create_study(client, name, baseline={"x": 0})
    edits["best"], edits["plan"] = saying(message="One is far out."), saying(message="It is noise.")
    edits[name] = saying(model="No part is used.")
    words = ["run", name, "--trials", 2, "--", "echo", "{x}"]
    printed = command(*words).stdout
    assert "One is far out." in printed
    assert "No part is used." in printed
    assert f"`plan {name}` has 1 change. It is noise." in printed
    result = command(*words[:2], "--json", *words[2:])
    answer = json.loads(result.stdout)
    assert (answer["best"], answer["message"]) == ([study.best().raw], "One is far out.")
    assert answer["plan"]["changes"] == study.plan().raw["changes"]
    assert result.stderr.endswith("One is far out.\nIt is noise.\n")


def test_programs_run_side_by_side_each_in_a_folder_that_then_goes(command, study):
    Path("started").mkdir()
    source = """
        open(os.path.join("started", sys.argv[1]), "w").write(sys.argv[2])
        while len(os.listdir("started")) < 3:
            time.sleep(0.02)
        print(len(os.listdir(sys.argv[2])))
    """
    words = program(source, "{number}", "{folder}")
    command("run", study.name, "--trials", 3, "--parallel", 3, "--timeout", 60, *words)
    folders = {Path(path.read_text()) for path in Path("started").iterdir()}
    assert [folder.exists() for folder in folders] == [False] * 3
    assert [trial.metrics for trial in study.trials()] == [{"score": 1}] * 3


def test_the_last_line_decides_how_a_trial_ends(command, study):
    lines = [
        '{"metrics": {"score": 2, "cost": 3}}',
        '{"status": "infeasible", "message": "too close"}',
        '{"status": "failed", "message": "diverged"}',
        "nan",
        "Score: 4",
        "0,5",
        '{"value": NaN}',
        '{"value": 1',
        '{"value": 1, "value": 2}',
    ]
    Path("lines.txt").write_text("\n".join(lines))
    source = "print(open('lines.txt').readlines()[int(sys.argv[1]) - 1])"
    command("run", study.name, "--trials", 9, *program(source, "{number}"))
    assert statuses(study) == ["complete", "infeasible", *["failed"] * 7]
    assert study.trial(1).metrics == {"score": 2, "cost": 3}
    reasons = ["too close", "diverged", "finite", "'Score: 4'", "--decimal", "finite", "like JSON"]
    for trial, reason in zip(study.trials()[1:], [*reasons, "twice"], strict=True):
        assert reason in trial.message


def test_three_crashes_stop_the_run_and_can_be_retried(command, study):
    source = r"print(1); os.write(2, b'noise\n' * 9999 + b'\x1b[2Jno licen\xe7e\0'); sys.exit(7)"
    result = command("run", study.name, "--trials", 20, *program(source), code=5)
    assert statuses(study) == ["failed"] * 3
    message = study.trial(1).message
    assert message.startswith("The program ended with exit code 7.\nnoise\n")
    assert "no licen" in message[-20:]
    assert len(message) < 1_000
    assert "The first 3 evaluations all failed" in result.stderr
    assert "--retry-failed" in result.stderr
    assert "\x1b" not in result.stderr

    command("run", study.name, "--trials", 4, "--retry-failed", *program("print(1)"))
    assert statuses(study) == ["complete"] * 4


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ([sys.executable, "{X}"], "Did you mean {x}?"),
        ([sys.executable, "{task}"], "no placeholder"),
        (["no-such-program {x}"], "not the whole command in quotes"),
        (["simulator.py"], "interpreter first"),
        (["./simulator.bat", "{mode}"], "would act on the '&'"),
    ],
)
def test_a_wrong_command_costs_no_trial(command, client, name, words, reason):
    study = create_study(client, name, [nb.integer("x", 0, 9), nb.categorical("mode", [1, "a&b"])])
    Path("simulator.py").touch()
    Path("simulator.bat").touch(mode=0o755)
    assert reason in command("run", name, "--", *words, code=2).stderr
    assert study.trials() == []


@pytest.mark.parametrize("words", [["--fast"], ["--timeout", "5"], ["--timeout", "5", "--", "x"]])
def test_options_after_a_program_need_the_separator(command, study, words):
    assert "Put -- before" in command("run", study.name, "echo", "1", *words, code=2).stderr
    command("run", study.name, "--trials", 1, "echo", "1")
    assert statuses(study) == ["complete"]


def test_a_mistyped_option_is_named(command, study):
    assert "option: --trails" in command("run", study.name, "--trails", 1, "echo", code=2).stderr


def test_a_result_file_with_a_byte_order_mark_may_follow_other_output(command, study):
    Path("result").write_text("1.5", encoding="utf-8-sig")
    command("run", study.name, "--trials", 1, "--", "sh", "-c", "echo starting; cat result")
    assert statuses(study) == ["complete"]


def test_a_program_that_cannot_start_fails_no_trial(command, study):
    Path("broken").touch(mode=0o755)
    assert "could not be run" in command("run", study.name, "--", "./broken", code=1).stderr
    assert statuses(study) == ["expired"]


def test_a_time_out_ends_every_descendant_even_a_stubborn_one(command, study, monkeypatch):
    monkeypatch.setattr(process, "GRACE_SECONDS", 0.3)
    # One leaves the process group, and one loses its parent. Neither heeds SIGTERM.
    script = """
        trap '' TERM
        setsid sleep 600 & echo $! >> pids
        (sleep 600 & echo $! >> pids)
        echo $$ >> pids; echo stuck >&2; wait
    """
    command("run", study.name, "--trials", 1, "--timeout", 2, "--", "sh", "-c", script, code=5)
    assert study.trial(1).message == "The program timed out after 2 s, and was stopped.\nstuck"
    pids = Path("pids").read_text().split()
    assert len(pids) == 3
    eventually(lambda: all(map(has_ended, pids)))


@pytest.mark.parametrize(("ending", "code"), [("echo 1", 0), ("exit 3", 5), ("kill -9 $$", 5)])
def test_what_a_program_leaves_behind_is_ended(command, study, monkeypatch, ending, code):
    monkeypatch.setattr(process, "GRACE_SECONDS", 0.3)
    # One is a daemon, and one has dropped its environment. Neither heeds SIGTERM.
    script = f"""
        trap '' TERM
        setsid sh -c 'echo $$ >> pids; exec sleep 600' > /dev/null 2>&1 &
        env -i sh -c 'echo $$ >> pids; exec sleep 600' &
        until [ "$(wc -l < pids)" -eq 2 ]; do sleep 0.02; done; {ending}
    """
    Path("pids").touch()
    command("run", study.name, "--trials", 1, "--", "sh", "-c", script, code=code)
    assert list(map(has_ended, Path("pids").read_text().split())) == [True, True]


def test_a_program_leaves_the_others_that_run_beside_it_alone(command, study):
    script = (
        "[ $0 = 2 ] && until [ -e third ]; do sleep 0.02; done; [ $0 = 3 ] && touch third; echo 1"
    )
    command("run", study.name, "--trials", 3, "--parallel", 2, "--", "sh", "-c", script, "{number}")
    assert statuses(study) == ["complete"] * 3


def test_a_program_inherits_no_secret_of_ours(command, server, study, monkeypatch):
    monkeypatch.setenv("NEXTBEST_TOKEN", "hush")
    monkeypatch.setenv("NEXTBEST_URL", server.url.replace("://", "://proxy:hush@") + "/nbk_hush")
    monkeypatch.setenv("NEXTBEST_DATABASE", "host=db password=hush")
    monkeypatch.setenv("LICENCE_SERVER", "flex://27000@rack")
    words = program("json.dump(dict(os.environ), open('seen.json', 'w')); print(1)")
    command("run", study.name, "--trials", 1, "--url", server.url, "--token", "", *words)
    assert "hush" not in Path("seen.json").read_text()
    seen = json.loads(Path("seen.json").read_text())
    assert (seen["NEXTBEST_URL"], seen["LICENCE_SERVER"]) == (server.url, "flex://27000@rack")


def test_a_result_that_is_not_utf_8_is_not_guessed_at(command, study):
    source = r"""os.write(1, b'{"value": 1, "message": "C:\\\xe8"}')"""
    command("run", study.name, "--trials", 1, *program(source), code=5)
    assert "not UTF-8" in study.trial(1).message


def has_ended(pid):
    try:
        return is_gone(psutil.Process(int(pid)))
    except psutil.NoSuchProcess:
        return True


def test_a_chatty_program_takes_bounded_memory(command, study, monkeypatch):
    monkeypatch.setattr(process, "MAX_OUTPUT_BYTES", 2**20)
    source = """
        for _ in range(40):
            print("y\\n" * 2**19)
            print("e" * 2**20, file=sys.stderr)
        print(5)
    """
    tracemalloc.start()
    try:
        command("run", study.name, "--trials", 1, *program(source))
        assert tracemalloc.get_traced_memory()[1] < 15 * 2**20
    finally:
        tracemalloc.stop()
    assert study.trial(1).metrics == {"score": 5}


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_ends_its_programs_and_can_go_on(command, study, interruption):
    Path("started").mkdir()
    source = """
        if sys.argv[1] != "1":
            open(os.path.join("started", str(os.getpid())), "w")
            time.sleep(600)
        print(1)
    """
    words = ["run", study.name, "--trials", "5", "--parallel", "2", *program(source, "{number}")]
    with subprocess.Popen(
        [sys.executable, "-m", "nextbest_client", *words],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A test run in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as running:
        try:
            eventually(lambda: len(list(Path("started").iterdir())) == 2)
        finally:
            os.killpg(running.pid, interruption)
        _, errors = running.communicate(timeout=60)
    assert running.returncode == 130
    assert "run the command again, with --trials 4" in errors
    assert all(has_ended(path.name) for path in Path("started").iterdir())
    assert statuses(study) == ["complete", "expired", "expired"]

    command("run", study.name, "--trials", 2, *program("print(2)"))
    released, retried = study.trials()[1:3], study.trials()[3:]
    assert {t.parameters["x"] for t in retried} == {t.parameters["x"] for t in released}

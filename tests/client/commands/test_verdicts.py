"""The commands give the server's verdict, and none of their own."""

import json
import re

import pytest

import nextbest_client as nb
from tests.client.support import create_study, falling_back, saying

DOUBT = "No safe gain has been found yet."


@pytest.fixture
def edits(command, edits):
    """After `command`, which points NEXTBEST_URL straight at the server."""
    return edits


@pytest.fixture
def study(client, name):
    live = dict.fromkeys("abc", 0)
    return create_study(client, name, [nb.integer(each, 0, 4) for each in live], baseline=live)


@pytest.mark.parametrize("has_gain", [False, True])
@pytest.mark.parametrize("word", ["best", "plan"])
def test_the_message_is_seen_once_wherever_the_answer_goes(command, edits, study, word, has_gain):
    if has_gain:
        study.ask().tell(0)
        study.ask().tell(1)
    edits[word] = saying(message=DOUBT)
    shown = command(word, study.name)
    assert (DOUBT in shown.stdout, shown.stderr) == (True, "")
    assert not re.search("beats|limits", shown.stdout)
    for file in ("answer.csv", "answer.json", "answer.txt"):
        assert command(word, study.name, "--output", file).output.count(DOUBT) == 1
    piped = command(word, study.name, "--json")
    assert json.loads(piped.stdout)["message"] == piped.stderr.strip() == DOUBT


def test_show_and_list_say_what_is_modelled(command, edits, study):
    model = "One model of score. The parts are not used."
    edits[study.name] = saying(model=model)
    edits["studies"] = lambda page: [each.update(model=model) for each in page["items"]]
    assert model in command("show", study.name).stdout
    assert f"{study.name}: {model}" in command("list").stdout


def test_show_counts_fallbacks_also_beyond_the_trials_that_it_lists(command, edits, study):
    study.ask_batch(14)
    assert "fallback" not in command("show", study.name).output
    edits["trials"] = falling_back("items", 2, 3)
    said = "2 fallbacks among the latest 14 trials, up to trial 3: the model could not be fitted"
    assert said in command("show", study.name).stdout
    assert said in command("show", study.name, "--json").stderr
    edits["3"] = saying(origin="fallback")
    assert "could not be fitted" in command("show", study.name, 3).stdout

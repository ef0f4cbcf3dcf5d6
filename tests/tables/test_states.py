"""Other tools' tables of runs. In each, the run with the lowest loss did not finish."""

import json

import optuna
import pytest

from nextbest_client import integer
from tests.support.commands import nextbest, refused

# The header, and then a complete, a crashed and an unfinished run.
EXPORTS = {
    "Ax": "trial_index,arm_name,trial_status,loss,width\n"
    "0,0_0,COMPLETED,6.5,1\n1,1_0,FAILED,0,2\n2,2_0,EARLY_STOPPED,0.5,3",
    "an enum": "width,loss,state\n1,6.5,TrialState.COMPLETE\n2,,TrialState.FAIL\n3,1,TrialState.X",
    "Ray Tune": "Trial name,status,config/width,iter,loss\n"
    "t_0,TERMINATED,1,20,6.5\nt_1,ERROR,2,1,0\nt_2,TERMINATED,3,4,0.5",
    "Ray Tune, paused": "status,width,loss\nTERMINATED,1,6.5\nERROR,2,0\nPENDING,3,0.5",
    "W&B": "Name,State,Runtime,width,loss\na,finished,9,1,6.5\nb,crashed,1,2,0\nc,killed,2,3,0.5",
    "MLflow": "run,status,params.width,metrics.loss\na,FINISHED,1,6.5\nb,FAILED,2,\nc,KILLED,3,1",
    "Slurm": "JobID|State|ExitCode|width|loss\n"
    "1|COMPLETED|0:0|1|6.5\n2|OUT_OF_MEMORY|0:125|2|0\n3|CANCELLED by 1007|0:0|3|0.5",
    "Vizier": "state,width,loss\nSUCCEEDED,1,6.5\nFAILED,2,\nSTOPPING,3,0.5",
    "flags": "width,loss,crashed,finished\n1,6.5,no,yes\n2,0,yes,no\n3,0.5,no,no",
    "another heading": "width,loss,How it went\n1,6.5,OK\n2,0,Error: disk\n3,0.5,not ok",
    "a blank": "width,loss,Run state\n1,6.5,done\n2,0,failed\n3,0.5,",
    "two columns": "width,loss,status,pruned\n1,6.5,ok,False\n2,0,failed,False\n3,0.5,ok,True",
    "terminated": "width,loss,status\n1,6.5,finished\n2,0,failed\n3,0.5,terminated",
}
ITALIAN = "width;loss;{}\n1;6,5;finito\n4;7;finito\n2;;rotto\n3;0,5;interrotto\n"


@pytest.fixture
def study(client, name):
    return client.create_study(name, [integer("width", 1, 9)], {"loss": "minimize"})


@pytest.fixture
def importing(server, study, saved):
    return lambda table: ["import", study.name, saved(table), "--url", server.url]


def outcomes(study):
    return [(trial.parameters["width"], trial.status) for trial in study.trials()]


@pytest.mark.parametrize("tool", EXPORTS)
def test_a_run_that_did_not_finish_is_never_complete(study, importing, tool):
    assert "Left out 1 row (4): not known to have finished" in nextbest(*importing(EXPORTS[tool]))
    assert outcomes(study) == [(1, "complete"), (2, "failed")]
    assert study.best().metrics["loss"] == 6.5


def test_optunas_own_export_is_read(client, server, name, saved):
    def objective(trial):
        if trial.number == 3:
            raise ValueError
        trial.report(trial.suggest_int("duration", 1, 9) / 100, 0)
        if trial.number == 1:
            raise optuna.TrialPruned
        return 6.5 + trial.number

    # Seeded, since two trials with the same value would count by their mean.
    theirs = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
    theirs.optimize(objective, 4, catch=ValueError)
    ours = client.create_study(name, [integer("duration", 1, 9)], {"value": "minimize"})
    path = saved(theirs.trials_dataframe().to_csv())
    answer = json.loads(nextbest("import", name, path, "--url", server.url, "--json"))
    assert sorted(answer["tables"][0]["left_out"].values()) == [[3], [5]]
    assert (ours.best().parameters, ours.best().metrics["value"]) == (theirs.best_params, 6.5)


@pytest.mark.parametrize("heading", ["Stato", "Com'è andata"])
def test_states_in_other_words_have_to_be_explained(study, importing, heading):
    command = importing(ITALIAN.format(heading))
    assert "it has 'finito', 'interrotto'. Say what a word means" in refused(*command)
    nextbest(*command, "--status", "Finito=complete", "--status", "rotto=failed")
    assert outcomes(study) == [(1, "complete"), (4, "complete"), (2, "failed")]


@pytest.mark.parametrize(
    ("heading", "first", "second"),
    [("note", "ok", ""), ("note", "error bars are wide", ""), ("failed requests", 0, 1)],
)
def test_a_remark_or_a_count_is_no_state(study, importing, heading, first, second):
    nextbest(*importing(f"width,loss,{heading}\n1,2,{first}\n2,3,{second}\n"))
    assert outcomes(study) == [(1, "complete"), (2, "complete")]


def test_a_column_may_only_look_like_one_of_states(study, importing):
    nextbest(*importing("width,loss,random_state,note\n1,2,42,ok for now\n2,3,7,\n"))
    command = importing("width,loss,state\n3,2,Ohio\n4,3,Utah\n")
    assert "--no-status" in refused(*command)
    nextbest(*command, "--no-status")
    assert outcomes(study) == [(width, "complete") for width in (1, 2, 3, 4)]

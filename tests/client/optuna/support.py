def mirror_of(client, study):
    return client.study(study.user_attrs["nextbest_study"])


def parameters_of(mirror):
    return {each["name"]: each for each in mirror.refresh().parameters}


def whens_of(mirror):
    return {
        name: {parent: set(values) for parent, values in each["when"].items()}
        for name, each in parameters_of(mirror).items()
        if each.get("when")
    }


def assert_holds_what_was_run(mirror, study):
    """Each finished trial once, with its values and its result."""
    linked = [each for each in mirror.trials() if each.metadata["optuna_number"] is not None]
    linked.sort(key=lambda each: each.metadata["optuna_number"])
    finished = [each for each in study.trials if each.state.is_finished() and each.params]
    assert [each.metadata["optuna_number"] for each in linked] == [t.number for t in finished]
    for ours, theirs in zip(linked, finished, strict=True):
        unused = ours.metadata.get("unused", ())
        used = {name: value for name, value in ours.parameters.items() if name not in unused}
        assert used.keys() == theirs.params.keys()
        for name, value in used.items():
            assert value == theirs.params[name] or abs(value - theirs.params[name]) < 1e-12
        if ours.status == "complete":
            assert [ours.metrics[name] for name in mirror.objectives] == theirs.values
        assert ours.status != "pending"


def bowl(trial):
    return (trial.suggest_float("x", -5, 5) - 1) ** 2 + (trial.suggest_float("y", -5, 5) + 2) ** 2


def model_choice(trial):
    scale = trial.suggest_categorical("scale", [True, False])
    model = trial.suggest_categorical("model", ["svm", "forest", "ridge"])
    if model == "svm":
        loss = abs(trial.suggest_float("C", 1e-3, 1e3, log=True) - 1)
        if trial.suggest_categorical("kernel", ["rbf", "poly"]) == "poly":
            loss += trial.suggest_int("degree", 2, 5)
    elif model == "forest":
        loss = trial.suggest_int("depth", 1, 64, log=True)
    else:
        loss = 3
    return loss + scale + trial.suggest_float("share", 0, 1, step=0.05)


MODEL_WHENS = {
    "C": {"model": {"svm"}},
    "kernel": {"model": {"svm"}},
    "degree": {"kernel": {"poly"}},
    "depth": {"model": {"forest"}},
}

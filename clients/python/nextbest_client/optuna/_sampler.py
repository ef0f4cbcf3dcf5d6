"""The sampler."""

import copy
import os
import secrets
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import optuna
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, PartialFixedSampler, RandomSampler
from optuna.samplers._base import _process_constraints_after_trial
from optuna.trial import FrozenTrial, TrialState

from .._blocking.client import Client
from .._blocking.study import Study
from .._blocking.trial import Trial
from .._errors import NextbestError
from .._values import JSON, plain, without_none
from ._distributions import holds, label_of, parameter_of, reaches, to_optuna
from ._mirror import FAILED_TO_SAMPLE, Mirror, Options
from ._runs import Run, key_of
from ._server import Server
from ._studies import check_objectives, keep_name, name_of


@dataclass
class Running:
    """What is known of a trial that runs in this process."""

    has_asked: bool = False
    link: Trial | None = None
    error: Exception | None = None
    is_cut_off: bool = False
    """From the server, for the pruner."""


@dataclass
class _Process:
    """What no copy of a sampler takes along."""

    id: int = field(default_factory=os.getpid)
    mirrors: dict[str, Mirror] = field(default_factory=dict)
    running: dict[tuple[str, str], Running] = field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Process, ()


class NextbestSampler(BaseSampler):
    """Takes a trial's values from a Nextbest study, whose space follows what the program asks for.

    Args:
        client: By default, that of NEXTBEST_URL if it is set, or else of a server that is started
            for this process.
        seed: With the same seed, one trial at a time, a program has the same trials.
        name: The Nextbest study, which need not exist. By default each Optuna study gets its own.
            The name is kept in `user_attrs["nextbest_study"]`.
        constraints_func: As for Optuna's samplers. `trial.set_constraint` needs no argument here.
        noisy: Whether results vary from run to run, so that repeats are worth making.
        algorithm: As for `Client.create_study`.
        warm_start: The name of an earlier Nextbest study to learn from.
    """

    def __init__(
        self,
        client: Client | None = None,
        *,
        seed: int | None = None,
        name: str | None = None,
        constraints_func: Callable[[FrozenTrial], Sequence[float]] | None = None,
        noisy: bool = False,
        algorithm: str | Mapping[str, Any] | None = None,
        warm_start: str | None = None,
    ) -> None:
        if not isinstance(client, Client | None):
            raise TypeError(
                f"`client` must be a Client or None, not a {type(client).__name__}. "
                "Write NextbestSampler(Client(url), seed=...), or NextbestSampler(seed=...)."
            )
        self._server, self._name, self._constraints_func = Server(client), name, constraints_func
        self._seed = secrets.randbits(31) if seed is None else plain(seed)
        self._fields = without_none(noisy=noisy, algorithm=algorithm, warm_start=warm_start)
        self._own = _Process()

    def nextbest_study(self, study: optuna.Study) -> Study | None:
        """The up-to-date Nextbest study of this one. None until a trial has taken a parameter."""
        return self._mirror(study).update(study) if study.get_trials(deepcopy=False) else None

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        """None, though all values are chosen together: each is checked as it is asked for."""
        return {}

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        return {
            name: self.sample_independent(study, trial, name, distribution)
            for name, distribution in search_space.items()
        }

    def sample_independent(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        running = self._running(study, trial)
        if running.link and param_name in running.link.parameters:
            value = running.link.parameters[param_name]
            if reaches(parameter_of(param_distribution), value):
                return to_optuna(param_distribution, value)
        # For what the server cannot know yet: a new parameter, or a new range.
        seed = zlib.crc32(ascii((self._seed, trial.number, param_name)).encode())
        drawn = RandomSampler(seed).sample_independent(study, trial, param_name, param_distribution)
        ahead = copy.copy(trial)
        ahead.params = trial.params | {param_name: drawn}
        ahead.distributions = trial.distributions | {param_name: param_distribution}
        try:
            check_objectives(study)
            suggested = self._suggested(study, trial, ahead, running, param_name)
        except Exception as error:
            running.error = error
            raise
        return to_optuna(param_distribution, suggested[0]) if suggested else drawn

    def after_trial(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        state: TrialState,
        values: Sequence[float] | None,
    ) -> None:
        """If this raises, Optuna still stores the result, and it is sent with a later trial."""
        running = self._process.running.pop((study.study_name, key_of(trial)), Running())
        if running.error and state == TrialState.FAIL:
            study._storage.set_trial_system_attr(trial._trial_id, FAILED_TO_SAMPLE, True)
            # From here it ends `optimize`, whatever that was told to `catch`.
            raise running.error
        if self._constraints_func:
            _process_constraints_after_trial(self._constraints_func, study, trial, state)
        ended = copy.copy(study._storage.get_trial(trial._trial_id))
        ended.state, ended.values = state, values
        try:
            self._mirror(study).update(study, ended)
        except NextbestError:
            # A failure has a cause of its own to show, and the next trial will meet this one.
            if state != TrialState.FAIL:
                raise

    def _suggested(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        ahead: FrozenTrial,
        running: Running,
        name: str,
    ) -> list[Any]:
        """The server's value, if it has one that will do. `ahead` has the new distribution too."""
        link = self._link(study, trial, running, ahead)
        if link is None or name not in link.parameters:
            return []
        value = link.parameters[name]
        if reaches(parameter_of(ahead.distributions[name]), value):
            return [value]
        mirror = self._mirror(study)
        known = mirror.space.ranges.get(name)
        if not (known and known.is_erratic and holds(known.parameter, value)):
            return []
        nearest = to_optuna(ahead.distributions[name], value)
        if Run.of(trial).values.items() <= link.parameters.items():
            # Otherwise the search would keep coming back to where no trial can go.
            mirror.turn_down(link, f"The program gave {name!r} a range without this value.")
            running.link = mirror.ask(study, ahead, _given(study, trial) | {name: nearest})
        return [nearest]

    def _link(
        self, study: optuna.Study, trial: FrozenTrial, running: Running, ahead: FrozenTrial
    ) -> Trial | None:
        if not running.has_asked:
            running.link = self._mirror(study).ask(study, ahead, _given(study, trial))
            running.has_asked = True
        return running.link

    def _running(self, study: optuna.Study, trial: FrozenTrial) -> Running:
        return self._process.running.setdefault((study.study_name, key_of(trial)), Running())

    def _mirror(self, study: optuna.Study) -> Mirror:
        name, mirrors = self._name or name_of(study), self._process.mirrors
        keep_name(study, name)
        options = Options(self._seed, self._fields, self._server.is_private)
        return mirrors.setdefault(name, Mirror(self._server.client(), name, options))

    @property
    def _process(self) -> _Process:
        if self._own.id != os.getpid():
            self._own = _Process()
        return self._own


def _given(study: optuna.Study, trial: FrozenTrial) -> JSON:
    """The values that the trial has, or will take whatever is suggested. The rest suit them."""
    given = dict(trial.system_attrs.get("fixed_params", {}))
    if isinstance(study.sampler, PartialFixedSampler):
        given = study.sampler._fixed_params | given
    return {name: label_of(value) for name, value in given.items()} | Run.of(trial).values

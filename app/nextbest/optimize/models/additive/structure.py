"""What the models of a study's parts share, and their hyperparameters from request to request."""

import zlib
from dataclasses import replace

import torch
from torch import Tensor

from nextbest.optimize.arrays import Rows
from nextbest.optimize.data import TrainingData
from nextbest.optimize.models.additive.basis import Basis
from nextbest.optimize.models.additive.factors import Factors
from nextbest.optimize.models.additive.fit import LocalFitter, data_of
from nextbest.optimize.models.additive.local import LocalParameters
from nextbest.optimize.models.additive.neighbourhoods import Neighbourhoods
from nextbest.optimize.models.additive.parts_data import PartsData
from nextbest.optimize.models.additive.records import ToldParts
from nextbest.optimize.models.base import Training
from nextbest.optimize.models.fit import is_due, last_refit

MIN_CORRELATION, MIN_RESULTS_TO_JUDGE = 0.78, 8
"""An earlier study that agrees less than this, after so many results, is set aside. Parts start
from the earlier ones, so even an unrelated network comes to about 0.7."""


class Structure:
    """What follows from the problem, and from the nodes whose parts have been told."""

    def __init__(self, data: TrainingData, nodes: Rows) -> None:
        self.nodes = nodes
        self.basis = Basis(data.tasks.setting_axes, data.tasks.settings, data.problem.groups)
        self.neighbourhoods = Neighbourhoods(data.problem, self.basis, nodes)
        self.nbytes = self.neighbourhoods.nbytes
        self.entries = data.tasks.count * self.neighbourhoods.slots.numel() * self.basis.rank**2
        """Of one metric's tables."""

    def orphans(self, told: ToldParts) -> Tensor:
        """(B,) the free blocks that are no told part's own."""
        basis, around = self.basis, self.neighbourhoods
        owned = around.slots[around.is_own & basis.space.tensor(told.present).any(0)[:, None]]
        orphans = torch.zeros(basis.count, dtype=torch.bool, device=owned.device)
        return orphans.index_fill_(0, basis.free, True).index_fill_(0, owned, False)


def structure_of(training: Training) -> Structure:
    data, nodes = training.data, _nodes(training)
    return training.cached("parts", lambda: Structure(data, nodes), nodes.tobytes())


def factors_of(training: Training, name: str) -> Factors:
    assert training.data.history.parts is not None
    metrics = training.data.history.parts.values.shape[2]
    return training.cached(f"{name} factors", lambda: Factors(metrics))


def fitted_parts(
    training: Training, name: str, now: ToldParts, source: ToldParts | None, must: bool = False
) -> tuple[PartsData, LocalParameters | None]:
    """Refits if that is due, and notes the state. None if the parts are not local, and not a
    `must`."""
    structure, digest = structure_of(training), zlib.crc32(_nodes(training).astype("<i8").tobytes())
    state, results = training.stored.get(name, {}), len(training.data.results)
    state = state if state.get("nodes") == digest else {}

    def prepare(warm: bool) -> tuple[PartsData, LocalFitter]:
        sample = data_of(now, source if warm else None, structure.basis, structure.neighbourhoods)
        sample = replace(sample, target=training.data.tasks.target)
        return sample, LocalFitter(sample, structure.neighbourhoods, training.problem.noisy)

    can_judge = now.count >= MIN_RESULTS_TO_JUDGE
    warm = source is not None and (state.get("warm", True) or not can_judge)
    sample, fitter = prepare(warm)
    fitted = fitter.loaded(state["fitted"]) if state.get("fitted") else None
    is_stale = not state or (state["fitted"] and fitted is None)
    if is_stale or last_refit(state["results"]) != last_refit(results):
        with training.fitting():
            is_trusted = must or (fitted is not None and not is_due(state, results))
            fitted = fitter.fit(fitted) if is_trusted or fitter.parts_are_local() else None
            if fitted and warm and can_judge and fitted.correlation.mean() < MIN_CORRELATION:
                sample, fitter = prepare(warm := False)
                fitted = fitter.fit(None)
        state = {"results": results, "nodes": digest, "warm": warm}
        state["fitted"] = fitted and fitter.stored(fitted)
        # As they are stored, so that the next request finds the same.
        fitted = fitted and fitter.loaded(state["fitted"])
    training.state[name] = state
    return sample, fitted


def _nodes(training: Training) -> Rows:
    assert training.data.history.parts is not None
    return training.data.history.parts.nodes

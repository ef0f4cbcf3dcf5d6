"""Fits every part's hyperparameters, under priors that all parts share, and stores them."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.contract import ModelState
from nextbest.optimize.models.additive.basis import Basis
from nextbest.optimize.models.additive.local import LocalParameters, in_chunks
from nextbest.optimize.models.additive.neighbourhoods import Neighbourhoods
from nextbest.optimize.models.additive.parts_data import PartsData
from nextbest.optimize.models.additive.records import ToldParts, power_of_two
from nextbest.optimize.models.additive.updates import (
    GradientTerms,
    gradient_terms,
    likelier_scales,
    shape_equations,
)
from nextbest.optimize.models.base import on_host


class Priors(NamedTuple):
    """For a part whose own block has an effect of variance 1."""

    others: float
    pairs: tuple[float, float]
    effect_confidence: float
    """Effects differ in size by orders of magnitude, so their prior must be easy to leave."""
    mixes: bool


SINGLE, JOINT = Priors(0.15, (0.4, 0.3), 0.5, False), Priors(0.08, (2.0, 1.5), 0.25, True)
"""For blocks of one axis, and of several. One axis's few features gain nothing from a mixing, and
it blurs rare interactions."""
NOISE, NOISE_IF_NOISY, PRIOR_WEIGHT = 0.003, 0.1, 2.0
SHAPE_VARIANCE, SHARE_POWERS = 0.3, (0.5, 0.0)
"""Neighbours have a shape for each of these powers of their shares."""
MIXING_CONFIDENCE = 2.0
"""As how many observed effects it counts that the features are independent, and as they come."""
POOLING = 0.5
"""How far, in logarithms, a prior follows what the parts have come to. At 1 it could collapse."""
SMALLEST, LARGEST = 1e-6, 1e3
UNIT_CONFIDENCE = 0.2
SAME_UNITS_FACTOR = 2.0
"""Two studies' or tasks' parts are in the same units if their spreads are within this factor."""
COLD_STEPS, WARM_STEPS = 6, 2
MIN_COLD_STEPS, COLD_WORK = 3, 2**27
"""In entries of the parts' covariance matrices. What a first fit leaves, later ones make up."""

CORRELATIONS = (0.4, 0.7, 0.87, 0.95, 0.985, 0.997)
FIRST_CORRELATION = 0.95
"""With an earlier study, and between tasks."""
MIXTURE_STEPS = 20
STORED_PER_DOUBLING = 16


def data_of(
    now: ToldParts, source: ToldParts | None, basis: Basis, neighbourhoods: Neighbourhoods
) -> PartsData:
    """A part's unit is its spread, allowing for how much its axes have been varied."""
    space, records = basis.space, [now] if source is None else [source, now]
    features, parts, present, squares, exposures = [], [], [], [], []
    for record in records:
        features.append(basis(space.tensor(record.points)).permute(1, 2, 0))
        parts.append(space.tensor(record.parts.T))
        present.append(space.tensor(record.present.T).double())
        varied = features[-1].var(2, correction=int(record.count > 1)).sum(1)[neighbourhoods.slots]
        expected = (_prior_effects(neighbourhoods) * varied).sum(1)
        exposures.append((expected + NOISE) * (present[-1].sum(1) - 1).clamp_min(0))
        squares.append(parts[-1].square().sum(1))
    if source:
        then, today = (float(s.sum() / e.sum()) for s, e in zip(squares, exposures, strict=True))
        ratio, same = math.sqrt(today / then), power_of_two(source.exponent - now.exponent)
        ratio = ratio if ratio > 0 and _differs_clearly(ratio / same) else same
        parts[0] = parts[0] * ratio
    tasks, told = np.concatenate([record.tasks for record in records]), torch.cat(parts, 1)
    spreads = np.sqrt(
        np.bincount(tasks, on_host(told.square().sum(0))) / np.bincount(tasks).clip(1)
    )
    ratios = spreads / np.median(spreads[spreads > 0])
    task_units = space.tensor(np.array([r if r and _differs_clearly(r) else 1.0 for r in ratios]))
    told = told / task_units[space.tensor(tasks)]
    square, exposure = told.square().sum(1), torch.stack(exposures).sum(0)
    typical = square.sum() / exposure.sum()
    units = ((square + UNIT_CONFIDENCE * typical) / (exposure + UNIT_CONFIDENCE)).sqrt()
    return PartsData(
        torch.cat(features, 2).contiguous(),
        told / units[:, None],
        torch.cat(present, 1),
        len(source.rows) if source else 0,
        units * present[-1].any(1),
        space.tensor(tasks),
        task_units,
    )


def _priors(neighbourhoods: Neighbourhoods) -> Priors:
    return SINGLE if neighbourhoods.is_plain else JOINT


def _prior_effects(neighbourhoods: Neighbourhoods) -> Tensor:
    return neighbourhoods.is_own + _priors(neighbourhoods).others * neighbourhoods.shares


def _differs_clearly(ratio: float) -> bool:
    return not 1 / SAME_UNITS_FACTOR < ratio < SAME_UNITS_FACTOR


class LocalFitter:
    def __init__(self, sample: PartsData, neighbourhoods: Neighbourhoods, noisy: bool) -> None:
        self._sample, self._neighbourhoods = sample, neighbourhoods
        self._priors = priors = _priors(neighbourhoods)
        ones, rank = torch.ones_like(sample.units)[:, None], sample.features.shape[1]
        is_own, effects = neighbourhoods.is_own[..., None], _prior_effects(neighbourhoods)
        by_share = neighbourhoods.shares[..., None] ** ones.new_tensor(SHARE_POWERS) * ~is_own
        by_share = (
            by_share * (priors.others / by_share.square().sum(1).mean(0).clamp_min(SMALLEST)).sqrt()
        )
        loadings = torch.cat([is_own, by_share], 2)
        self._prior = LocalParameters(
            neighbourhoods.slots,
            effects,
            torch.cat([effects[:, :1], ones], 1) * ones.new_tensor(priors.pairs),
            ones * ones.new_full((2,), NOISE_IF_NOISY if noisy else NOISE),
            (FIRST_CORRELATION if sample.source else 1) * ones[:, 0],
            FIRST_CORRELATION * ones[:, 0],
            ones.repeat(1, len(sample.task_units)),
            loadings,
            ones.new_zeros(len(ones), loadings.shape[2], rank),
            ones.new_ones(rank * priors.mixes).diag().expand(len(ones), -1, -1),
        )
        self._told = sample.told

    def parts_are_local(self) -> bool:
        """Whether half signal and half noise, with nothing fitted, is likelier than noise alone."""
        prior, sample = _without_empty_slots(self._prior), self._sample
        sizes = sample.features.square().sum(1).mean(1)[prior.slots]
        own = (sizes * self._neighbourhoods.is_own).sum(1)
        squares = sample.targets.square().sum(1) / sample.present.sum(1).clamp_min(1)
        noise = squares.clamp_min(SMALLEST)[:, None].expand(-1, 2)
        scale = (noise[:, 0] / (own + self._priors.others) / 2)[:, None]
        half = replace(prior, effects=prior.effects * scale, noise=noise / 2)
        none = replace(prior, effects=prior.effects * 0, noise=noise)
        return bool(self._log_likelihoods(half).sum() > self._log_likelihoods(none).sum())

    def fit(self, start: LocalParameters | None) -> LocalParameters:
        fitted = start or _without_empty_slots(replace(self._prior, noise=self._prior.noise * 5))
        width, trials = self._sample.targets.shape
        affordable = max(MIN_COLD_STEPS, COLD_WORK // (width * trials**2))
        for _ in range(WARM_STEPS if start else min(COLD_STEPS, affordable)):
            fitted = self._step(fitted)
        if self._sample.source:
            fitted = replace(fitted, correlation=self._correlation(fitted, "correlation"))
        if self._sample.same_task is not None:
            fitted = replace(fitted, task_correlation=self._correlation(fitted, "task_correlation"))
        return fitted

    def stored(self, fitted: LocalParameters) -> ModelState:
        """Small whole numbers, as a large network has tens of thousands."""
        sizes = torch.cat([fitted.effects, fitted.pairs, fitted.noise, fitted.task_scales], 1)
        logs = sizes.clamp_min(SMALLEST).log2() * STORED_PER_DOUBLING
        correlations = torch.stack([fitted.correlation, fitted.task_correlation])
        return {
            "found": fitted.slots[self._neighbourhoods.spare].tolist(),
            "sizes": logs.round().long().flatten().tolist(),
            "correlations": (correlations * 1000).round().long().tolist(),
            "shapes": (fitted.shapes[0] * 1000).round().long().flatten().tolist(),
            "mixing": (fitted.mixing[0] * 10**5).round().long().flatten().tolist(),
        }

    def loaded(self, state: ModelState) -> LocalParameters | None:
        """None if they were stored for other neighbourhoods, or tasks."""
        prior, spare = self._prior, self._neighbourhoods.spare
        width, widths = len(spare), [spare.shape[1], 2, 2, prior.task_scales.shape[1]]
        counts = [len(state.get(name, ())) for name in ("sizes", "found", "shapes", "mixing")]
        shared_counts = prior.shapes[0].numel(), prior.mixing[0].numel()
        if counts != [width * sum(widths), int(spare.sum()), *shared_counts]:
            return None
        logs = prior.effects.new_tensor(state["sizes"]).view(width, -1) / STORED_PER_DOUBLING
        effects, pairs, noise, scales = torch.split(logs.exp2(), widths, 1)
        slots = prior.slots.masked_scatter(spare, prior.slots.new_tensor(state["found"]))
        with_source, of_tasks = prior.effects.new_tensor(state["correlations"]) / 1000
        shapes = (prior.effects.new_tensor(state["shapes"]) / 1000).view_as(prior.shapes[0])
        mixing = (prior.effects.new_tensor(state["mixing"]) / 10**5).view_as(prior.mixing[0])
        shared = prior.loadings, shapes.expand_as(prior.shapes), mixing.expand_as(prior.mixing)
        fitted = LocalParameters(
            slots, effects, pairs, noise, with_source, of_tasks, scales, *shared
        )
        return _without_empty_slots(fitted)

    def _step(self, old: LocalParameters) -> LocalParameters:
        prior, sample = self._pooled(old), self._sample
        new = old.of(torch.arange(len(old.slots), device=old.slots.device))
        regressors = self._neighbourhoods.regressors(sample.features)
        pull = -old.shapes[0].flatten() / SHAPE_VARIANCE
        precision = torch.full_like(pull, 1 / SHAPE_VARIANCE).diag()
        together = old.mixing.new_zeros(2, *old.mixing.shape[1:])
        for processes in in_chunks(sample, old):
            parts, (own_precision, own_pull) = processes.parts, shape_equations(processes)
            precision, pull = precision + own_precision, pull + own_pull
            before, expected = processes.hyperparameters, prior.of(parts)
            (effects, pairs, noise, mixed), misfits = gradient_terms(processes)
            together += torch.stack(mixed)
            stepped = effects.step(before.effects, expected.effects, self._priors.effect_confidence)
            stepped = stepped * (before.effects > 0)
            new.slots[parts] = slots = self._neighbourhoods.discover(
                parts, before.slots, stepped, misfits, regressors
            )
            new.effects[parts] = torch.where(slots == before.slots, stepped, expected.effects)
            new.pairs[parts] = pairs.step(before.pairs, expected.pairs, PRIOR_WEIGHT)
            new.noise[parts] = noise.step(before.noise, expected.noise, PRIOR_WEIGHT)
            new.task_scales[parts] = likelier_scales(processes)
        new.shapes.add_(torch.linalg.solve(precision, pull).view_as(old.shapes[0]))
        if self._priors.mixes:
            remixing = _remixing(old.mixing[0], GradientTerms(*together))
            new.shapes[:], new.mixing[:] = (
                new.shapes[0] @ remixing.inverse(),
                remixing @ old.mixing[0],
            )
        for variances in (new.effects, new.pairs, new.noise):
            variances.clamp_(SMALLEST, LARGEST)
        return _without_empty_slots(new)

    def _pooled(self, fitted: LocalParameters) -> LocalParameters:
        """The priors, moved towards what the parts have in common."""
        prior, told = self._prior.of(self._told), fitted.of(self._told)
        is_other = ~self._neighbourhoods.is_own
        others = told.effects / prior.effects * is_other[self._told]
        typical = others[others > 0].log().mean().nan_to_num()
        effects = self._prior.effects * (POOLING * typical * is_other).exp()
        pairs, noise = (
            (POOLING * ratios.log().mean(0)).exp()
            for ratios in (told.pairs / prior.pairs, told.noise / prior.noise)
        )
        every = self._prior
        return replace(every, effects=effects, pairs=every.pairs * pairs, noise=every.noise * noise)

    def _correlation(self, fitted: LocalParameters, name: str) -> Tensor:
        """(P,) posterior means, under the mixture of `CORRELATIONS` that suits all parts best."""
        levels = fitted.correlation.new_tensor(CORRELATIONS)
        rows = []
        for processes in in_chunks(self._sample, fitted):
            count = len(processes.parts)
            each = [processes.log_likelihoods(**{name: level.expand(count)}) for level in levels]
            rows.append(torch.stack(each, 1))
        likelihoods, mixture = torch.cat(rows), torch.zeros_like(levels)
        for _ in range(MIXTURE_STEPS):
            posteriors = (likelihoods + mixture).softmax(1)
            mixture = (posteriors.sum(0) + 1 / len(levels)).log()
        means = posteriors @ levels
        return means.mean().repeat(len(fitted.slots)).index_copy(0, self._told, means)

    def _log_likelihoods(self, fitted: LocalParameters) -> Tensor:
        return torch.cat([each.log_likelihoods() for each in in_chunks(self._sample, fitted)])


def _remixing(mixing: Tensor, terms: GradientTerms) -> Tensor:
    """(R, R) MacKay's update of a covariance, as a factor on its root. The parts' own variances
    take up its size."""
    unmixed, identity = (mixing @ mixing.T).inverse(), mixing.new_ones(len(mixing)).diag()
    whitening = _power(terms.expected + MIXING_CONFIDENCE * identity, -1 / 2)
    claimed = terms.claimed + MIXING_CONFIDENCE * unmixed
    size = (terms.expected.trace() + MIXING_CONFIDENCE * len(mixing)) / claimed.trace()
    return _power(size * whitening @ claimed @ whitening, 1 / 2)


def _power(symmetric: Tensor, exponent: float) -> Tensor:
    values, vectors = torch.linalg.eigh(symmetric)
    power: Tensor = vectors * values.clamp_min(SMALLEST) ** exponent @ vectors.T
    return power


def _without_empty_slots(fitted: LocalParameters) -> LocalParameters:
    filled = fitted.slots != fitted.slots[:, :1]
    filled[:, 0] = True
    return replace(fitted, effects=fitted.effects * filled)

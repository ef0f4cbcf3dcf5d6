"""Fits every part's hyperparameters, under priors that all parts share, and stores them."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from nextbest.optimize.contract import ModelState
from nextbest.optimize.parts.basis import Basis
from nextbest.optimize.parts.local import Hyperparameters, LocalProcesses, Sample
from nextbest.optimize.parts.neighbourhoods import Neighbourhoods
from nextbest.optimize.parts.records import Record, power_of_two

# Priors, for a part whose own axis has an effect of variance 1.
OTHERS, PAIRS, NOISE, NOISE_IF_NOISY = 0.15, (0.4, 0.3), 0.003, 0.1
EFFECT_CONFIDENCE, CONFIDENCE = 0.5, 2.0
"""Effects differ in size by orders of magnitude, so their prior must be easy to leave."""
POOLING = 0.5
"""How far, in logarithms, a prior follows what the parts have come to. At 1 it could collapse."""
MIN_VARIANCE, MAX_VARIANCE = 1e-6, 1e3
UNIT_CONFIDENCE = 0.2
SAME_UNITS_FACTOR = 2.0
"""Two studies' parts are in the same units if their spreads are within this factor."""
COLD_STEPS, WARM_STEPS = 6, 2
MIN_COLD_STEPS, COLD_WORK = 3, 2**27
"""In entries of the parts' covariance matrices. What a first fit leaves, later ones make up."""

AGREEMENTS = (0.4, 0.7, 0.87, 0.95, 0.985, 0.997)
FIRST_AGREEMENT = 0.95
MIXTURE_STEPS = 20
STORED_PER_DOUBLING = 16


def sample_of(
    now: Record, earlier: Record | None, basis: Basis, neighbourhoods: Neighbourhoods
) -> Sample:
    """A part's unit is its spread, allowing for how much its axes have been varied."""
    space, records = basis.space, [now] if earlier is None else [earlier, now]
    features, parts, present, squares, exposures = [], [], [], [], []
    for record in records:
        features.append(basis(space.tensor(record.points)).permute(1, 2, 0))
        parts.append(space.tensor(record.parts.T))
        present.append(space.tensor(record.present.T).double())
        varied = features[-1].var(2).sum(1)[neighbourhoods.slots]
        others = OTHERS * (neighbourhoods.shares * varied[:, 1:]).sum(1)
        exposures.append((varied[:, 0] + others + NOISE) * (present[-1].sum(1) - 1).clamp_min(0))
        squares.append(parts[-1].square().sum(1))
    if earlier:
        then, today = (float(s.sum() / e.sum()) for s, e in zip(squares, exposures, strict=True))
        ratio, same = math.sqrt(today / then), power_of_two(earlier.exponent - now.exponent)
        ratio = same if 1 / SAME_UNITS_FACTOR < ratio / same < SAME_UNITS_FACTOR else ratio
        parts[0], squares[0] = parts[0] * ratio, squares[0] * ratio**2
    square, exposure = torch.stack(squares).sum(0), torch.stack(exposures).sum(0)
    typical = square.sum() / exposure.sum()
    units = ((square + UNIT_CONFIDENCE * typical) / (exposure + UNIT_CONFIDENCE)).sqrt()
    return Sample(
        torch.cat(features, 2).contiguous(),
        torch.cat(parts, 1) / units[:, None],
        torch.cat(present, 1),
        len(earlier.rows) if earlier else 0,
        units * present[-1].any(1),
    )


class Fitter:
    def __init__(self, sample: Sample, neighbourhoods: Neighbourhoods, noisy: bool) -> None:
        self._sample, self._neighbourhoods = sample, neighbourhoods
        ones = torch.ones_like(sample.units)[:, None]
        self._prior = Hyperparameters(
            neighbourhoods.slots,
            torch.cat([ones, OTHERS * neighbourhoods.shares], 1),
            ones * ones.new_tensor(PAIRS),
            ones * ones.new_full((2,), NOISE_IF_NOISY if noisy else NOISE),
            (FIRST_AGREEMENT if sample.earlier else 1) * ones[:, 0],
        )
        self._chunks = list(sample.chunks(neighbourhoods.slots.shape[1]))
        self._told = torch.cat(self._chunks)

    def parts_are_local(self) -> bool:
        """Whether half signal and half noise, with nothing fitted, is likelier than noise alone."""
        prior, sample = _without_empty_slots(self._prior), self._sample
        own = sample.features.square().sum(1).mean(1)
        squares = sample.targets.square().sum(1) / sample.present.sum(1).clamp_min(1)
        noise = squares.clamp_min(MIN_VARIANCE)[:, None].expand(-1, 2)
        scale = (noise[:, 0] / (own + OTHERS) / 2)[:, None]
        half = replace(prior, effects=prior.effects * scale, noise=noise / 2)
        none = replace(prior, effects=prior.effects * 0, noise=noise)
        return bool(self._log_likelihoods(half).sum() > self._log_likelihoods(none).sum())

    def fit(self, start: Hyperparameters | None) -> Hyperparameters:
        fitted = start or _without_empty_slots(replace(self._prior, noise=self._prior.noise * 5))
        width, trials = self._sample.targets.shape
        affordable = max(MIN_COLD_STEPS, COLD_WORK // (width * trials**2))
        for _ in range(WARM_STEPS if start else min(COLD_STEPS, affordable)):
            fitted = self._step(fitted)
        if not self._sample.earlier:
            return fitted
        return replace(fitted, agreement=self._agreement(fitted))

    def stored(self, fitted: Hyperparameters) -> ModelState:
        """Small whole numbers, as a large network has tens of thousands."""
        variances = torch.cat([fitted.effects, fitted.pairs, fitted.noise], 1)
        logs = variances.clamp_min(MIN_VARIANCE).log2() * STORED_PER_DOUBLING
        return {
            "found": fitted.slots[self._neighbourhoods.spare].tolist(),
            "variances": logs.round().long().flatten().tolist(),
            "agreement": (fitted.agreement * 1000).round().long().tolist(),
        }

    def loaded(self, state: ModelState) -> Hyperparameters | None:
        """None if they were stored by a version with other neighbourhoods."""
        prior, spare = self._prior, self._neighbourhoods.spare
        width, slots = spare.shape
        if len(state["variances"]) != width * (slots + 4) or len(state["found"]) != spare.sum():
            return None
        logs = prior.effects.new_tensor(state["variances"]).view(width, -1) / STORED_PER_DOUBLING
        effects, pairs, noise = torch.split(logs.exp2(), [slots, 2, 2], 1)
        axes = prior.slots.masked_scatter(spare, prior.slots.new_tensor(state["found"]))
        agreement = prior.effects.new_tensor(state["agreement"]) / 1000
        return _without_empty_slots(Hyperparameters(axes, effects, pairs, noise, agreement))

    def _step(self, old: Hyperparameters) -> Hyperparameters:
        prior, sample = self._pooled(old), self._sample
        new = old.of(torch.arange(len(old.slots), device=old.slots.device))
        regressors = self._neighbourhoods.regressors(sample.features)
        for parts in self._chunks:
            processes = LocalProcesses(sample, parts, old)
            before, expected = processes.hyperparameters, prior.of(parts)
            effects, pairs, noise, misfits = processes.leverages()
            stepped = effects.step(before.effects, expected.effects, EFFECT_CONFIDENCE)
            stepped = stepped * (before.effects > 0)
            new.slots[parts] = slots = self._neighbourhoods.discover(
                parts, before.slots, stepped, misfits, regressors
            )
            new.effects[parts] = torch.where(slots == before.slots, stepped, expected.effects)
            new.pairs[parts] = pairs.step(before.pairs, expected.pairs, CONFIDENCE)
            new.noise[parts] = noise.step(before.noise, expected.noise, CONFIDENCE)
        for variances in (new.effects, new.pairs, new.noise):
            variances.clamp_(MIN_VARIANCE, MAX_VARIANCE)
        return _without_empty_slots(new)

    def _pooled(self, fitted: Hyperparameters) -> Hyperparameters:
        """The priors, moved towards what the parts have in common."""
        prior, told = self._prior.of(self._told), fitted.of(self._told)
        others = told.effects[:, 1:] / prior.effects[:, 1:]
        typical = others[others > 0].log().mean().nan_to_num()
        effects = self._prior.effects.clone()
        effects[:, 1:] *= (POOLING * typical).exp()
        pairs, noise = (
            (POOLING * ratios.log().mean(0)).exp()
            for ratios in (told.pairs / prior.pairs, told.noise / prior.noise)
        )
        every = self._prior
        return replace(every, effects=effects, pairs=every.pairs * pairs, noise=every.noise * noise)

    def _agreement(self, fitted: Hyperparameters) -> Tensor:
        """(w,) posterior means, under the mixture of `AGREEMENTS` that suits all parts best."""
        levels = fitted.agreement.new_tensor(AGREEMENTS)
        rows = []
        for parts in self._chunks:
            processes = LocalProcesses(self._sample, parts, fitted)
            each = [processes.log_likelihoods(level.expand(len(parts))) for level in levels]
            rows.append(torch.stack(each, 1))
        likelihoods, mixture = torch.cat(rows), torch.zeros_like(levels)
        for _ in range(MIXTURE_STEPS):
            beliefs = (likelihoods + mixture).softmax(1)
            mixture = (beliefs.sum(0) + 1 / len(levels)).log()
        means = beliefs @ levels
        return means.mean().repeat(len(fitted.slots)).index_copy(0, self._told, means)

    def _log_likelihoods(self, fitted: Hyperparameters) -> Tensor:
        each = (LocalProcesses(self._sample, parts, fitted) for parts in self._chunks)
        return torch.cat([one.log_likelihoods(one.hyperparameters.agreement) for one in each])


def _without_empty_slots(fitted: Hyperparameters) -> Hyperparameters:
    filled = fitted.slots != fitted.slots[:, :1]
    filled[:, 0] = True
    return replace(fitted, effects=fitted.effects * filled)

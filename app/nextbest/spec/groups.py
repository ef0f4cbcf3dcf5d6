"""Groups of parameters, and what a name means in a graph or among parts."""

import hashlib
from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
import scipy
from pydantic import AfterValidator, Field, model_validator

from nextbest import limits
from nextbest.errors import brief
from nextbest.optimize.arrays import Values
from nextbest.optimize.contract import Edges
from nextbest.spec.fields import (
    UNTIL_ENOUGH_ERRORS,
    Model,
    Name,
    at_most,
    empty_if_null,
    refuse_repeats,
    without_repeats,
)
from nextbest.spec.space import Space

NEAREST, NEIGHBOURS = 64, 24
"""Of so many of a group's nearest others, so many become its neighbours."""
REACH = 0.45
"""A sector's area lies this far in front of it, as a share of the way to the next sites."""
NEXT_SITES = 3
SAME_SITE = 5e-6
"""In radii of the Earth: about 30 m."""
BEAMWIDTH, BACK_LOSS_DB, DECAY = 70.0, 20.0, 3.5


class Group(Model):
    """A cell with all that can be set on it or, with no parameters, an area that is watched."""

    name: Name
    parameters: Annotated[
        list[Name],
        Field(fail_fast=True),
        *at_most(limits.PARAMETERS, "parameters"),
        AfterValidator(without_repeats),
    ] = Field(default_factory=list)
    """A parameter may be in several groups. List them in the same order in every group."""
    latitude: float | None = Field(default=None, ge=-90, le=90)
    longitude: float | None = Field(default=None, ge=-180, le=180)
    azimuth: float | None = Field(default=None, ge=-360, le=360)
    """In degrees clockwise from north."""

    @model_validator(mode="after")
    def _check_position(self) -> Self:
        if (self.latitude is None) != (self.longitude is None):
            raise ValueError("give both `latitude` and `longitude`, or neither")
        return self


def _check_together(groups: list[Group]) -> list[Group]:
    refuse_repeats((group.name for group in groups), "two groups are named {}")
    if sum(len(group.parameters) for group in groups) > limits.GROUP_MEMBERS:
        raise ValueError(f"the limit is {limits.GROUP_MEMBERS:,} parameters in all groups together")
    return groups


_GroupList = Annotated[
    list[Group],
    UNTIL_ENOUGH_ERRORS,
    *at_most(limits.GROUPS, "groups"),
    AfterValidator(_check_together),
]
Groups = Annotated[_GroupList, empty_if_null(_GroupList)]


def check_members(groups: Sequence[Group], plain: set[str], permutations: set[str]) -> None:
    for group in groups:
        for name in (name for name in group.parameters if name not in plain):
            what = "a permutation; that is not supported" if name in permutations else ""
            raise ValueError(
                f"{brief(group.name)} lists {brief(name)}, which is {what or 'no parameter'}"
            )


class Nodes:
    """The optimiser's number for each name: see `contract.Problem.groups`."""

    def __init__(self, space: Space, groups: Sequence[Group]) -> None:
        self._groups, self._first = groups, len(space.axes)
        self.members = tuple(tuple(map(space.axis_of.__getitem__, g.parameters)) for g in groups)
        self.known = space.axis_of | {g.name: self._first + n for n, g in enumerate(groups)}

    def of(self, name: str) -> int:
        """A name that the spec lacks gets a negative number, the same in every process."""
        if name in self.known:
            return self.known[name]
        digest = hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=7).digest()
        return -1 - int.from_bytes(digest)

    def edges_by_position(self) -> Edges | None:
        """From each group to those whose signal would be strongest in its area, on flat ground."""
        placed = [n for n, group in enumerate(self._groups) if group.latitude is not None]
        groups = [self._groups[n] for n in placed]
        if len(groups) < 2:
            return None
        positions, headings = _on_the_sphere(groups)
        spacings = _spacings(positions)[:, None]
        areas = positions + REACH * spacings * headings
        others = scipy.spatial.KDTree(positions).query(areas, min(NEAREST, len(groups)))[1]
        offsets = (areas[:, None] - positions[others]) / spacings[..., None]
        # An area is no point, so nothing is closer to it than its own size.
        distances = np.hypot(np.linalg.norm(offsets, axis=2), REACH)
        cosines = (offsets * headings[others]).sum(2) / distances
        off_axis = np.degrees(np.arccos(cosines.clip(-1, 1))) * headings[others].any(2)
        losses = np.minimum(12 * (off_axis / BEAMWIDTH) ** 2, BACK_LOSS_DB) / 2
        weights = 10 ** (-losses / 10) * (REACH / distances) ** DECAY
        weights *= others != np.arange(len(groups))[:, None]
        kept = (-weights).argsort(1, kind="stable")[:, :NEIGHBOURS]
        nodes = self._first + np.array(placed, np.int64)
        targets = nodes[np.take_along_axis(others, kept, 1)]
        sources = nodes.repeat(kept.shape[1])
        return Edges(sources, targets.ravel(), np.take_along_axis(weights, kept, 1).ravel())


def _on_the_sphere(groups: Sequence[Group]) -> tuple[Values, Values]:
    """(g, 3) unit vectors of where they are, and of where they point; 0 without an azimuth."""
    angles = [[group.latitude, group.longitude, group.azimuth] for group in groups]
    latitude, longitude, azimuth = np.radians(np.array(angles, np.float64)).T
    outwards = np.stack([np.cos(longitude), np.sin(longitude), 0 * longitude])
    positions = np.cos(latitude) * outwards + np.sin(latitude) * [[0], [0], [1]]
    east = np.stack([-np.sin(longitude), np.cos(longitude), 0 * longitude])
    north = np.cross(positions, east, axis=0)
    return positions.T, np.nan_to_num(np.cos(azimuth) * north + np.sin(azimuth) * east).T


def _spacings(positions: Values) -> Values:
    """(g,) how far the next few sites are. A site's antennas may each have a position."""
    sites = np.unique((positions / SAME_SITE).round(), axis=0) * SAME_SITE
    distances = scipy.spatial.KDTree(sites).query(positions, list(range(1, 4 * NEXT_SITES)))[0]
    is_other = np.isfinite(distances) & (distances > 3 * SAME_SITE)
    is_next = is_other & (is_other.cumsum(1) <= NEXT_SITES)
    means: Values = np.where(is_next, distances, 0).sum(1) / is_next.sum(1).clip(1)
    return means.clip(SAME_SITE)

"""Draws everything about a network that tilts cannot change: masts, terrain and traffic."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

SECTORS_PER_SITE = 3
SITE_SPACING_M = 1100.0
SITE_JITTER = 0.15
MAST_HEIGHTS_M = (20.0, 45.0)
PIXEL_M = 90.0
SHADOWING_SD_DB = 8.0
SHADOWING_SMOOTHING_M = 100.0
LOG_TRAFFIC_SD = 1.0
TRAFFIC_SMOOTHING_M = 300.0
# A field for each site takes time and memory that grow with the square of the network's size. Past
# so many sites, those that are a multiple of so many steps of the lattice apart share one.
MAX_OWN_FIELDS, FIELD_REUSE_STEPS = 334, 8


@dataclass(frozen=True)
class Layout:
    """Sites, and so cells, are ordered from the centre outwards. Positions are (east, north)."""

    site_positions_m: Floats  # [site, 2]
    mast_heights_m: Floats  # [site]
    cell_names: tuple[str, ...]
    cell_sites: Indices  # [cell]
    cell_azimuths_deg: Floats  # [cell], clockwise from north
    pixel_positions_m: Floats  # [pixel, 2]
    shadowing_db: Floats  # [field, pixel]
    site_fields: Indices  # [site]
    traffic: Floats  # [pixel], sums to 1


def draw_layout(cells: int, rng: np.random.Generator) -> Layout:
    """When `cells` is no multiple of three, the outermost site lacks a sector or two."""
    sites = math.ceil(cells / SECTORS_PER_SITE)
    lattice = _hexagonal_lattice(sites)
    jitter = rng.uniform(-SITE_JITTER, SITE_JITTER, lattice.shape) * SITE_SPACING_M
    mast_heights = rng.uniform(*MAST_HEIGHTS_M, sites)
    first_azimuths = rng.uniform(0, 360, sites)
    cell_sites, sectors = np.divmod(np.arange(cells), SECTORS_PER_SITE)

    raster, in_service = _service_area(lattice)
    site_fields = np.arange(sites) if sites <= MAX_OWN_FIELDS else _reused_fields(lattice)
    fields = range(site_fields.max() + 1)
    shadowing = [_smooth_field(in_service, SHADOWING_SMOOTHING_M, rng) for _ in fields]
    traffic = np.exp(LOG_TRAFFIC_SD * _smooth_field(in_service, TRAFFIC_SMOOTHING_M, rng))

    return Layout(
        site_positions_m=lattice + jitter,
        mast_heights_m=mast_heights,
        cell_names=tuple(
            f"S{site + 1:03}{'ABC'[sector]}"
            for site, sector in zip(cell_sites, sectors, strict=True)
        ),
        cell_sites=cell_sites,
        cell_azimuths_deg=(first_azimuths[cell_sites] + sectors * 360 / SECTORS_PER_SITE) % 360,
        pixel_positions_m=raster[in_service],
        shadowing_db=SHADOWING_SD_DB * np.stack(shadowing),
        site_fields=site_fields,
        traffic=traffic / traffic.sum(),
    )


def shifted_traffic(layout: Layout, correlation: float, rng: np.random.Generator) -> Floats:
    """Traffic of the same kind, whose logarithm has about that correlation with the layout's."""
    from_corner_m = layout.pixel_positions_m - layout.pixel_positions_m.min(axis=0)
    east, north = np.rint(from_corner_m / PIXEL_M).astype(np.intp).T
    in_service = np.zeros((north.max() + 1, east.max() + 1), dtype=np.bool_)
    in_service[north, east] = True
    fresh = LOG_TRAFFIC_SD * _smooth_field(in_service, TRAFFIC_SMOOTHING_M, rng)
    traffic = layout.traffic**correlation * np.exp(math.sqrt(1 - correlation**2) * fresh)
    shares: Floats = traffic / traffic.sum()
    return shares


def square_raster(reach_m: float, pixel_m: float) -> Floats:
    """[north, east, 2] the centres of pixels that cover so far each way from the origin."""
    half_width = math.ceil(reach_m / pixel_m)
    axis = pixel_m * (np.arange(-half_width, half_width) + 0.5)
    return np.stack(np.meshgrid(axis, axis), axis=-1)


def _hexagonal_lattice(sites: int) -> Floats:
    """The lattice points nearest to the origin, nearest first."""
    rings = math.isqrt(sites) + 1
    # With the origin in the middle of three sites, 21 of them make a symmetric figure.
    steps = np.arange(-rings, rings + 1) - 1 / 3
    along, across = (axis.ravel() for axis in np.meshgrid(steps, steps))
    points = SITE_SPACING_M * np.column_stack([along + across / 2, across * math.sqrt(3) / 2])
    # Rounding keeps the order of equidistant points the same on every machine.
    distances = np.linalg.norm(points, axis=1).round(3)
    nearest: Floats = points[np.argsort(distances, kind="stable")[:sites]]
    return nearest


def _reused_fields(lattice: Floats) -> Indices:
    east, north = (lattice - lattice[0]).T / SITE_SPACING_M
    across = north / (math.sqrt(3) / 2)
    steps = np.rint([east - across / 2, across]).astype(np.intp) % FIELD_REUSE_STEPS
    fields: Indices = steps[0] * FIELD_REUSE_STEPS + steps[1]
    return fields


def _service_area(lattice: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """A square raster of positions, and which of them lie within a cell radius of the lattice."""
    cell_radius = SITE_SPACING_M / math.sqrt(3)
    raster = square_raster(np.abs(lattice).max() + cell_radius, PIXEL_M)
    distances, _ = KDTree(lattice).query(raster)
    return raster, distances <= cell_radius


def _smooth_field(
    in_service: NDArray[np.bool_], smoothing_m: float, rng: np.random.Generator
) -> Floats:
    """Spatially correlated Gaussian noise, with mean 0 and sd 1 over the pixels in service."""
    white = rng.standard_normal(in_service.shape)
    field = gaussian_filter(white, smoothing_m / PIXEL_M, mode="wrap")[in_service]
    standardised: Floats = (field - field.mean()) / field.std()
    return standardised

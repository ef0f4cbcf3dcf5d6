"""The same terrain and traffic on other pixels: fewer for a quick run, more for an accurate one."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.spatial import KDTree

from nextbest.problems.radio.layout import PIXEL_M, Floats, Layout, square_raster

MIN_PIXEL_M, MAX_PIXEL_M = 10, 500
MAX_REFINED_PIXELS = 2**17
"""Each takes about 3 kB."""


def resampled(layout: Layout, pixel_m: float) -> Layout:
    """Of a layout as it was drawn. A pixel has the shadowing and the traffic of its centre."""
    if not MIN_PIXEL_M <= pixel_m <= MAX_PIXEL_M:
        raise ValueError(f"a pixel must be {MIN_PIXEL_M} to {MAX_PIXEL_M} m wide, not {pixel_m:g}")
    if pixel_m == PIXEL_M:
        return layout
    count = round(len(layout.traffic) * (PIXEL_M / pixel_m) ** 2)
    if pixel_m < PIXEL_M and count > MAX_REFINED_PIXELS:
        raise ValueError(
            f"this network would have {count:,} pixels of {pixel_m:g} m; at most "
            f"{MAX_REFINED_PIXELS:,} can be finer than {PIXEL_M:g} m"
        )
    known = KDTree(layout.pixel_positions_m)
    reach_m = float(np.abs(layout.pixel_positions_m).max())
    drawn = square_raster(reach_m + PIXEL_M, PIXEL_M)
    raster = square_raster(reach_m + PIXEL_M, pixel_m).reshape(-1, 2)
    positions = raster[known.query(raster, p=np.inf)[0] <= PIXEL_M / 2]
    # Outside the service area, the nearest pixel within it stands in.
    nearest, places = known.query(drawn)[1], (positions - drawn[0, 0]).T[::-1] / PIXEL_M

    def at_centres(field: Floats) -> Floats:
        values: Floats = map_coordinates(field[nearest], places, order=1, mode="nearest")
        return values

    traffic = at_centres(layout.traffic)
    return replace(
        layout,
        pixel_positions_m=positions,
        shadowing_db=np.stack([at_centres(field) for field in layout.shadowing_db]),
        traffic=traffic / traffic.sum(),
    )

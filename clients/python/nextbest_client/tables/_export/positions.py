"""Where an export's cells stand, and where they point."""

import re

from ..._values import JSON, simplest, without_none
from .._reading.names import Column
from .._reading.numbers import DEGREES
from .._reading.table import Row, Table

LATITUDE = Column(
    "latitude",
    ["latitude", "lat", "site latitude", "antenna latitude", "latitudine", "latitud", "breite"],
    option="--latitude-column",
)
LONGITUDE = Column(
    "longitude",
    [
        *("longitude", "lon", "long", "lng", "site longitude", "antenna longitude"),
        *("longitudine", "longitud", "länge"),
    ],
    option="--longitude-column",
)
AZIMUTH = Column(
    "azimuth",
    ["azimuth", "antenna azimuth", "azimut", "azi", "az", "bearing", "orientation"],
    option="--azimuth-column",
)

_PART = r"[0-9]+(?:[.,][0-9]+)?"
# As in 2.25W or 53°28'11.5"N.
_WITH_HEMISPHERE = re.compile(
    rf"({_PART})(?:[°\s]+(?:({_PART})['\u2032\s]+(?:({_PART})[\"'\u2033\s]*)?)?)?([NSEW])", re.I
)


def coordinate(table: Table, row: Row, place: int | None, most: int) -> float | None:
    """A latitude or a longitude in degrees, or None where the field is blank."""
    if table.is_absent(row, place):
        return None
    if found := _WITH_HEMISPHERE.fullmatch(table.text(row, place)):
        *parts, side = found.groups("0")
        size = sum(float(part.replace(",", ".")) / 60**power for power, part in enumerate(parts))
        angle = -size if side in "SWsw" else size
    else:
        angle = table.number(row, place, DEGREES, most)
    if abs(angle) > most:
        reason = f"{simplest(angle)} is not from -{most} to {most}. Export positions in degrees."
        raise table.error(row, place, reason)
    return angle


def bearing(table: Table, row: Row, place: int | None) -> float | None:
    """None for an antenna that has no direction."""
    if table.is_absent(row, place) or table.text(row, place).casefold() == "omni":
        return None
    if abs(angle := table.number(row, place, DEGREES)) > 360:
        raise table.error(row, place, f"{simplest(angle)} is not from -360 to 360.")
    return angle


def position(latitude: float | None, longitude: float | None, azimuth: float | None) -> JSON:
    """A group's fields. Tools write 0, 0 for a site that has not been placed."""
    if not (latitude or longitude):
        latitude = longitude = None
    return without_none(latitude=latitude, longitude=longitude, azimuth=azimuth)

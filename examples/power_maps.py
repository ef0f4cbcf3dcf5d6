"""Find the antenna tilts with the least weak and over-covered area, from a file of power maps.

The file is a NumPy .npz with three arrays:

    rx_dbm     [cell, tilt, row, column]  received power in dBm; NaN is no signal
    tilts_deg  [tilt]                     the tilt of each map
    valid      [row, column]              which pixels count
"""

import argparse
import itertools
import os
import sys
import uuid
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray

from nextbest_client import Client, NextbestError, ordinal

KEYS = ("rx_dbm", "tilts_deg", "valid")
WEAK_DBM = -110.0
DOMINANCE_DB = 6.0
# Enumeration is only a check on the search, so it is skipped where it would take long.
MAX_ENUMERATED_CONFIGURATIONS = 100_000
MAX_ENUMERATED_POWERS = 2_000_000_000

Tilts = tuple[float, ...]


class MapsError(Exception):
    """The file cannot be used; the message says why."""


class PowerMaps:
    def __init__(self, rx_dbm: NDArray[Any], tilts_deg: NDArray[Any], valid: NDArray[Any]) -> None:
        _check(rx_dbm, tilts_deg, valid)
        self.cells = len(rx_dbm)
        self.tilts: list[float] = tilts_deg.tolist()
        dbm = rx_dbm[:, :, valid.astype(bool)].astype(float)
        self._power_mw = np.ascontiguousarray(np.where(np.isnan(dbm), 0, 10 ** (dbm / 10)))

    @classmethod
    def load(cls, path: Path) -> "PowerMaps":
        try:
            with path.open("rb") as file, NpzFile(file, allow_pickle=False) as archive:
                if missing := [key for key in KEYS if key not in archive]:
                    raise MapsError(f"it has no {' and no '.join(missing)}")
                arrays = [np.asarray(archive[key]) for key in KEYS]
        except OSError as error:
            raise MapsError(error.strerror or str(error)) from error
        except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
            raise MapsError(f"it is not an .npz file of plain arrays ({error})") from error
        return cls(*arrays)

    def loss(self, tilts: Sequence[float]) -> float:
        """Half the share of pixels that are weak, plus half the share that are over-covered."""
        power = self._power_mw[range(self.cells), [self.tilts.index(tilt) for tilt in tilts]]
        strongest = power.max(axis=0)
        others = power.sum(axis=0) - strongest
        weak = strongest < 10 ** (WEAK_DBM / 10)
        over_covered = ~weak & (strongest < others * 10 ** (DOMINANCE_DB / 10))
        # Counted together, so that equally good tilts get exactly the same loss.
        return int(np.count_nonzero(weak | over_covered)) / (2 * len(strongest))

    def optimum(self) -> Tilts | None:
        """The best tilts of all, or None if there are too many to try."""
        configurations = len(self.tilts) ** self.cells
        powers = configurations * self._power_mw[:, 0].size
        if configurations > MAX_ENUMERATED_CONFIGURATIONS or powers > MAX_ENUMERATED_POWERS:
            return None
        return min(itertools.product(self.tilts, repeat=self.cells), key=self.loss)


def _check(rx_dbm: NDArray[Any], tilts_deg: NDArray[Any], valid: NDArray[Any]) -> None:
    if rx_dbm.ndim != 4 or rx_dbm.size == 0:
        raise MapsError(
            f"rx_dbm must have the shape (cells, tilts, rows, columns), not {rx_dbm.shape}"
        )
    if tilts_deg.shape != rx_dbm.shape[1:2]:
        raise MapsError(f"tilts_deg must have the shape {rx_dbm.shape[1:2]}, not {tilts_deg.shape}")
    if valid.shape != rx_dbm.shape[2:]:
        raise MapsError(f"valid must have the shape {rx_dbm.shape[2:]}, not {valid.shape}")
    if rx_dbm.dtype.kind not in "fiu" or np.isposinf(rx_dbm).any():
        raise MapsError("rx_dbm must hold powers in dBm, or NaN")
    if tilts_deg.dtype.kind not in "fiu" or not np.isfinite(tilts_deg).all():
        raise MapsError("tilts_deg must hold finite numbers")
    if len(np.unique(tilts_deg)) < len(tilts_deg):
        raise MapsError("tilts_deg lists a tilt twice")
    if valid.dtype.kind not in "bfiu" or not np.isin(valid, (0, 1)).all() or not valid.any():
        raise MapsError("valid must hold booleans, at least one of them true")


@dataclass(frozen=True)
class Outcome:
    tilts: Tilts
    loss: float
    #: The evaluation, from 1, that first reached this loss.
    evaluation: int


def optimise(client: Client, maps: PowerMaps, seed: int, evaluations: int) -> Outcome:
    cells = [f"cell {number}" for number in range(1, maps.cells + 1)]
    study = client.create_study(
        f"power-maps-{uuid.uuid4().hex[:8]}-seed-{seed}",
        [ordinal(cell, sorted(maps.tilts)) for cell in cells],
        objectives={"loss": "minimize"},
        seed=seed,
    )
    outcomes = []
    for evaluation in range(1, evaluations + 1):
        trial = study.ask()
        if trial is None:  # Every configuration has been tried.
            break
        tilts = tuple(trial.parameters[cell] for cell in cells)
        loss = maps.loss(tilts)
        trial.tell(loss)
        outcomes.append(Outcome(tilts, loss, evaluation))
    return min(outcomes, key=lambda outcome: outcome.loss)


def report(client: Client, maps: PowerMaps, seeds: range, evaluations: int) -> None:
    print(f"{maps.cells} cells, each with the tilts {_degrees(sorted(maps.tilts))}")
    if (optimum := maps.optimum()) is None:
        least_loss = None
        print("There are too many configurations to enumerate, so the optimum is unknown.")
    else:
        least_loss = maps.loss(optimum)
        print(f"By enumeration, the optimum is {_degrees(optimum)} with loss {least_loss:.5f}")

    successes = 0
    for seed in seeds:
        best = optimise(client, maps, seed, evaluations)
        found = best.loss == least_loss
        successes += found
        verdict = "" if least_loss is None else ": the optimum" if found else ": not the optimum"
        print(
            f"Seed {seed}: tilts {_degrees(best.tilts)}, loss {best.loss:.5f}, "
            f"at evaluation {best.evaluation}{verdict}",
            flush=True,
        )
    if least_loss is not None and len(seeds) > 1:
        print(f"Optimum found within {evaluations} evaluations: {successes} of {len(seeds)} seeds")


def _degrees(tilts: Sequence[float]) -> str:
    return f"({', '.join(f'{tilt:g}' for tilt in tilts)})"


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("file", type=Path, help="the power maps")
    parser.add_argument("--seed", type=int, default=0, help="the first seed (default: 0)")
    parser.add_argument("--seeds", type=int, default=1, help="how many to run (default: 1)")
    parser.add_argument("--evaluations", type=int, default=40, help="for each seed (default: 40)")
    parser.add_argument("--url", default=os.environ.get("NEXTBEST_URL"), help="a running server")
    options = parser.parse_args(argv)
    if options.seed < 0 or options.seeds < 1 or options.evaluations < 1:
        parser.error("--seed must be at least 0, and --seeds and --evaluations at least 1")

    url, seeds = options.url, range(options.seed, options.seed + options.seeds)
    try:
        maps = PowerMaps.load(options.file)
        with Client(url) if url else Client.local("examples.db", workers=1) as client:
            report(client, maps, seeds, options.evaluations)
    except MapsError as error:
        sys.exit(f"Cannot use {options.file}: {error}")
    except (NextbestError, ValueError) as error:  # The client's ValueError is a malformed URL.
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()

"""The algorithms that a study can name, and the options of each."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from nextbest import limits
from nextbest.optimize.contract import Options
from nextbest.optimize.strategy import ACQUISITIONS, DESIGNS, KERNELS, SEARCHES, names_in
from nextbest.spec.fields import Model, show_no_default, whole

# An option that is left out depends on the study: see `StudySpec.filled`.
_DEPENDS = Field(json_schema_extra=show_no_default)


if TYPE_CHECKING:
    DesignName = str
    KernelName = str
    AcquisitionName = str
    SearchName = str
else:
    DesignName, KernelName = Literal[names_in(DESIGNS)], Literal[names_in(KERNELS)]
    AcquisitionName, SearchName = Literal[names_in(ACQUISITIONS)], Literal[names_in(SEARCHES)]


class _Algorithm(Model):
    initial_trials: Annotated[int, *whole(0, limits.TRIALS_PER_STUDY), _DEPENDS] = (
        Options.initial_trials
    )
    """Trials to take from the initial design before searching. Imported results count."""
    initial_design: Annotated[DesignName, _DEPENDS] = "lhs"


class GpBased(_Algorithm):
    kernel: Annotated[KernelName, _DEPENDS] = "graph"
    acquisition: Annotated[AcquisitionName, _DEPENDS] = "ei"
    """`pes` needs `bo`. A study with tasks takes `revi` (per task), or `kg` or `ei` (average)."""
    beta: float = Field(default=Options.beta, ge=0, le=1e6)
    """UCB is the mean plus sqrt(beta) standard deviations."""
    xi: float = Field(default=Options.xi, ge=0, le=1e6)
    """The margin that EI and PI ask of an improvement, in the objective's units."""


class Gbo(GpBased):
    """Chooses among mutations and supernode crossovers of the best configurations."""

    name: Literal["gbo"] = "gbo"
    best_k: Annotated[int, *whole(1, 1_000)] = Options.best_k
    genetic_every: Annotated[int, *whole(1, limits.TRIALS_PER_STUDY)] = Options.genetic_every
    refine: bool = Options.refine


class Lsbo(GpBased):
    """Chooses among the configurations within `diameter` level steps of the last one."""

    name: Literal["lsbo"]
    diameter: Annotated[int, *whole(1, 1_000_000)] = Options.diameter


class Bo(GpBased):
    """Searches continuous parameters as such, alone or beside discrete ones."""

    name: Literal["bo"]
    search: SearchName = "gradient"


class NaiveBo(GpBased):
    """Searches as if the parameters were continuous, then takes the nearest untried values."""

    name: Literal["naive-bo"]


class Rbfn(_Algorithm):
    """A radial basis function network over permutations, searched by a memetic algorithm."""

    name: Literal["rbfn"]
    distance: Literal["hamming", "swap"] = "hamming"


class Random(_Algorithm):
    name: Literal["random"]


Algorithm = Annotated[Gbo | Lsbo | Bo | NaiveBo | Rbfn | Random, Field(discriminator="name")]

"""The algorithms that a study can name, and the options of each."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from nextbest import limits
from nextbest.optimize.contract import Options
from nextbest.spec.fields import Model, whole


class _Algorithm(Model):
    initial_trials: Annotated[int, *whole(0, limits.TRIALS_PER_STUDY)] = Options.initial_trials
    """Trials to take from the initial design before searching. Imported results count."""
    initial_design: Literal["lhs", "sobol", "random"] = "lhs"


class _ModelBased(_Algorithm):
    kernel: Literal["graph", "rbf", "matern"] = "graph"
    acquisition: Literal["ei", "ucb", "pi", "thompson"] = "ei"
    beta: float = Field(default=Options.beta, ge=0, le=1e6)
    """UCB is the mean plus sqrt(beta) standard deviations."""
    xi: float = Field(default=Options.xi, ge=0, le=1e6)
    """The margin that EI and PI ask of an improvement, in the objective's units."""


class Gbo(_ModelBased):
    """Chooses among mutations and supernode crossovers of the best configurations."""

    name: Literal["gbo"] = "gbo"
    best_k: Annotated[int, *whole(1, 1_000)] = Options.best_k
    genetic_every: Annotated[int, *whole(1, limits.TRIALS_PER_STUDY)] = Options.genetic_every
    refine: bool = Options.refine


class Lsbo(_ModelBased):
    """Chooses among the configurations within `diameter` level steps of the last one."""

    name: Literal["lsbo"]
    diameter: Annotated[int, *whole(1, 1_000_000)] = Options.diameter


class NaiveBo(_ModelBased):
    """Searches as if the parameters were continuous, then takes the nearest untried values."""

    name: Literal["naive-bo"]


class Random(_Algorithm):
    name: Literal["random"]


def _name_the_default(data: Any) -> Any:
    if data is None:
        data = {}
    return {"name": "gbo"} | data if isinstance(data, dict) else data


Algorithm = Annotated[
    Gbo | Lsbo | NaiveBo | Random, Field(discriminator="name"), BeforeValidator(_name_the_default)
]

"""What the estimators of every design have in common."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from causecast_models.arrays import Floats
from causecast_models.stats.influence import Estimates


@dataclass(frozen=True)
class Estimate:
    means: Estimates
    """The population's mean outcome under each arm or dose, with every row's influence."""
    weights: Floats
    """How much each row counts within its arm. Balance and clusters are judged under these."""


Problem = TypeVar("Problem")
Result = TypeVar("Result", bound=Estimate)


@dataclass(frozen=True)
class Estimator(Generic[Problem, Result]):
    """A method, and the options that it supports. Each design says what its `Problem` holds."""

    run: Callable[[Problem], Result]
    variances: tuple[str, ...] = ("full",)
    estimands: tuple[str, ...] = ("att", "ate", "atc")

"""What every method hands to the inference."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from causecast_models.arrays import Bools, Floats
from causecast_models.effects.panel.timing import Group
from causecast_models.notes import Note


class Placebos(NamedTuple):
    """Other units put in a treated group's place. Each array broadcasts to [summary, unit]."""

    sums: Floats
    """The weighted sum of gaps that each would show."""
    pool: Bools
    """The units that can stand in."""
    variances: Floats | float = 1.0
    """In proportion to the variance of the sum, were the noise in all cells independent."""
    sizes: Floats | float = 1.0
    """In proportion to the standard deviation of the sum, were all noise relative to size."""
    leverages: Floats | float = 0.0
    """How much of the comparison each unit is, or would be, itself. 0 if it was refitted."""


@dataclass(frozen=True)
class CountNoise:
    """The working variances of a Poisson model."""

    means: Floats
    """[period, unit]: the count expected without treatment."""
    own_level: Floats
    """[summary]: the variance of the sum that comes from estimating each treated unit's level."""
    dispersion: float
    swings: Floats
    """[summary]: a count's variance is (dispersion + swings) times its mean. The second part comes
    from the rate's own movements, and grows with the size of the summary's cells."""


@dataclass(frozen=True)
class Fit:
    gaps: Floats
    """[period, treated unit]: the outcome less its estimate without treatment."""
    influence: Floats
    """[summary, unit]: what each unit adds to the error of a sum of gaps, as a control."""
    loads: Floats
    """[summary, unit]: how much of the comparison each unit is, summing to about the number of
    cells in the summary."""
    placebos: Callable[[Group, Floats], Placebos]
    """From a group, and weights as [summary, period]."""
    counts: CountNoise | None = None
    unit_weights: Floats | None = None
    """[unit], averaged over treated cells, as are `time_weights`, [period]."""
    time_weights: Floats | None = None
    biases: Floats | float = 0.0
    """[summary]: the likely size of what learned models leave in a sum of gaps."""
    notes: tuple[Note, ...] = ()

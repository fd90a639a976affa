"""What a method that compares units hands to the inference, and what every method ends with."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.effects.panel.data import divide
from causecast_models.effects.panel.results import ControlValue
from causecast_models.effects.panel.scale import Scale
from causecast_models.effects.panel.timing import Timing
from causecast_models.effects.results import Effect
from causecast_models.notes import Note
from causecast_models.stats.influence import Estimates

ROUNDING = 1e-10
"""Of the treated units' usual outcome. Fits are exact to about 1e-12, so less is a zero."""


@dataclass(frozen=True)
class CountNoise:
    """The working variances of a Poisson model."""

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
    exposures: Floats
    """[period, unit] or [unit]: each cell's weight times, on the proportional scale, its size."""
    noise: Floats
    """[unit]: the standard deviation of each one's noise for its exposure, up to a factor."""
    influence: Floats
    """[summary, unit]: what each unit adds to the error of a sum of gaps, as a control."""
    loads: Floats
    """[summary, unit]: how much of the comparison each unit is, summing to about the summary's
    exposure."""
    placebos: Callable[[Ints, Ints], tuple[Floats, Floats]]
    """From treated units that began together and other units: the others' weighted gaps in their
    place, and their exposures, which are 0 where they cannot stand in. Both are [period, other]."""
    is_refitted: bool = False
    """Whether each placebo is left out of its own comparison."""
    counts: CountNoise | None = None
    unit_weights: Floats | None = None
    """[unit], averaged over treated cells, as are `time_weights`, [period]."""
    time_weights: Floats | None = None
    biases: Floats | float = 0.0
    """[summary]: the likely size of what learned models leave in a sum of gaps."""
    notes: tuple[Note, ...] = ()


@dataclass(frozen=True)
class Summaries:
    """Its arrays are [summary], in the order of `Timing`, unless they say otherwise."""

    timing: Timing
    scale: Scale
    gaps: Floats
    """[period, treated unit]"""
    cells: Floats
    """The denominator: treated unit-periods, for an effect. 0 if the summary does not apply."""
    sums: Floats
    variances: Floats
    """Of the sums."""
    freedom: Floats
    inference: str
    covariance: Floats | None = None
    """[lag, lag], of which only the correlations are used. Without it they are taken as 0, which
    can only widen the band (Sidak 1967)."""
    placebos: tuple[ControlValue, ...] = ()
    """The overall effects of the stand-ins for a lone treated cluster, or of made-up starts."""
    unit_weights: tuple[ControlValue, ...] = ()
    time_weights: tuple[ControlValue, ...] = ()
    notes: tuple[Note, ...] = ()

    @property
    def counterfactual(self) -> float:
        """The treated cells' mean outcome, had they not been treated."""
        return self.timing.mean(self.timing.own(self.timing.panel.outcome) - self.gaps)

    @cached_property
    def _rounding(self) -> float:
        return ROUNDING * float(np.abs(self.timing.own(self.timing.panel.outcome)).mean())

    def estimates(self, rows: Ints | list[int], root: Floats | None = None) -> Estimates:
        """`root` is a square root of their correlations."""
        figures = divide(np.stack([self.sums[rows], self.variances[rows] ** 0.5]), self.cells[rows])
        values, errors = figures * (np.abs(figures) > self._rounding)
        influence = errors[:, None] * (np.eye(len(rows)) if root is None else root)
        return Estimates(tuple(map(str, rows)), values, influence, self.freedom[rows])

    def effects(self, rows: Ints | list[int]) -> list[Effect]:
        return Effect.each(self.estimates(rows), self.timing.options.level)

    def effect(self, row: int) -> Effect | None:
        """None if the summary does not apply."""
        return self.effects([row])[0] if self.cells[row] else None


def largest_first(
    labels: object, values: Floats | None, least: float = 1e-9
) -> tuple[ControlValue, ...]:
    if values is None:
        return ()
    kept, names = np.flatnonzero(np.abs(values) > least), np.asarray(labels)
    order = kept[np.argsort(-np.abs(values[kept]), kind="stable")]
    return tuple(ControlValue(str(names[index]), float(values[index])) for index in order)

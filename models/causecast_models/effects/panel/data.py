"""A panel: an outcome and a treatment for each unit in each period."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.errors import TooLarge, listing

MAX_CELLS = 4_000_000
MAX_PERIODS = 100_000
"""Within these, every shape in benchmarks/impact_limits.py takes under a minute and 2 GB."""
MAX_NEGATIVE = 0.01
"""An outcome with so small a `negative_share` still has proportions. A judgement."""
DAYS = {"hour": 1 / 24, "day": 1, "week": 7, "month": 30.4, "quarter": 91.3, "year": 365.25}


@dataclass(frozen=True)
class Panel:
    """Every array that has units has them on its last axis."""

    units: NDArray[Any]
    """[unit]: names, as text or whole numbers."""
    times: tuple[str, ...]
    outcome: Floats
    """[period, unit], and 0 where it is not observed."""
    treated: Bools
    """[period, unit]. Where a row is absent, as in the period before."""
    observed: Bools
    """[period, unit]"""
    clusters: Ints | None = None
    """[unit]. Without them, each unit is its own cluster."""
    covariates: Floats | None = None
    """[period, column, unit], with one period if none varies in time. Column 0 holds ones."""
    given_weights: Floats | None = None
    """[unit]"""
    amounts: Floats | None = None
    """[period, unit]: a treatment that is an amount, less the amount that counts as untreated."""
    variances: Floats | None = None
    """[period, unit]: the sampling variance of an outcome that is a mean of rows."""
    cluster_names: tuple[str, ...] = ()
    covariate_names: tuple[str, ...] = ()
    """Of the columns after the first."""
    moments: tuple[float, ...] = ()
    """[period]: its place in time, in seconds if the periods are dates."""
    negative_share: float = 0.0
    """Of the sizes of the table's outcomes, in all."""

    @cached_property
    def starts(self) -> Ints:
        """[unit]: the first treated period, or the number of periods if there is none."""
        return np.where(self.is_ever_treated, self.treated.argmax(axis=0), len(self.times))

    @cached_property
    def is_ever_treated(self) -> Bools:
        return np.asarray(self.treated.any(axis=0))

    @cached_property
    def stops(self) -> Bools:
        """[unit]: whether its treatment ever ends."""
        return np.asarray((self.treated[:-1] & ~self.treated[1:]).any(axis=0))

    @cached_property
    def is_positive(self) -> bool:
        """Whether the outcome has proportions: it is not negative, but for the likes of refunds."""
        totals = (self.outcome.sum(axis=axis).min() for axis in (0, 1))
        return bool(self.negative_share <= MAX_NEGATIVE and min(totals) >= 0)

    @property
    def has_mixed_amounts(self) -> bool:
        """Whether the treatment is an amount that both rises and falls."""
        return self.amounts is not None and bool(self.amounts.min() < 0 < self.amounts.max())

    @cached_property
    def weights(self) -> Floats:
        """[unit], with a mean of 1 over the treated cells or, if there are none, over all."""
        if self.given_weights is None:
            return np.ones(len(self.units))
        cells = np.sum(self.treated & self.observed, axis=0)
        return self.given_weights / np.average(self.given_weights, weights=cells + 1e-12)

    @cached_property
    def cluster_codes(self) -> Ints:
        return np.arange(len(self.units)) if self.clusters is None else self.clusters

    @property
    def period_name(self) -> str:
        """Such as "week", if the periods are a calendar's."""
        step = np.median(np.diff(self.moments or (0, 0)))
        if step == 1 and 1_700 < self.moments[0] < self.moments[-1] < 2_200:
            return "year"
        return next(
            (name for name, days in DAYS.items() if 0.9 < step / 86_400 / days < 1.1), "period"
        )

    def take(self, units: Ints) -> "Panel":
        return replace(self, **{name: one.take(units, -1) for name, one in self._arrays.items()})

    def without(self, units: Bools) -> "Panel":
        return self.take(np.flatnonzero(~units)) if units.any() else self

    def during(self, periods: slice) -> "Panel":
        timed = {
            name: one[periods]
            for name, one in self._arrays.items()
            if one.ndim > 1 and len(one) == len(self.times)
        }
        return replace(self, times=self.times[periods], moments=self.moments[periods], **timed)

    def count_clusters(self, units: Bools) -> int:
        return int(np.count_nonzero(np.bincount(self.cluster_codes[units])))

    def sum_by_cluster(self, values: Floats | Bools) -> Floats:
        """[..., unit] to [..., cluster]. Values may stop short of the last unit."""
        if self.clusters is None:
            return np.asarray(values, float)
        codes, size = self.clusters[: values.shape[-1]], int(self.clusters.max()) + 1
        return np.apply_along_axis(lambda row: np.bincount(codes, row, size), -1, values)

    def describe(self, units: Bools) -> str:
        """Such as `2 units ('a', 'b')`."""
        count = int(units.sum())
        return f"{count:,} unit{'s' * (count != 1)} ({listing(np.sort(self.units[units]), 3)})"

    @property
    def _arrays(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return {name: one for name, one in values.items() if isinstance(one, np.ndarray)}


def carry_forward(values: NDArray[Any], is_known: Bools) -> NDArray[Any]:
    """[period, unit]: where treatment is not known, it stays as it was."""
    latest = np.maximum.accumulate(is_known * np.arange(len(is_known))[:, None], axis=0)
    return np.take_along_axis(values, latest, axis=0)


def divide(numerator: Any, denominator: Any) -> Floats:
    """0 where the denominator is: a unit or period with nothing in it has no say."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.inf))


def evenly(values: Floats, most: int) -> Ints:
    """The positions of at most so many values, at evenly spaced ranks. Unlike a random sample,
    it depends on no seed and no order of rows."""
    ranks = np.linspace(0, len(values) - 1, min(most, len(values))).round().astype(int)
    return np.sort(np.argsort(values, kind="stable")[ranks])


def check_size(periods: int, units: int) -> None:
    if periods * units > MAX_CELLS or periods > MAX_PERIODS:
        raise TooLarge(
            "PANEL_TOO_LARGE",
            f"{units:,} units by {periods:,} periods is past the limit of {MAX_CELLS:,} cells and "
            f"{MAX_PERIODS:,} periods. Check that those are the units and periods meant, or use "
            "longer periods.",
        )

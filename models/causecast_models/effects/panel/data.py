"""A panel: an outcome and a treatment for each unit in each period."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.errors import TooLarge, listing

MAX_CELLS = 20_000_000


@dataclass(frozen=True)
class Panel:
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
    cluster_names: tuple[str, ...] = ()
    covariate_names: tuple[str, ...] = ()
    """Of the columns after the first."""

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

    def take(self, units: Ints) -> "Panel":
        return Panel(
            self.units[units],
            self.times,
            self.outcome.take(units, axis=1),
            self.treated.take(units, axis=1),
            self.observed.take(units, axis=1),
            None if self.clusters is None else self.clusters[units],
            None if self.covariates is None else self.covariates.take(units, axis=2),
            self.cluster_names,
            self.covariate_names,
        )

    def without(self, units: Bools) -> "Panel":
        return self.take(np.flatnonzero(~units)) if units.any() else self

    def before(self, period: int) -> "Panel":
        return replace(
            self,
            times=self.times[:period],
            outcome=self.outcome[:period],
            treated=self.treated[:period],
            observed=self.observed[:period],
        )

    def count_clusters(self, units: Bools) -> int:
        if self.clusters is None:
            return int(units.sum())
        return int(np.count_nonzero(np.bincount(self.clusters[units])))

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


def carry_forward(treated: Bools, is_known: Bools) -> Bools:
    """[period, unit]: where treatment is not known, it stays as it was."""
    latest = np.maximum.accumulate(is_known * np.arange(len(is_known))[:, None], axis=0)
    return np.take_along_axis(treated, latest, axis=0)


def check_size(periods: int, units: int) -> None:
    if periods * units > MAX_CELLS:
        raise TooLarge(
            "PANEL_TOO_LARGE",
            f"{units:,} units by {periods:,} periods is past the limit of {MAX_CELLS:,} cells. "
            "Check that those are the units and periods meant, or use longer periods.",
        )

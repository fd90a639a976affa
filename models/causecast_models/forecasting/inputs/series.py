"""The series that the pretrained network reads, ready to be looked up at any period."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from causecast_models.arrays import Floats, Ints


@dataclass(frozen=True)
class Series:
    """Axes are [period, place]. An amount is given as a count of small units."""

    counts: Floats
    """NaN where none was reported."""
    exposure: Floats
    """What known-ahead covariates multiply the rate by. It may run past the last period."""
    others: Floats | None
    """The count of all other types of event."""
    seasons: tuple[int, int]
    """The lengths of a short and a long season, or 0 for none."""
    links: Ints
    """[2, link]: the places' edges, in both directions."""
    lifts: Floats | None = None
    """What immediate treatments added to the log counts, and has been taken out of `counts`."""

    @cached_property
    def rates(self) -> Floats:
        """[period, node]: counts over exposure. The nodes are the places and then their total."""
        rates = self.counts / self.exposure[: len(self.counts)]
        total = np.nansum(carried_forward(rates), axis=1, keepdims=True)
        total[np.isnan(rates).all(axis=1)] = np.nan
        return np.hstack([rates, total])

    @cached_property
    def logs(self) -> Floats:
        return log_count(self.rates)

    @cached_property
    def filled(self) -> Floats:
        """`logs`, with the last report standing in for a missing one."""
        return carried_forward(self.logs)

    @cached_property
    def running_sums(self) -> Floats:
        """[period + 1, 4, node]: sums before each period of reports, rates, logs and non-zeros."""
        terms = np.stack([~np.isnan(self.rates), self.rates, self.logs, self.rates > 0], axis=1)
        terms[np.isnan(terms)] = 0
        return np.concatenate([np.zeros_like(terms[:1]), terms.cumsum(axis=0)])


def log_count(counts: Floats) -> Floats:
    return np.asarray(np.log(counts + 0.5), np.float32)


def known_mean(values: Floats) -> Floats:
    """Over the first axis, of what is not NaN. Unlike numpy's, it is silent if all is."""
    is_known = ~np.isnan(values)
    return ratio(np.where(is_known, values, 0).sum(axis=0), is_known.sum(axis=0, dtype=np.float32))


def ratio(total: Floats, count: Floats) -> Floats:
    return total / np.where(count > 0, count, np.nan)


def carried_forward(values: Floats) -> Floats:
    latest = np.arange(len(values))[:, None] * ~np.isnan(values)
    return np.take_along_axis(values, np.maximum.accumulate(latest, axis=0), axis=0)


def at_periods(values: Floats, periods: Ints) -> Floats:
    """[*periods.shape, node], with NaN before the first period."""
    taken = values[np.maximum(periods, 0)]
    taken[periods < 0] = np.nan
    return taken

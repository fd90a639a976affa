"""Which covariates the effect varies with, by permuting each among held-out rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.effects.individual.heterogeneity import Residuals
from causecast_models.progress import Progress

MAX_PREDICTIONS, MIN_ROWS = 30_000, 200  # Judgements that bound the time.


@dataclass(frozen=True)
class Driver:
    covariate: str
    importance: float
    """Its share of the variation in the predicted effect."""
    p_value: float
    """One-sided, against that variation not showing in the outcomes. Adjusted by Bonferroni."""


def find_drivers(
    predict: Callable[[Floats], Floats],
    columns: Floats,
    sources: Mapping[str, Bools],
    residuals: Residuals,
    progress: Progress,
) -> tuple[Driver, ...]:
    """`columns` is [column, row], in a random order of rows, and `sources` says which of them each
    covariate makes. Importance is Sobol's total index, by Jansen's (1999) estimator."""
    rows = slice(max(MAX_PREDICTIONS // len(sources), MIN_ROWS))
    rest = residuals.outcome - residuals.effect().values * residuals.treatment
    columns, unexplained = columns[:, rows], replace(residuals, outcome=rest).take(rows)
    predicted, found = predict(columns), list[tuple[str, float, float]]()
    for name, own in sources.items():
        progress("Finding what drives the effect", len(found) / len(sources))
        change = predicted - predict(np.where(own[:, None], np.roll(columns, 1, axis=1), columns))
        trend = replace(unexplained, treatment=unexplained.treatment * change)
        found.append((name, float(np.mean(change**2)), trend.rising_p_value()))
    total = sum(size for _, size, _ in found) + 1e-300
    drivers = (Driver(name, size / total, min(p * len(found), 1)) for name, size, p in found)
    return tuple(sorted(drivers, key=lambda one: (-round(one.importance, 9), one.covariate)))

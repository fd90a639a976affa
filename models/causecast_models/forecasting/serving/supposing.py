"""Forecasts under supposed values of the covariates that are known ahead.

They are predictive: what usually comes with such values, and not what setting them would cause.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.errors import InvalidInput, invalid_option, quote
from causecast_models.forecasting.data.covariates import Covariates
from causecast_models.forecasting.data.periods import Calendar
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.tables import Table
from causecast_models.tables.names import find


def supposing(live: LiveForecaster, tables: Sequence[Table]) -> LiveForecaster:
    """The same forecaster, with these tables' values in place of the log's for the periods that
    are not yet complete. A table with no dates holds for all of those."""
    task, log, given = live.task, live.log, Covariates()
    for table in tables:
        given = given.join(Covariates.read(table, log.calendar, log.columns, live.locations))
    ahead, supposed = range(log.last + 1, log.last + 2 + task.options.horizon), {}
    for spelled in given.names:
        name = task.covariates[find(spelled, task.covariates, "covariate", field="covariates")]
        if name not in task.known_ahead:
            problem = (
                f"has {quote(name)}, which is not known_ahead, so its coming values are not read"
            )
            raise invalid_option("covariates", f"{problem}. Train with it in known_ahead")
        reading: dict[str, Any] = {"known_ahead": True, "frequency": task.frequencies[name]}
        supposed[name] = given.grid(spelled, live.locations, log.calendar, ahead, **reading)
        if np.isnan(supposed[name][:-1]).all():
            first, last = log.calendar.labels(np.array([ahead[0], ahead[-2]]))
            message = f"{quote(name)} has no value for the periods forecast, {first} to {last}."
            raise InvalidInput("DATE_OUT_OF_RANGE", message, field="covariates")
    covariates = _Overlaid(log.covariates.places, log.covariates.columns, ahead.start, supposed)
    other = LiveForecaster(live.model, replace(log, covariates=covariates), live)
    other.notes = [*(note for table in tables for note in table.notes), *other.notes]
    return other.watched_by(live.progress)


@dataclass(frozen=True)
class _Overlaid(Covariates):
    """Values are replaced by period and place, so no finer value in the log shows through."""

    first: int = 0
    supposed: dict[str, Floats] = field(default_factory=dict)
    """[period from `first`, location], with NaN where the log's value stands. Trained places come
    first, as they do wherever a grid is asked for."""

    def grid(
        self, name: str, places: Sequence[str], calendar: Calendar, span: range, **reading: Any
    ) -> Floats:
        grid = super().grid(name, places, calendar, span, **reading)
        if name in self.supposed:
            past, coming = np.split(grid, [self.first - span.start])
            values, seen = self.supposed[name][: len(coming), : len(places)], past[~np.isnan(past)]
            coming = coming[: len(values)]
            np.copyto(coming, values, where=~np.isnan(values))
            if 0 < seen.size < past.size and np.all(seen == seen[0]) and seen[0]:
                coming[values == 0] = np.nan  # In a list of holidays, other days have no value.
        return grid

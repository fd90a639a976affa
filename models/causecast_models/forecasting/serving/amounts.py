"""How much of an amount a question asks about."""

from collections.abc import Sized
from typing import NamedTuple

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.errors import InvalidInput, invalid_option, quote
from causecast_models.forecasting.inputs.treatments import Treatment
from causecast_models.forecasting.serving.live import LiveForecaster

# Judgements: what a chart needs, and what bounds an answer's time.
GRID_POINTS, MAX_VALUES = 15, 200


class Setting(NamedTuple):
    """An amount takes one of these, and a treatment that is on or off takes none."""

    value: float | None = None
    change: float | None = None
    """From the usual amount."""
    percent: float | None = None
    """The same, in percent of it."""

    def doses(self, treatment: Treatment, usual: Floats, field: str = "") -> Floats:
        """From the usual ones. An error blames `field`, or else the option itself."""
        given = {name: one for name, one in self._asdict().items() if one is not None}
        name, field = quote(treatment.event_type), field or next(iter(given), "value")
        if not treatment.is_amount:
            if given:
                message = f"{name} is on or off, so it takes no {next(iter(given))}."
                raise InvalidInput("INVALID_OPTION", message, field=field)
            return np.ones_like(usual)
        if len(given) != 1:
            message = f"{name} is an amount, so give it one of a value, a change and a percent."
            raise InvalidInput("INVALID_OPTION", message, field=field)
        if not np.isfinite(list(given.values())).all():
            raise invalid_option(field, f"needs a finite number for {name}")
        if (self.value or 0) < 0:
            raise invalid_option(field, f"has {self.value:g} for {name}, which cannot be below 0")
        values = treatment.value(usual) * (1 + (self.percent or 0) / 100) + (self.change or 0)
        values = values if self.value is None else np.full_like(usual, self.value)
        return treatment.dose(np.maximum(values, 0))


def amount_grid(live: LiveForecaster, treatment: int, low: float, high: float) -> Floats:
    """Round values between two doses. They are whole if the log's are."""
    amount = live.task.treatments[treatment]
    low, high = np.sort(amount.value(np.array([low, high])))
    has_fractions = np.any(live.log.exact(live.task.places, amount.event_type) % 1)
    rough = max((high - low) / GRID_POINTS, 1e-9 if has_fractions else 1)
    steps = 10.0 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10])
    step = steps[steps >= rough][0]
    return np.asarray((np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step).round(9))


def check_values(values: Sized) -> None:
    if len(values) > MAX_VALUES:
        raise invalid_option("values", f"are at most {MAX_VALUES} for an amount")

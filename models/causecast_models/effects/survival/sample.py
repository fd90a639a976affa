"""Each row's follow-up, up to the horizon."""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Bools
from causecast_models.effects.binary.sample import BinarySample, read_treatment
from causecast_models.effects.sample import Selection
from causecast_models.effects.survival.options import SurvivalOptions
from causecast_models.errors import InvalidInput, Unanswerable, listing, quote
from causecast_models.tables import Table
from causecast_models.tables.names import locate

DECIMALS = 12
"""Times are rounded to this share of the horizon, so that what ties in months ties in years."""


@dataclass(frozen=True)
class SurvivalSample(BinarySample):
    """The `outcome` is the time followed, as a share of the horizon, and at most 1."""

    had_event: Bools
    """By the horizon."""

    @property
    def is_censored(self) -> Bools:
        """Lost before the horizon, with no event."""
        return ~self.had_event & (self.outcome < 1)

    @property
    def slices(self) -> tuple[slice, slice]:
        """The arms of a sample that is in order."""
        controls = len(self.rows) - np.count_nonzero(self.treated)
        return slice(0, controls), slice(controls, len(self.rows))


def read_sample(selection: Selection, options: SurvivalOptions) -> SurvivalSample:
    """Rows are put in order of arm and then time, so that risk sets are runs of memory."""
    table = selection.table
    treated = read_treatment(table, options.treatment, options.treated_level)
    if table.is_temporal(options.time):
        message = f"{quote(options.time)} holds dates. Give the time from each row's start instead."
        raise InvalidInput("NOT_A_NUMBER", message, field="time")
    times = table.numbers(options.time)
    complaint = "is negative. A time counts from the start of follow-up."
    table.refuse_rows(options.time, times < 0, "NEGATIVE_TIME", complaint)
    times = np.round(np.minimum(times, 2 * options.horizon) / options.horizon, DECIMALS)
    had_event = _read_event(table, options) & (times <= 1)
    if not had_event.any():
        message = f"No row has the event by time {options.horizon:g}. Choose a later horizon."
        raise Unanswerable("NO_EVENTS", message, field="horizon")

    strata = np.zeros(len(table), np.int64)
    sample = options.read(
        selection, SurvivalSample, treatment=treated, strata=strata, had_event=had_event
    )
    np.minimum(times, 1, out=sample.outcome)
    return sample.take(np.argsort(sample.outcome + 2 * treated))


def _read_event(table: Table, options: SurvivalOptions) -> Bools:
    name, labels = options.event, table.labels(options.event)
    if len(labels.names) > 2:
        raise InvalidInput(
            "NOT_BINARY",
            f"{quote(name)} has {len(labels.names):,} levels: {listing(labels.names)}. It must say "
            "only whether follow-up ended in the event. Count a competing event, such as a death "
            "from another cause, as the event too: as censoring it would overstate the risk.",
            field="event",
        )
    if not options.event_level:
        return table.binary(name, "Name the event_level; the other level then means censored.")
    (level,) = locate([options.event_level], labels.names, "level", field="event_level")
    return np.asarray(labels.codes == level)

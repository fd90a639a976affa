"""Each row's follow-up: when it began and ended, and how."""

from dataclasses import dataclass, replace

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.effects.binary.sample import BinarySample, read_treatment
from causecast_models.effects.sample import Selection, read_amounts, read_level, read_strata
from causecast_models.effects.survival.options import SurvivalOptions
from causecast_models.errors import InvalidInput, Unanswerable, invalid_option, listing, quote
from causecast_models.tables import Table
from causecast_models.tables.names import fold, locate, match_levels

DECIMALS = 12
"""Times are rounded to this share of the horizon, so that what ties in months ties in years."""
INSTANT = 1e-9
"""As a share of the horizon: the length of a row that ends as it begins."""
CENSORED_WORDS = ("0", "none", "no", "false", "no event", "censor", "censored", "alive", "active")


@dataclass(frozen=True)
class SurvivalSample(BinarySample):
    """The `outcome` is the time followed, as a share of the horizon, and at most 1."""

    had_event: Bools
    """By the horizon."""
    competed: Bools
    """Ended in another event, which rules out the one that is studied."""
    entry: Floats
    """When follow-up began, on the outcome's scale."""

    @property
    def is_censored(self) -> Bools:
        """Lost before the horizon, with no event."""
        return ~(self.had_event | self.competed) & (self.outcome < 1)

    @property
    def slices(self) -> tuple[slice, slice]:
        """The arms of a sample that is in order."""
        controls = len(self.rows) - np.count_nonzero(self.treated)
        return slice(0, controls), slice(controls, len(self.rows))


@dataclass(frozen=True)
class Histories(SurvivalSample):
    """Start-stop rows in order of unit and time, up to each unit's first event. Times are still
    shares of the horizon, but may pass it. A row is `treated` from its unit's first treated row."""

    units: Ints

    @property
    def is_first(self) -> Bools:
        return np.asarray(np.diff(self.units, prepend=-1) != 0)


def read_sample(selection: Selection, options: SurvivalOptions) -> SurvivalSample:
    """Plain rows are put in order of arm and then time, so that risk sets are runs of memory."""
    table = selection.table
    times = _read_times(table, options.time, options.horizon)
    had_event, competed = read_events(table, options)
    entry = _read_times(table, options.entry, options.horizon) if options.entry else 0 * times
    complaint = f"is after {quote(options.time)}."
    table.refuse_rows(options.entry, entry > times, "NEGATIVE_TIME", complaint)
    own = {
        "treatment": read_treatment(table, options.treatment, options.treated_level),
        "strata": np.zeros(len(table), np.int64),
        "had_event": had_event,
        "competed": competed,
        "entry": entry,
    }
    if options.entry or options.treatment_time or competed.any():
        if options.method == "aipw":
            complaint = "cannot be 'aipw' with competing events or late starts; leave it out"
            raise invalid_option("method", complaint)
        units = read_strata(table, [options.unit]) if options.unit else np.arange(len(table))
        sample = replace(options.read(selection, Histories, **own, units=units), outcome=times)
        if options.treatment_time:
            sample = _split_at_start(sample, table, options)
        return _in_order(sample, table, options)
    own["had_event"] = had_event = had_event & (times <= 1)
    check_events(had_event, options.horizon)
    plain = replace(options.read(selection, SurvivalSample, **own), outcome=np.minimum(times, 1))
    return plain.take(np.argsort(plain.outcome + 2 * plain.treated))


def check_events(had_event: Bools, horizon: float) -> None:
    if not had_event.any():
        message = f"No row has the event by time {horizon:g}. Choose a later horizon."
        raise Unanswerable("NO_EVENTS", message, field="horizon")


def _read_times(table: Table, name: str, horizon: float) -> Floats:
    if table.is_temporal(name):
        message = f"{quote(name)} holds dates. Give the time from each row's origin instead."
        raise InvalidInput("NOT_A_NUMBER", message, field="time")
    times = read_amounts(table, name)
    complaint = "is negative. A time counts from an origin, such as a diagnosis or a first order."
    table.refuse_rows(name, times < 0, "NEGATIVE_TIME", complaint)
    return np.round(np.minimum(times, 1e9 * horizon) / horizon, DECIMALS)


def read_events(table: Table, options: SurvivalOptions) -> tuple[Bools, Bools]:
    """The rows with the event, and those with one that competes: any other level but censoring."""
    level, censored = options.event_level, options.censored_level
    labels = table.labels(options.event)
    # Death is never censoring, even in a table that has no other level besides the event.
    has_deaths = level and ({*map(fold, labels.names)} - {fold(level)}) & {"death", "dead", "died"}
    if len(labels.names) <= 2 and not (censored or has_deaths):
        if level:
            own = read_level(table, options.event, level, "event", "event_level")
        else:
            own = table.binary(options.event, "Name the event_level; the other means censored.")
        return own, np.zeros_like(own)
    usual = [name for name in labels.names if fold(name) in CENSORED_WORDS]
    if not (level and (censored or len(usual) == 1)):
        raise InvalidInput(
            "NOT_BINARY",
            f"{quote(options.event)} has {len(labels.names):,} levels: {listing(labels.names)}. "
            "Name the event_level, and the censored_level that means no event yet ('none' if no "
            "row has one). Any other level is then a competing event.",
            field="event",
        )
    (event,) = locate([level], labels.names, "level", field="event_level")
    # Where nobody was censored, the level may well be absent.
    if fold(censored := censored or usual[0]) not in CENSORED_WORDS or usual:
        locate([censored], labels.names, "level", field="censored_level")
    if (nothing := match_levels([censored], labels.names)[0]) == event:
        raise invalid_option("censored_level", "must differ from event_level")
    return labels.codes == event, (labels.codes != event) & (labels.codes != nothing)


def _split_at_start(sample: Histories, table: Table, options: SurvivalOptions) -> Histories:
    """Each treated row becomes a wait, and then a row from the start of its treatment."""
    name = table.resolve(options.treatment_time, field="treatment_time")
    starts = np.round(table.numbers(name, allow_missing=True) / options.horizon, DECIMALS)
    is_wrong = sample.treated & ~((starts >= 0) & (starts <= sample.outcome))
    complaint = f"is no time from 0 to {quote(options.time)}, though the row is treated."
    table.refuse_rows(name, is_wrong, "NEGATIVE_TIME", complaint)
    waiters = np.flatnonzero(waited := sample.treated & (starts > sample.entry))
    both = sample.take(np.r_[np.arange(len(starts)), waiters])
    for flags in (both.treated, both.had_event, both.competed):
        flags[len(starts) :] = False
    both.entry[: len(starts)][waited] = both.outcome[len(starts) :] = starts[waiters]
    return both


def _in_order(sample: Histories, table: Table, options: SurvivalOptions) -> Histories:
    order = np.lexsort((sample.treated, sample.outcome, sample.entry, sample.units))
    sample, overlaps = sample.take(order), np.zeros(len(order), bool)
    overlaps[order] = ~sample.is_first & (sample.entry < np.roll(sample.outcome, 1) - INSTANT)
    complaint = "is before the end of another row of its unit. A unit's rows follow one another."
    table.refuse_rows(options.entry, overlaps, "ROWS_OVERLAP", complaint)

    def earlier(flags: Bools) -> Bools:
        """Whether an earlier row of the unit has the flag."""
        counts: Ints = np.cumsum(flags) - flags
        return np.asarray(counts > counts[sample.is_first][sample.units])

    if sample.treated[sample.is_first].all():
        complaint = (
            "is on in every unit's first row. To study stopping, name the other treated_level"
        )
        raise invalid_option("treatment", complaint)
    repeats = not sample.is_first.all()
    sample = replace(
        sample,
        treatment=sample.treated | earlier(sample.treated),
        outcome=np.maximum(sample.outcome, sample.entry + INSTANT),
        clusters=sample.units if sample.clusters is None and repeats else sample.clusters,
    )
    return sample.take(np.flatnonzero(~earlier(sample.had_event | sample.competed)))

"""Where a log begins and ends, and the dates that cannot be right."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from causecast_models.arrays import Ints, Times
from causecast_models.errors import InvalidInput, TooLarge, Unanswerable, quote
from causecast_models.forecasting.data.cells import Block, Cells
from causecast_models.forecasting.data.events import EventColumns, Events
from causecast_models.forecasting.data.log import MAX_PERIODS, EventLog
from causecast_models.forecasting.data.periods import DAY, HOUR, Calendar
from causecast_models.forecasting.data.reports import MAX_DELAY

MAX_CELLS = 50_000_000
MAX_TYPES = 100
WHOLE_PERIOD = 2**62
"""The resolution of a log that has one time stamp for each period."""


def empty_log(
    calendar: Calendar, columns: EventColumns, events: Events, *, cumulative: bool
) -> EventLog:
    """A log that is ready for these events."""
    periods = calendar.period_of(times := events.times)
    _refuse_stray_dates(calendar, np.unique(periods))
    resolution, first = _resolution(calendar, times), int(periods.min())
    # A log that starts within a period would make that period look quiet. Running totals keep it,
    # as the next period's count is measured from it.
    if resolution != WHOLE_PERIOD and times.min() != calendar.start(first) and not cumulative:
        first += 1
    cells = Cells(Block.empty(0, 0, 0, dtype=np.float64 if columns.amounts else np.int64))
    reported = np.unique(events.reported[~np.isnat(events.reported)])
    latest = reported[np.diff(calendar.period_of(reported), append=WHOLE_PERIOD) > 0]
    seconds = (latest - calendar.first_moments(latest)).astype(np.int64)
    closing = int(np.quantile(seconds, 0.25, method="lower")) if seconds.size else 0
    log = EventLog(calendar, columns, first, first - 1, resolution, cumulative)
    return replace(log, cells=cells, closing=closing)


def last_reported(log: EventLog, reported: Times) -> int:
    """The last period whose reports are all in, by the dates of these reports."""
    if np.isnat(reported).all():
        return log.last
    latest = np.nanmax(reported)
    is_open = latest - log.calendar.first_moments(latest) < np.timedelta64(log.closing, "s")
    return int(log.calendar.period_of(latest)) - int(is_open)


def last_complete(log: EventLog, times: Times, observed_until: str) -> int:
    """The last period that these times, or `observed_until`, show to have ended."""
    calendar = log.calendar
    resolution = min(log.resolution, _resolution(calendar, times, fewest_months=1))
    if observed_until and resolution == WHOLE_PERIOD:
        return calendar.parse_until(observed_until, "observed_until")
    if observed_until:
        end = calendar.moment_after(observed_until, "observed_until", times_matter=resolution < DAY)
    elif not times.size:
        return log.last
    elif resolution == WHOLE_PERIOD:
        return int(calendar.period_of(times.max()))
    else:
        end = times.max() + np.timedelta64(resolution, "s")
    return int(calendar.period_of(end)) - 1


def named_rows(log: EventLog, dates: Sequence[str], option: str, limit: int) -> Ints:
    """The rows of the periods that an option names, which must begin below `limit`."""
    calendar, rows = log.calendar, []
    for date in dates:
        span = calendar.parse_span(date, option)
        if not (calendar.is_label(date, option) or log.resolution == WHOLE_PERIOD):
            raise InvalidInput(
                "INVALID_DATE",
                f"{option} takes whole periods, and {quote(date)} is only part of the one that "
                f"starts on {calendar.label(span[0])}. Name that, and send all of its events.",
                field=option,
            )
        if not 0 <= span[0] - log.first < limit:
            raise InvalidInput(
                "DATE_OUT_OF_RANGE",
                f"{option} names {calendar.label(span[0])}, and the log runs from "
                f"{calendar.label(log.first)} to {calendar.label(log.first + limit - 1)}. To "
                "extend it, pass observed_until.",
                field=option,
            )
        rows += [period - log.first for period in span if period - log.first < limit]
    return np.unique(np.array(rows, np.int64))


def refuse_stray_batch(log: EventLog, times: Times, observed_until: str) -> None:
    """Refuse a date before the log or far past its end, which is usually a mistyped year."""
    calendar = log.calendar
    periods = np.unique(calendar.period_of(times))
    if periods.size and periods[0] < log.first:
        raise InvalidInput(
            "DATE_OUT_OF_RANGE",
            f"The batch has events in {calendar.label(periods[0])}, before the log "
            f"begins in {calendar.label(log.first)}. Correct the date, or train anew.",
        )
    end = max(log.last, last_complete(log, times, observed_until)) if observed_until else log.last
    busy = np.flatnonzero(log.totals)
    usual = int(np.quantile(np.diff(busy), 0.99)) if len(busy) > 1 else 0
    allowed = max(min(30, int(0.5 / calendar.span(1))), 3 * usual)
    ahead = np.append(end, periods[periods > end])
    if (jumps := np.flatnonzero(np.diff(ahead) > allowed)).size:
        before, after = calendar.labels(ahead[jumps[0] : jumps[0] + 2])
        raise InvalidInput(
            "DATE_OUT_OF_RANGE",
            f"The batch leaps from {before} to {after} with nothing between. Correct the "
            "date or, if it is right, pass it as observed_until.",
        )


def refuse_stray_reports(log: EventLog, events: Events) -> None:
    """The latest report sets the present, so a mistyped year would end all nowcasts."""
    if not np.isnat(reported := events.reported).all():
        latest = max(log.last, int(log.calendar.period_of(events.times.max())))
        if log.calendar.period_of(np.nanmax(reported)) > latest + MAX_DELAY:
            raise InvalidInput(
                "DATE_OUT_OF_RANGE",
                f"A report is dated {np.nanmax(reported)!s:.10}, over {MAX_DELAY} periods after "
                f"the last event in {log.calendar.label(latest)}. Correct it, or leave it blank.",
                field="reported_column",
            )


def check_size(log: EventLog, periods: int, places: int, types: int) -> None:
    if periods > MAX_PERIODS or types > MAX_TYPES or periods * places * types > MAX_CELLS:
        raise TooLarge(
            "PANEL_TOO_LARGE",
            f"The log spans {periods:,} periods from {log.calendar.label(log.first)}, "
            f"{places:,} places and {types:,} types. The limits are {MAX_PERIODS:,} periods, "
            f"{MAX_TYPES} types and {MAX_CELLS:,} cells. Check the dates, or use longer "
            "periods or larger places.",
        )


def _resolution(calendar: Calendar, times: Times, fewest_months: int = 3) -> int:
    if (times == calendar.first_moments(times)).all():
        return WHOLE_PERIOD
    # Monthly totals are as often dated on the month's last day, or its 15th, as on its first.
    dates = len(np.unique(times)) if calendar.unit == "mo" else 0
    if fewest_months <= dates == len(set(calendar.period_of(times))):
        return WHOLE_PERIOD
    seconds = times.astype(np.int64)
    return next(step for step in (DAY, HOUR, 1) if not (seconds % step).any())


def _refuse_stray_dates(calendar: Calendar, periods: Ints) -> None:
    """Refuse a long gap that is most of the log, or isolates a few periods far from the rest."""
    gaps = np.diff(periods) - 1
    rest, usual = len(periods) + gaps.sum() - gaps, np.quantile(gaps, 0.9) if gaps.size else 0
    smaller_side = np.minimum(np.arange(1, len(periods)), np.arange(len(gaps), 0, -1))
    isolates = (smaller_side <= max(1, 0.03 * len(periods))) & (gaps > 20 * (usual + 1))
    is_long = gaps > min(60, 0.5 / calendar.span(1))
    if (is_stray := is_long & (isolates | (gaps > rest))).any():
        before, after = calendar.labels(periods[is_stray.argmax() :][:2])
        raise Unanswerable(
            "GAP_IN_LOG",
            f"The log has nothing between {before} and {after}. Correct the date if one is "
            "mistyped, or keep only the events on one side of the gap.",
        )

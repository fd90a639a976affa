"""The outcome's latest periods, as they will stand once all reports are in."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from causecast_models.arrays import Ints
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.data.nowcast import nowcast
from causecast_models.forecasting.serving.live import QUANTILES, LiveForecaster, check_quantiles
from causecast_models.notes import Note


def nowcast_rows(
    live: LiveForecaster,
    locations: Sequence[str] = (),
    quantiles: Sequence[float] = QUANTILES,
    by: str = "",
) -> pd.DataFrame:
    """One row for each place, or region of `by`, in each period that awaits reports. If none does,
    the last period is given as it stands."""
    check_quantiles(quantiles)
    log, places, outcome = live.log, live.locations, live.task.types[live.task.outcome]
    if by:
        groups = log.regions.groups(by, places, locations)
        members = np.column_stack([np.isin(places, members) for members in groups.values()])
        found, names = nowcast(log, places, outcome, groups=members * 1.0), list(groups)
        shown: Ints = np.arange(len(names))
    else:
        found, names, shown = nowcast(log, places, outcome), list(places), live.located(locations)
    values = found.quantiles(np.reshape(quantiles, (-1, 1, 1)))
    if not found.mean.size:
        values = np.broadcast_to(found.known[-1:], (len(quantiles), 1, len(names)))
    rows = np.arange(len(found.known))[-values.shape[1] :]
    expected = found.mean if found.mean.size else found.known[rows]
    figures = {"reported": found.known[rows], "expected_count": expected}
    for level, value in zip(quantiles, values, strict=True):
        figures[f"q{level * 100:g}"] = value if log.is_amount(outcome) else value.round()
    labels = np.array(names, object)[shown]
    return pd.DataFrame(
        {
            "date": np.repeat(np.array(live.labels(rows), object), len(labels)),
            "location": np.tile(labels, len(rows)),
            **{name: figure[:, shown].ravel() for name, figure in figures.items()},
        }
    )


def nowcast_notes(log: EventLog) -> list[Note]:
    message = (
        "The log shows no habit of late reports, so its counts are taken to be final. Delays are "
        "learned from reported_column, or once three appends have revised earlier periods."
    )
    return [] if log.has_late_reports else [Note("NO_LATE_REPORTS", message)]

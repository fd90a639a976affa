import numpy as np
import pandas as pd

from causecast_models.forecasting.data.sources import Sources
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.train import train_forecaster
from tests.harness import table


def read(events, edges=None, locations=None, covariates=(), **options):
    tables = [None if frame is None else table(frame) for frame in (events, edges, locations)]
    return Sources(*tables, [table(frame) for frame in covariates], **options).read()


def fit(events, edges=None, *, covariates=(), outcome="unrest", **options):
    log, graph = read(events, edges, covariates=covariates)
    return LiveForecaster(train_forecaster(log, graph, ForecasterOptions(outcome, **options)), log)


def in_rows(values):
    """From [day, place]."""
    day, place = np.indices(values.shape).reshape(2, -1)
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(day, unit="D")
    return pd.DataFrame({"date": dates, "location": place, "count": values.ravel() * 1})


def as_events(**counts):
    return pd.concat(in_rows(values).assign(event_type=name) for name, values in counts.items())

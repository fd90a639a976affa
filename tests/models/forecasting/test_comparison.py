from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import t
from statsmodels.api import OLS

from benchmarks.panels import read_frames
from causecast_models.forecasting.data.events import EventColumns
from causecast_models.forecasting.serving.comparison import holdout_cut, relative_change


def test_the_standard_error_is_newey_and_wests():
    ours, theirs = np.random.default_rng(0).gamma(5, size=(2, 40))
    change, _, high = relative_change(ours, theirs, horizon=5)
    residuals = (ours - (1 + change) * theirs) / theirs.mean()
    error = OLS(residuals, np.ones(40)).fit(cov_type="HAC", cov_kwds={"maxlags": 4}).bse[0]
    assert change == pytest.approx(ours.sum() / theirs.sum() - 1)
    assert high - change == pytest.approx(t.ppf(0.95, 40 / 5 - 1) * error * np.sqrt(40 / 35))


@pytest.mark.parametrize(("dates", "horizon"), [(5, 1), (14, 1), (14, 3), (60, 7)])
def test_a_version_just_past_the_margin_is_seldom_passed(dates, horizon):
    """Forecasts that overlap have differences in loss that are a moving average."""
    random, passed = np.random.default_rng(0), 0
    for _ in range(1_000):
        noise = lfilter(np.ones(horizon), 1, random.normal(0, 0.03, dates + horizon))[horizon:]
        theirs = random.gamma(20, size=dates)
        passed += relative_change(theirs * (1.05 + noise), theirs, horizon)[2] <= 0.05
    assert passed < 90


def test_periods_that_await_reports_are_held_out_besides():
    day, delay = np.indices((200, 21)).reshape(2, -1)
    dates = pd.Timestamp("2023-01-01") + pd.to_timedelta(day, "D")
    rows = pd.DataFrame({"date": dates, "location": "a", "event_type": "y", "count": 5})
    rows = rows.assign(reported=dates + pd.to_timedelta(delay, "D"))[day + delay < 200]
    log, _ = read_frames(rows, None, columns=EventColumns(reported="reported"))
    options = SimpleNamespace(horizon=1)
    task = SimpleNamespace(places=["a"], types=["y"], outcome=0, train_periods=100, options=options)
    assert log.last - holdout_cut(task, log) == 14 + 20
    task.train_periods = 178
    assert holdout_cut(task, log) == log.last

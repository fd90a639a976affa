"""Is a candidate no worse than a baseline, on periods that neither was trained on?

This is a test of non-inferiority on the ratio of their losses. With a_t and b_t the losses summed
over the places and leads of date t, the ratio is r = sum(a) / sum(b). Its standard error is that of
sum(a - r b) over sum(b), allowing for correlation between dates as Diebold and Mariano (1995) do,
with Newey and West's (1987) weights.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.stats import t as student

from causecast_models.arrays import Floats
from causecast_models.errors import Unanswerable
from causecast_models.forecasting.baselines import LEVELS, Summary
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.data.nowcast import nowcast
from causecast_models.forecasting.inputs.task import Task
from causecast_models.forecasting.nn.batches import sample_of
from causecast_models.forecasting.scores import (
    MIN_MEAN_COUNT,
    MODEL,
    Score,
    columns_of,
    pinball,
    score,
)
from causecast_models.forecasting.serving.hindcasts import hindcast
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.monitoring import question_of
from causecast_models.notes import Note

# Judgements. `benchmarks.promotion` measures how often they pass a bad version or stop a good one.
MARGIN = 0.05
"""The share by which a loss may be higher and still count as no worse."""
LEVEL = 0.9
"""Of the interval, so each of its ends is a one-sided test at 5%."""
MIN_DATES, HELD_OUT = 5, 14
MAX_FORECASTS, MAX_VINTAGES = 60_000, 26
"""As in validation. Beyond them, a sample of the origins is scored."""
NO_WORSE = ("better", "no_worse")
KEYS = ["date", "location", "lead"]


@dataclass(frozen=True)
class Comparison:
    verdict: str
    """better, no_worse, worse or undecided"""
    periods: int = 0
    first_date: str = ""
    last_date: str = ""
    score: str = ""
    change: float | None = None
    """The candidate's loss over the baseline's, less 1."""
    ci_low: float | None = None
    ci_high: float | None = None
    rows: tuple[Score, ...] = ()
    warnings: tuple[Note, ...] = ()

    def summary(self, candidate: str, baseline: str) -> str:
        if self.change is None or self.ci_high is None:
            return (
                f"{candidate} cannot be judged yet. That takes {MIN_DATES} periods that neither it "
                f"nor {baseline} was trained on, and there are {self.periods}."
            )
        relation = {"no_worse": "no worse", "undecided": "not shown to be no worse"}
        loss = "pinball loss" if self.score == "pinball" else "Brier score"
        sentence = (
            f"{candidate} is {relation.get(self.verdict, self.verdict)} than {baseline}. On the "
            f"{self.periods} periods from {self.first_date} to {self.last_date}, which neither was "
            f"trained on, its {loss} is {abs(self.change):.1%} "
            f"{'higher' if self.change > 0 else 'lower'} ({LEVEL:.0%} interval {self.ci_low:+.1%} "
            f"to {self.ci_high:+.1%}; up to {MARGIN:+.0%} counts as no worse)."
        )
        return " ".join([sentence, *(note.message for note in self.warnings)])


def holdout_cut(current: Task, log: EventLog) -> int:
    """The last period to train on, so that the rest can judge the new version. Periods that await
    late reports cannot. While too few are new to the current version, none is held out."""
    awaiting = nowcast(log, current.places, current.types[current.outcome], log.last - log.first)
    settled, seen = log.first + awaiting.first - 1, log.first + current.train_periods - 1
    cut = max(seen, settled - max(HELD_OUT, 2 * current.options.horizon))
    return cut if settled - cut >= MIN_DATES else log.last


def compare(candidate: LiveForecaster, baseline: LiveForecaster, since: str = "") -> Comparison:
    """Each forecasts from its own log, and both are scored against the baseline's counts."""
    if (asked := question_of(candidate)) != (other := question_of(baseline)):
        raise Unanswerable(
            "NOT_COMPARABLE",
            f"The versions differ in outcome, threshold or period: {asked} and {other}.",
        )
    log, horizon = baseline.log, baseline.task.options.horizon
    first = max(live.log.first + live.task.train_periods for live in (candidate, baseline))
    first = max(first, log.calendar.parse(since, "since")) if since else first
    most = max(MAX_FORECASTS // (len(baseline.locations) * horizon), HELD_OUT)
    most = min(most, MAX_VINTAGES) if log.has_late_reports else most
    origins = sample_of(np.arange(first - 1, log.last), most)
    theirs, ours = _forecasts(baseline, origins), _forecasts(candidate, origins)
    both = theirs.merge(ours[[*KEYS, *columns_of(MODEL)]], on=KEYS, suffixes=("", "_candidate"))

    result = _judged(both, horizon, log.is_amount(baseline.task.types[baseline.task.outcome]))
    if result.periods:
        dates = log.calendar.labels(np.array([both.date.min(), both.date.max()]))
        result = replace(result, first_date=dates[0], last_date=dates[1])
    if missing := len(theirs) - len(both):
        message = (
            f"The candidate lacks {missing:,} of the other version's {len(theirs):,} forecasts. "
            "Its horizon is shorter, or its log lacks places or the latest events."
        )
        verdict = "undecided" if result.verdict in NO_WORSE else result.verdict
        return replace(result, verdict=verdict, warnings=(Note("CANDIDATE_INCOMPLETE", message),))
    return result


def _forecasts(live: LiveForecaster, origins: np.ndarray) -> pd.DataFrame:
    """`origins` and the dates are the calendar's periods, which two logs share."""
    rows = origins[origins < live.log.last] - live.log.first
    if not rows.size:
        return pd.DataFrame(columns=[*KEYS, *columns_of(MODEL)])
    frame = hindcast(live, rows, int(rows[0]) + 1)
    places = np.array(live.locations, object)[frame.location]
    return frame.assign(date=frame.date + live.log.first, location=places)


def _judged(both: pd.DataFrame, horizon: int, is_amount: bool) -> Comparison:
    """Small counts have quantiles that are mostly 0, so they are judged by their probabilities."""
    if (periods := both.date.nunique()) < MIN_DATES:
        return Comparison("undecided", periods)
    name = "pinball" if is_amount or both["count"].mean() >= MIN_MEAN_COUNT else "brier"
    outcomes, counts, dates = both.outcome.to_numpy(), both["count"].to_numpy(), both.date
    losses, rows = [], []
    for model, suffix in (("candidate", "_candidate"), ("baseline", "")):
        values = both[[column + suffix for column in columns_of(MODEL)]].to_numpy(np.float64)
        brier = (values[:, 0] - outcomes) ** 2
        loss = pinball(values[:, 2:], counts, LEVELS) if name == "pinball" else brier
        losses.append(pd.Series(loss).groupby(dates).sum().to_numpy())
        for lead, at in both.groupby("lead").indices.items():
            forecast = Summary(values[at, 0], values[at, 1], values[at, 2:])
            rows.append(score(model, int(str(lead)), forecast, outcomes[at], counts[at]))
    change, low, high = relative_change(losses[0], losses[1], horizon)
    verdict = "undecided" if low <= 0 else "worse"
    verdict = "better" if high < 0 else "no_worse" if high <= MARGIN else verdict
    by_lead = tuple(sorted(rows, key=lambda row: row.lead))
    return Comparison(verdict, periods, "", "", name, change, low, high, by_lead)


def relative_change(ours: Floats, theirs: Floats, horizon: int) -> tuple[float, float, float]:
    """From losses by date: r - 1 and its interval. Errors are taken to be correlated within a
    span of dates: the horizon, over which forecasts overlap, or the usual cube root of their number
    if that is longer. Each span counts as one degree of freedom."""
    dates, total = len(ours), max(float(theirs.sum()), 1e-12)
    change = float((ours - theirs).sum()) / total
    residuals = ours - (1 + change) * theirs
    span = min(max(horizon, round(dates ** (1 / 3))), dates // 3)
    # The squared sums over sliding windows equal the autocovariances under Bartlett's weights.
    variance = np.sum(np.convolve(residuals, np.ones(span)) ** 2) / span * dates / (dates - span)
    width = student.ppf((1 + LEVEL) / 2, dates / span - 1) * np.sqrt(variance) / total
    return change, max(change - float(width), -1), change + float(width)

"""Scores of forecasts, beside two baselines: each place's rate, and a moving average."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import xlogy
from scipy.stats import rankdata

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.forecasting.features.inputs import Features, moving_averages
from causecast_models.forecasting.features.task import Task
from causecast_models.forecasting.nn.counts import CountForecast
from causecast_models.notes import Note

HALF_LIVES = (
    1,
    2,
    3,
    5,
    7,
    14,
    28,
    56,
    112,
)  # The baseline takes the best on the training periods.
CALIBRATION_BINS = 10
MODEL, PLACE_RATE, MOVING_AVERAGE = "causecast", "place_rate", "moving_average"


@dataclass(frozen=True)
class Score:
    model: str
    lead: int
    rows: int
    brier: float
    log_loss: float
    auc: float | None
    average_precision: float | None
    calibration_error: float
    count_deviance: float


@dataclass(frozen=True)
class CalibrationBin:
    forecast: float
    observed: float
    rows: int


def compare(
    task: Task, features: Features, origins: Ints, predicted: Floats, limit: int
) -> pd.DataFrame:
    """The forecasts made at `origins`, beside the baselines' and what happened.

    `date` and `location` are positions. The baselines are fitted on the periods before `limit`.
    """
    places, parts = len(task.places), []
    for lead in range(1, task.horizon + 1):
        scored = np.pad(features.observed, (0, lead))[origins + lead]
        dates = origins[scored] + lead
        forecast = CountForecast.of(predicted[scored, :, lead - 1], task.options.threshold)
        columns = {
            "date": np.repeat(dates, places),
            "location": np.tile(np.arange(places), len(dates)),
            "lead": np.full(len(dates) * places, lead),
            "probability": forecast.probability,
            "expected_count": forecast.mean(),
            "outcome": features.outcomes[dates],
            "count": features.outcome_counts[dates].astype(np.int64),
        }
        for name, (probability, mean) in _baselines(features, dates - lead, lead, limit).items():
            columns |= {name: probability, f"{name}_count": mean}
        parts.append(pd.DataFrame({name: values.ravel() for name, values in columns.items()}))
    return pd.concat(parts, ignore_index=True)


def score_forecasts(compared: pd.DataFrame) -> tuple[Score, ...]:
    columns = {MODEL: ["probability", "expected_count"]}
    columns |= {name: [name, f"{name}_count"] for name in (PLACE_RATE, MOVING_AVERAGE)}
    return tuple(
        score(
            model,
            int(rows.lead.iloc[0]),
            *(rows[c].to_numpy() for c in [*pair, "outcome", "count"]),
        )
        for _, rows in compared.groupby("lead")
        for model, pair in columns.items()
    )


def _baselines(features: Features, origins: Ints, lead: int, limit: int) -> dict[str, Floats]:
    """Each place's probability and mean count, [2, origin, place], fitted before `limit`."""
    observed = features.observed
    fitted_on = np.flatnonzero(observed[:limit])
    earlier = fitted_on[fitted_on >= lead] - lead
    rates, averages = [], []
    for values in (features.outcomes, features.outcome_counts):
        mean = float(values[fitted_on].mean())
        rate = (values[fitted_on].sum(axis=0) + mean) / (len(fitted_on) + 1)
        rates.append(np.broadcast_to(rate, (len(origins), len(rate))))
        smooth = moving_averages(values, observed, HALF_LIVES, mean, prior_periods=0.5)
        errors = np.mean((smooth[earlier] - values[earlier + lead, :, None]) ** 2, axis=(0, 1))
        averages.append(smooth[..., errors.argmin()][origins])
    return {PLACE_RATE: np.stack(rates), MOVING_AVERAGE: np.stack(averages)}


def score(
    model: str, lead: int, probability: Floats, mean: Floats, outcomes: Bools, counts: Floats
) -> Score:
    p, mean = np.clip(probability.astype(np.float64), 1e-7, 1 - 1e-7), np.maximum(mean, 1e-7)
    has_both = 0 < outcomes.sum() < outcomes.size
    bins = calibration(p, outcomes)
    return Score(
        model=model,
        lead=lead,
        rows=outcomes.size,
        brier=float(np.mean((p - outcomes) ** 2)),
        log_loss=float(-np.mean(np.log(np.where(outcomes, p, 1 - p)))),
        auc=_auc(p, outcomes) if has_both else None,
        average_precision=_average_precision(p, outcomes) if has_both else None,
        calibration_error=float(np.average(abs(bins.forecast - bins.observed), weights=bins.rows)),
        count_deviance=float(2 * np.mean(xlogy(counts, counts / mean) - counts + mean)),
    )


def calibration(probability: Floats, outcomes: Bools) -> pd.DataFrame:
    """Mean forecast and observed frequency, in bins of about equal size."""
    edges = np.quantile(probability, np.arange(1, CALIBRATION_BINS) / CALIBRATION_BINS)
    rows = pd.DataFrame({"forecast": probability, "observed": outcomes})
    bins = rows.groupby(np.searchsorted(edges, probability))
    return bins.mean().assign(rows=bins.size()).reset_index(drop=True)


def no_gain_notes(scores: Sequence[Score], period: str) -> list[Note]:
    """Warn unless the model's Brier score is at least 0.3% below both baselines'."""
    brier = pd.DataFrame(scores).groupby("model").brier.mean()
    best = str(brier.drop(MODEL).idxmin())
    if brier[MODEL] < 0.997 * brier[best]:
        return []
    return [
        Note(
            "NO_GAIN",
            f"On the {period} periods the forecasts are no better than the "
            f"{best.replace('_', ' ')} (Brier {brier[MODEL]:.4g} against {brier[best]:.4g}).",
        )
    ]


def _auc(probability: Floats, outcomes: Bools) -> float:
    hits = int(outcomes.sum())
    return float((rankdata(probability)[outcomes].mean() - (hits + 1) / 2) / (outcomes.size - hits))


def _average_precision(probability: Floats, outcomes: Bools) -> float:
    _, step = np.unique(-probability, return_inverse=True)
    hits = np.bincount(step, outcomes)
    return float(hits @ (hits.cumsum() / np.bincount(step).cumsum()) / hits.sum())

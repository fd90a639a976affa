"""Scores of forecasts, beside those of the baselines."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import xlogy
from scipy.stats import rankdata

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.forecasting.baselines import BASELINES, LEVELS, SEASONAL, Summary
from causecast_models.notes import Note

MODEL = "causecast"
MODELS = (MODEL, *BASELINES)
# Judgements, not tuned.
CALIBRATION_BINS = 10
MIN_GAIN = 0.003
ALMOST_CERTAIN = 0.95
"""An outcome commoner than this is not judged by its probability."""
MIN_MEAN_COUNT = 1
"""Nor are smaller counts by their quantiles, most of which are 0."""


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
    pinball: float | None
    """The mean over the quantiles at `LEVELS`. Like `coverage`, format 1 did not record it."""
    coverage: float | None
    """The share of counts from the 5% quantile to the 95% one, inclusive."""


@dataclass(frozen=True)
class CalibrationBin:
    forecast: float
    observed: float
    rows: int


def columns_of(model: str) -> list[str]:
    """The columns of a model's probability, expected count and quantiles in a hindcast."""
    quantiles = [f"q{level * 100:g}" for level in LEVELS]
    if model == MODEL:
        return ["probability", "expected_count", *quantiles]
    return [model, *(f"{model}_{name}" for name in ("count", *quantiles))]


def score_forecasts(compared: pd.DataFrame) -> tuple[Score, ...]:
    scores = []
    for _, rows in compared.groupby("lead"):
        lead, happened = int(rows.lead.iloc[0]), (rows.outcome.to_numpy(), rows["count"].to_numpy())
        for model in MODELS:
            values = rows[columns_of(model)].to_numpy(np.float64)
            forecast = Summary(values[:, 0], values[:, 1], values[:, 2:])
            scores.append(score(model, lead, forecast, *happened))
    return tuple(scores)


def score(model: str, lead: int, forecast: Summary, outcomes: Bools, counts: Floats) -> Score:
    p = np.clip(forecast.probability.astype(np.float64), 1e-7, 1 - 1e-7)
    mean, quantiles = np.maximum(forecast.mean, 1e-7), forecast.quantiles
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
        pinball=float(pinball(quantiles, counts, LEVELS).mean()),
        coverage=float(np.mean((quantiles[:, 0] <= counts) & (counts <= quantiles[:, -1]))),
    )


def pinball(quantiles: Floats | Ints, counts: Floats | Ints, levels: Sequence[float]) -> Floats:
    """Each row's mean of (y - q)(level - [y < q]) over its quantiles q, [..., level]."""
    errors = counts[..., None] - quantiles
    return np.asarray(np.mean(errors * (np.asarray(levels) - (errors < 0)), axis=-1))


def calibration(probability: Floats, outcomes: Bools) -> pd.DataFrame:
    """Mean forecast and observed frequency, in bins of about equal size."""
    edges = np.quantile(probability, np.arange(1, CALIBRATION_BINS) / CALIBRATION_BINS)
    rows = pd.DataFrame({"forecast": probability, "observed": outcomes})
    bins = rows.groupby(np.searchsorted(edges, probability))
    return bins.mean().assign(rows=bins.size()).reset_index(drop=True)


def no_gain_notes(compared: pd.DataFrame, scores: Sequence[Score], period: str) -> list[Note]:
    """Warn if the probabilities, or the counts, are hardly better than the best baseline's."""
    means, failures = pd.DataFrame(scores).groupby("model")[["brier", "pinball"]].mean(), []
    counts = compared["count"]
    mean_count = np.inf if counts.dtype.kind == "f" else counts.mean()  # An amount is never small.
    for column, what, name, is_judged in (
        ("brier", "probabilities", "Brier score", compared.outcome.mean() <= ALMOST_CERTAIN),
        ("pinball", "counts", "pinball loss", mean_count >= MIN_MEAN_COUNT),
    ):
        losses = means[column]
        best = str(losses.drop(MODEL).idxmin())
        if is_judged and losses[MODEL] >= (1 - MIN_GAIN) * losses[best]:
            baseline = "seasonal average" if best == SEASONAL else best.replace("_", " ")
            failures.append(
                f"the {what} are no better than the {baseline}'s ({name} "
                f"{losses[MODEL]:.4g} against {losses[best]:.4g})"
            )
    message = f"On the {period} periods {', and '.join(failures)}."
    return [Note("NO_GAIN", message)] if failures else []


def _auc(probability: Floats, outcomes: Bools) -> float:
    hits = int(outcomes.sum())
    return float((rankdata(probability)[outcomes].mean() - (hits + 1) / 2) / (outcomes.size - hits))


def _average_precision(probability: Floats, outcomes: Bools) -> float:
    _, step = np.unique(-probability, return_inverse=True)
    hits = np.bincount(step, outcomes)
    return float(hits @ (hits.cumsum() / np.bincount(step).cumsum()) / hits.sum())

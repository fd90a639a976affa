"""Chronos-2 (Ansari and others 2025), as a second member of the forecast. It is the operator's
choice: off by default, never named by a request, and no part of a stored model."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from causecast_models.arrays import Floats
from causecast_models.errors import Unanswerable
from causecast_models.forecasting.components.distribution import SCORES, Distribution
from causecast_models.forecasting.inputs.series import Series
from causecast_models.progress import Progress

WEIGHT = 0.5  # Not tuned: equal weights are hard to beat.
# Judgements that bound the work.
MAX_PERIODS, PLACES_PER_GROUP = 512, 128

_source = ""


def use_chronos(source: str) -> None:
    """For this process: a name on the model hub, a folder, or nothing for none."""
    global _source  # noqa: PLW0603
    _source = source


def chosen_member() -> "Chronos | None":
    return _load(_source) if _source else None


@cache
def _load(source: str) -> "Chronos":
    from chronos import Chronos2Pipeline

    try:
        pipeline = Chronos2Pipeline.from_pretrained(source, use_safetensors=True)
    except (AssertionError, OSError, ValueError) as error:
        message = "The server's `chronos` setting names no Chronos-2 model that it can load."
        raise Unanswerable("MEMBER_UNAVAILABLE", message) from error
    return Chronos(pipeline)


@dataclass(frozen=True)
class Chronos:
    pipeline: Any

    def predict(self, series: Series, leads: int, progress: Progress) -> Floats:
        """[place, lead, level]: quantiles of the count from the last period, at the pipeline's
        levels. It reads log(1 + count), net of the known-ahead covariates, many places at once."""
        periods, places = series.counts.shape
        logs, parts = np.log1p(series.rates[-MAX_PERIODS:, :places].T, dtype=np.float32), []
        for group in np.array_split(logs, -(-places // PLACES_PER_GROUP)):
            progress("Forecasting", 0)
            parts.append(self.pipeline.predict(group[None], leads)[0].numpy())
        rates = np.expm1(np.sort(np.concatenate(parts), axis=1).swapaxes(1, 2), dtype=np.float64)
        return np.asarray(rates * series.exposure[periods : periods + leads].T[..., None])


def averaged(predicted: Floats, counts: Floats, levels: Floats, threshold: int) -> Floats:
    """Move forecasts, [..., 2 + score], toward a member's quantiles at these levels (Vincent's
    average, on the log scale). The chance of a zero stays, and a mostly zero count barely moves."""
    positive, known = expit(predicted[..., 1:2].astype(np.float64)), ndtri(levels)
    scores = -ndtri(np.maximum(positive * ndtr(-SCORES), 1e-12))
    piece = np.searchsorted(known, scores).clip(1, len(known) - 1)
    logs = np.log(np.maximum(counts, 0.5))
    low, high = (np.take_along_axis(logs, at, -1) for at in (piece - 1, piece))
    theirs = low + (high - low) * (scores - known[piece - 1]) / np.diff(known)[piece - 1]
    mixed = predicted.copy()
    mixed[..., 2:] += WEIGHT * positive * np.nan_to_num(theirs - predicted[..., 2:])
    if threshold > 1:
        after, before = (Distribution.of(x, threshold).unweighted for x in (mixed, predicted))
        mixed[..., 0] += logit(after) - logit(before)
    return mixed

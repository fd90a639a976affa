"""What the pretrained network is shown of a series at an origin, and about each date ahead.

Every input is a difference of log counts, divided by the series' own recent variability, so the
network meets a log of any size as it met the simulated ones. Each depends on a bounded number of
periods up to the origin. Lists of inputs hold arrays of [input, origin, ..., node].

The shipped weights, and those in stored models, were fitted to exactly these inputs. A change here
needs new weights, and this version kept for the stored ones.
"""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.forecasting.inputs.series import (
    Series,
    at_periods,
    known_mean,
    log_count,
    ratio,
)

SEASONAL_CANDIDATES = slice(11, 36), slice(36, 61)
"""Those of the short season and of the long one."""


@dataclass(frozen=True)
class Context:
    history: Floats
    """[origin, node, input]. The last node is the total of all places."""
    ahead: Floats
    """[origin, lead, place, input]"""
    candidates: Floats
    """[origin, lead, place, candidate]: simple forecasts of the log count, to be averaged."""
    moves: Floats
    """[origin, lead, place, move]: recent trends and seasonal changes, to be added in part."""
    scale: Floats
    """[origin, place]: the typical change in the log count, net of the seasons."""


@dataclass(frozen=True)
class Windows:
    """How far back each kind of input looks, in periods or, for seasons, in cycles."""

    lags: int = 24
    seasonal_lags: int = 16
    cycles: int = 8
    variogram: int = 104
    spans: tuple[int, ...] = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 256, 512, 1024)

    def read(self, series: Series, origins: Ints, leads: Ints) -> Context:
        """`leads` is [origin, lead], or [1, lead] if all origins have the same."""
        leads = np.broadcast_to(leads, (len(origins), leads.shape[1]))
        past = at_periods(series.filled, origins - np.arange(self.variogram)[:, None])
        level = np.nan_to_num(known_mean(past[:2]), nan=np.log(0.5))
        noise = 0.003 + 0.15 * np.exp(-level.clip(0) / 2) * (level < 4)
        scale = _variability(past[: self.lags], noise)
        seasons = [
            _Season(self, series, length, origins, leads, level, scale, noise)
            for length in series.seasons
        ]
        sums = self._sums(series, origins)
        averages, long_run = _long_run(sums, level, scale)
        sizes, of_sizes = _sizes(sums, level)
        history = [
            *self._recent(series, origins, past, level, scale),
            *long_run,
            *self._related(series, origins, past, scale),
            *(inputs for season in seasons for inputs in season.history),
            *of_sizes,
        ]

        dates = np.minimum(origins[:, None] + leads, len(series.exposure) - 1)
        exposure = np.log(series.exposure[dates], dtype=np.float32)
        lead, shape = leads[..., None].astype(np.float32), seasons[0].moves.shape[1:]
        ahead = [
            np.stack([np.log(lead) / 2 - 1, 1 / lead, lead == 1, lead == 2, np.sqrt(lead) / 10]),
            np.pad(exposure, ((0, 0), (0, 0), (0, 1)))[None],
            *(inputs for season in seasons for inputs in season.ahead),
        ]
        flat = np.concatenate([past[:3], averages])[:, :, None]
        seasonal = [season.candidates for season in seasons]
        candidates = _join([flat, *seasonal, sizes[:, :, None]], shape)
        candidates = np.where(np.isnan(candidates), level[:, None, :, None], candidates)
        growth = np.stack([past[0] - past[1], past[0] - past[3], level - known_mean(past[8:16])])
        trends = np.concatenate([growth, _of_total(growth)])[:, :, None] * np.sqrt(lead / 4)
        yearly = (averages[-5] - averages[-3])[None, :, None] * np.minimum(lead / 52, 1)
        moves = _join([trends, yearly, *(season.moves for season in seasons)], shape)
        return Context(
            _zero_filled(_join(history, level.shape)),
            _zero_filled(_join(ahead, shape)[:, :, :-1]),
            candidates[:, :, :-1] + exposure[..., None],
            _zero_filled(moves[:, :, :-1]),
            np.fmin(scale, np.fmin(*(season.scale for season in seasons)))[:, :-1],
        )

    def _recent(
        self, series: Series, origins: Ints, past: Floats, level: Floats, scale: Floats
    ) -> list[Floats]:
        """The latest values, and a variogram, which tells momentum from a return to the mean."""
        latest = at_periods(series.rates, origins - np.arange(6)[:, None])
        changes = [abs(past[lag:] - past[:-lag]) for lag in (1, 2, 4, 8, 16)]
        variogram = [known_mean(change[:span]) for change in changes for span in (6, 24, None)]
        extremes = [f.reduce(past[:span]) for f in (np.fmin, np.fmax) for span in (12, 40, None)]
        return [
            _squash((np.concatenate([past[: self.lags], extremes]) - level) / scale),
            _squash(-np.diff(past[:7], axis=0) / scale),
            np.log(np.stack(variogram) / scale + 0.05),
            np.isnan(latest),
            latest == 0,
            np.stack([level / 4 - 1, np.exp(-level / 2), np.log(scale) / 2 + 1]),
            np.full((1, 1, 1), np.log(min(series.counts.shape[1], 40)) / 2),
        ]

    def _sums(self, series: Series, origins: Ints) -> Floats:
        """[4, span, origin, node]: `Series.running_sums` over each span."""
        starts = np.maximum(origins + 1 - np.array([0, *self.spans])[:, None], 0)
        sums = series.running_sums[starts]
        return np.asarray(np.moveaxis(sums[0] - sums[1:], 2, 0), np.float32)

    def _related(self, series: Series, origins: Ints, past: Floats, scale: Floats) -> list[Floats]:
        """How the total, the average place and other types have moved, and how closely this
        series has followed the total and those types."""
        total, average = past[..., -1:], known_mean(np.moveaxis(past[:9, :, :-1], -1, 0))[..., None]
        others = np.full_like(past, np.nan)
        if series.others is not None:
            counts = at_periods(series.others, origins - np.arange(len(past))[:, None])
            others = log_count(np.concatenate([counts, counts.sum(-1, keepdims=True)], axis=-1))
        own, of_total, of_others = (values[:-2] - values[2:] for values in (past, total, others))
        slopes = [_slope(own, of_total, lag) for lag in (0, 2)]
        slopes += [_slope(own, of_others, lag) for lag in range(5)]
        return [
            _squash((total[:12] - total[:2].mean(axis=0)) / scale),
            _squash((average[1:] - average[0]) / scale),
            _squash((others[:6] - known_mean(others[:12])) / scale),
            _squash((past[0] - total[0] - known_mean(past[:24] - total[:24])) / scale)[None],
            2 * np.stack(slopes),
        ]


def _long_run(sums: Floats, level: Floats, scale: Floats) -> tuple[Floats, list[Floats]]:
    """Mean log counts over some spans, and the inputs that describe all spans."""
    reports, rates, logs, nonzero = sums
    within = ratio(np.diff(logs, axis=0), np.diff(reports, axis=0))
    return ratio(logs, reports)[1::2], [
        _squash((within - level) / scale),
        (np.log((rates + 0.3) / (reports + 0.3)) - level)[2::2] / 2,
        np.log((nonzero + 0.3) / (reports - nonzero + 0.3))[3:] / 4,
        np.log1p(reports[[5, 9, 13, -1]]) / 3 - 1,
    ]


def _sizes(sums: Floats, level: Floats) -> tuple[Floats, list[Floats]]:
    """The log size of counts that are above 0, here and at all places, and inputs about them. Where
    most counts are 0, no other input says whether the rest are 1 or 1,000."""
    own = sums[:, [5, 9, 13, -1]]
    pooled = np.broadcast_to(own[:, -2:, :, :-1].sum(axis=-1, keepdims=True), own[:, -2:].shape)
    reports, rates, logs, nonzero = np.concatenate([own, pooled], axis=1)
    arithmetic = np.log(ratio(rates, nonzero).clip(1e-6))
    geometric = ratio(logs - (reports - nonzero) * log_count(np.zeros(1)), nonzero)
    inputs = [_squash(4 * (arithmetic - level)), _squash(8 * arithmetic) / 2]
    inputs += [_squash(8 * (arithmetic - geometric)), 1 / np.sqrt(1 + nonzero)]
    return np.concatenate([arithmetic, geometric[2:]]), inputs


class _Season:
    """The same point in earlier cycles, for the origin's latest periods and for each date ahead.

    Its candidates are those of Holt and Winters: an average of earlier cycles at the date, plus
    the recent gap between the series and that average.
    """

    def __init__(
        self,
        windows: Windows,
        series: Series,
        length: int,
        origins: Ints,
        leads: Ints,
        level: Floats,
        scale: Floats,
        noise: Floats,
    ) -> None:
        # With no season, every earlier cycle falls before the series began.
        step, cycles = length or len(series.counts) + leads.max(), np.arange(windows.cycles)
        lags = origins - np.arange(windows.seasonal_lags)[:, None]
        earlier = at_periods(series.logs, lags - step * (cycles[:, None, None] + 1))
        usual = _averages(earlier)
        gaps = at_periods(series.logs, lags) - usual
        gap = np.stack([known_mean(gaps[:, :span].swapaxes(0, 1)) for span in (1, 2, 4, 8, None)])
        scales = np.stack([_variability(one, noise) for one in gaps])
        self.scale = np.where(np.isnan(gap[-1, 0]), np.nan, scales.min(axis=0))
        own = np.fmin(self.scale, scale)
        self.history = [
            _squash((gaps[0, :6] - gap[1, 0]) / own),
            _squash((gaps[2] - gap[1, 2]) / own),
            _squash((usual[2, :8] - known_mean(usual[2, :2])) / scale),
            _squash(np.concatenate([gap[1], gap[-1]]) / own),
            np.log(np.where(np.isnan(self.scale), np.nan, scales) / scale),
            np.log(known_mean(abs(gaps[2] - gap[-1, 2])) / own + 0.05)[None],
            np.sum(~np.isnan(earlier[:, 0]), axis=0)[None] / 4,
            np.full((1, 1, 1), np.log1p(length) / 3),
        ]

        back = step * (cycles[:, None, None] - (-leads // step))
        dates = origins[:, None] + leads - back
        around = dates[:, None] + np.arange(-2, 3)[:, None, None]
        is_known = (around <= origins[:, None]) & (length > 0)
        near = at_periods(series.logs, np.where(is_known, around, -1))
        values, means = near[:, 2], _averages(near)
        before = origins[:, None] - back - np.arange(2)[:, None, None, None]
        starts = at_periods(series.logs, before)
        changes, centre = values - known_mean(starts), means[2, 2]
        smooth = known_mean(means[2])
        change, smooth_change = known_mean(changes), smooth - known_mean(usual[2, :4])[:, None]
        level, scale, own = level[:, None], scale[:, None], own[:, None]
        shared = np.stack([change, smooth_change, changes[0], centre - smooth])
        scatter = np.stack([known_mean(abs(values - centre)), known_mean(abs(changes - change))])
        self.ahead = [
            _squash((values[:5] - centre) / own),
            _squash((changes[:3] - change) / own),
            _squash((np.concatenate([means[0], means[2]]) - centre) / scale),
            _squash(np.stack([centre - level, change, smooth_change]) / scale),
            _squash(_of_total(shared) / scale),
            np.log(scatter / own + 0.05),
            np.stack([np.sum(~np.isnan(values), axis=0) / 4, centre / 4 - 1, np.exp(-centre / 2)]),
            np.stack([values[0] < 0, np.isnan(values[0])]),
            np.log1p(leads / step)[None, ..., None] * (length > 0),
        ]
        shifted = means[:, 2, None] + np.nan_to_num(gap.swapaxes(0, 1))[:, :, :, None]
        shifted = shifted.reshape(-1, *centre.shape)
        self.candidates = np.concatenate([means[:, 2], smooth[None], shifted])
        oddities = [means[0, offset] - centre for offset in (1, 2, 3)]
        self.moves = np.concatenate([shared, _of_total(shared), oddities])


def _averages(cycles: Floats) -> Floats:
    """[4, ...]: the last cycle, the means of three and of all, and the median of five."""
    ordered = np.sort(cycles[:5], axis=0)
    count = np.sum(~np.isnan(ordered), axis=0, keepdims=True)
    low, high = (np.take_along_axis(ordered, at, 0)[0] for at in ((count - 1) // 2, count // 2))
    return np.stack([cycles[0], known_mean(cycles[:3]), known_mean(cycles), (low + high) / 2])


def _variability(values: Floats, noise: Floats) -> Floats:
    return np.nan_to_num(known_mean(abs(np.diff(values, axis=0))), nan=0.2) + noise


def _slope(changes: Floats, leader: Floats, lag: int) -> Floats:
    """Of the changes on the leader's `lag` periods earlier, shrunk to lie within -1/2 and 1/2."""
    changes, leader = changes[: len(changes) - lag], leader[lag:]
    return known_mean(changes * leader) / (known_mean(changes**2 + leader**2) + 1e-6)


def _of_total(values: Floats) -> Floats:
    return np.broadcast_to(values[..., -1:], values.shape)


def _squash(values: Floats) -> Floats:
    return np.arcsinh(values / 2)


def _join(inputs: list[Floats], shape: tuple[int, ...]) -> Floats:
    """[*shape, input]"""
    whole = [np.broadcast_to(one, (len(one), *shape)) for one in inputs]
    return np.moveaxis(np.concatenate(whole, dtype=np.float32), 0, -1)


def _zero_filled(values: Floats) -> Floats:
    return np.where(np.isnan(values), np.float32(0), values)

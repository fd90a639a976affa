"""A model's forecasts from any origin: the pretrained network's, as stage 2 corrects them."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from causecast_models.arrays import Floats, Ints
from causecast_models.forecasting.components.distribution import SCORES, Distribution
from causecast_models.forecasting.components.pretrained import covariates_ahead
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.data.nowcast import nowcast
from causecast_models.forecasting.inputs.observations import Observations
from causecast_models.forecasting.inputs.series import Series
from causecast_models.forecasting.inputs.task import Task
from causecast_models.forecasting.nn.attribution import (
    NEIGHBOURS,
    SEASON,
    Parts,
    covariate_parts,
    network_parts,
    recent,
    reference_periods,
)
from causecast_models.forecasting.nn.backbone import Backbone, start_from
from causecast_models.forecasting.nn.chronos import averaged, chosen_member
from causecast_models.forecasting.nn.networks import Networks
from causecast_models.forecasting.options import MAX_HORIZON
from causecast_models.progress import Progress, silent
from causecast_models.tables.names import absent, positions

# Judgements.
MAX_CACHED_FORECASTS = 200_000
ROWS_PER_BLOCK, MAX_CACHED_BLOCKS = 512, 200
NOWCAST_DRAWS = 8
NEVER = -200.0
"""The logit at a place that the log does not list yet."""
MEDIAN = 2 + len(SCORES) // 2


class Predictions:
    """Forecasts are [origin, location, lead, 2 + score], as `Distribution.of` reads them.

    The locations are the trained places, and then those that appends have added. The pretrained
    network has no weights for any one place, so it forecasts those too.
    """

    def __init__(self, backbone: Backbone, log: EventLog, networks: Networks) -> None:
        self.backbone, self.log, self.networks = backbone, log, networks
        self.task, self.features = networks.task, networks.features
        self.last = len(self.features.observed) - 1
        listed = [log.places[at] for at in np.flatnonzero(log.listed_from <= self.last)]
        self.locations = (*self.task.places, *absent(listed, self.task.places))
        self._cached: dict[int, Floats] = {}
        self._expected: dict[int, Floats] = {}
        """By block of periods, the oldest first."""

    def carried_on(self, log: EventLog, networks: Networks) -> "Predictions":
        """For a later revision of the log, with the cached forecasts that still hold."""
        task, later = self.task, Predictions(self.backbone, log, networks)
        further = (task.options.horizon - task.horizon) * bool(task.known_ahead)
        # The last origin's forecast also depends on the nowcast, and on any other member.
        stop = min(networks.features.unchanged - further, self.last, later.last)
        if later.locations == self.locations == task.places:
            later._cached = {origin: one for origin, one in self._cached.items() if origin < stop}
        return later

    def predicted(self, origins: Ints, progress: Progress) -> Floats:
        """For increasing origins."""
        held = self._cached.copy()
        if (missing := origins[~np.isin(origins, list(held))]).size:
            held.update(zip(missing.tolist(), self._predict(missing, progress), strict=True))
            most = max(MAX_CACHED_FORECASTS // (len(self.locations) * self.task.options.horizon), 1)
            self._cached = {origin: held[origin].copy() for origin in sorted(held)[-most:]}
        return np.stack([held[origin] for origin in origins.tolist()])

    def beyond(self, periods: Ints, leads: int, progress: Progress) -> Floats:
        """[period, place, lead, 2 + score]: forecasts from just before these periods, for the leads
        after the horizon and up to this one. Stage 1 corrects the first, as stage 2 would have, and
        that correction fades."""
        task, first = self.task, self.task.options.horizon + 1
        later = np.minimum(np.arange(first + (first == task.horizon + 1), leads + 1), MAX_HORIZON)
        parts = []
        if later.size:
            parts.append(
                self.backbone.predict(self.series, periods - 1, later, task.threshold, progress)
            )
        if first > task.horizon + 1:
            return parts[0]
        predicted, change = np.moveaxis(self._next(periods, progress), 2, 0)[..., None, :]
        left = self.backbone.pretrained.blend.memory ** np.arange(leads - first + 1)[:, None]
        return np.asarray(np.concatenate([predicted, *parts], axis=2) + left * change)

    def _next(self, periods: Ints, progress: Progress) -> Floats:
        """`_correction`, which questions about nearby periods share in blocks."""
        size, parts = max(ROWS_PER_BLOCK // len(self.task.places), 1), []
        blocks, rows = np.divmod(periods - 1, size)
        for block in np.unique(blocks).tolist():
            if (values := self._expected.get(block)) is None:
                run = np.arange(block * size, min((block + 1) * size, self.last + 1)) + 1
                values = self._expected[block] = self._correction(run, progress)
                for oldest in list(self._expected)[:-MAX_CACHED_BLOCKS]:
                    self._expected.pop(oldest, None)
            parts.append(values[rows[blocks == block]])
        return np.concatenate(parts)

    def _correction(self, periods: Ints, progress: Progress) -> Floats:
        """[period, place, 2, 2 + score]: the forecast at stage 1's last lead, and its change."""
        task, lead = self.task, np.array([self.task.horizon + 1])
        predicted = self.backbone.predict(self.series, periods - 1, lead, task.threshold, progress)
        predicted = predicted[:, :, 0]
        links = self.networks.expected(periods, progress).outcomes[:, :, -1]
        change = self.backbone.pretrained.blend.predict(predicted, links, task.threshold)
        return np.stack([predicted, change], axis=2)

    @cached_property
    def surprises(self) -> Floats:
        """[place]: how far, on the log scale, the last count lies beyond what was thought possible
        the period before."""
        before = np.array([max(self.last - 1, 0)])
        predicted = self.backbone.predict(self.series, before, np.array([1]), 1)[0, :, 0]
        low, high = np.log1p(Distribution.of(predicted, 1).quantiles([0.005, 0.995])).T
        latest = np.log1p(self.series.counts[-1])
        return np.asarray(
            np.nan_to_num(np.maximum(latest - np.logaddexp(high, 0), low - latest)).clip(0)
        )

    def drivers(self, place: int, lead: int) -> Parts:
        """The pretrained network is shown no other types, and then no other places either. The
        outcome's own recent counts are what remains beyond the usual level and all else."""
        task, features, origin = self.task, self.features, np.array([self.last])
        is_trained = place < len(task.places)
        whole, here = self.series if is_trained else self._with_new_places, slice(place, place + 1)
        alone = Series(
            whole.counts[:, here],
            whole.exposure[:, here],
            None,
            whole.seasons,
            whole.links[:, :0],
            None if whole.lifts is None else whole.lifts[:, here],
        )
        shown = whole, replace(whole, others=None), alone
        means = []
        for series in shown:
            predicted = self.backbone.predict(series, origin, np.array([lead]), 1)
            means.append(
                Distribution.of(predicted, 1).mean()[0, min(place, predicted.shape[1] - 1), 0]
            )
        of_types, of_places = -np.diff(np.log(np.array(means) + 1e-9))

        reference = reference_periods(features)
        volumes = features.seen.counts[reference].sum(axis=(0, 1))
        volumes[task.outcome] = 0
        periods = self.last + task.options.horizon + 2
        covariates = covariates_ahead(self._widened, self.log, features.preprocessor, periods)
        parts = [
            *zip(map(recent, task.types), of_types * volumes / max(volumes.sum(), 1), strict=True),
            (NEIGHBOURS, of_places),
            (SEASON, self.backbone.seasonal_parts(whole, lead)[place]),
            *covariate_parts(task, features, covariates[:, place], lead),
        ]
        served = self.predicted(origin, silent)[0, place, lead - 1]
        if is_trained and lead <= task.horizon and self.networks.predictors:
            leads = np.arange(1, task.horizon + 1)
            predicted = self.backbone.predict(whole, origin, leads, task.threshold)
            start = start_from(predicted, origin, features, task.threshold)
            logit_share = float(1 - expit(served[1])) * (task.threshold == 1)
            parts += network_parts(self.networks, start, (), place, lead, logit_share)
        counts = whole.counts[reference, place]
        usual = (np.nansum(counts) + 0.5) / (np.sum(~np.isnan(counts)) + 1e-3)
        change = np.log((Distribution.of(served, task.threshold).mean() + 1e-9) / usual)
        return [*parts, (recent(task.types[task.outcome]), change - sum(v for _, v in parts))]

    @cached_property
    def series(self) -> Series:
        features = self.features
        return self.backbone.pretrained.series(
            self.task, self.log, features.seen, features.preprocessor
        )

    @cached_property
    def _widened(self) -> Task:
        return replace(self.task, graph=self.task.graph.over(self.locations))

    @cached_property
    def _with_new_places(self) -> Series:
        seen = Observations.of(self._widened, self.log).before(self.last + 1)
        return self.backbone.pretrained.series(
            self._widened, self.log, seen, self.features.preprocessor
        )

    def _predict(self, origins: Ints, progress: Progress) -> Floats:
        task, leads = self.task, np.arange(1, self.task.options.horizon + 1)
        predicted = self.backbone.predict(self.series, origins, leads, task.threshold, progress)
        moves = self._member_moves(predicted[-1], progress) if origins[-1] == self.last else 0
        if self.networks.predictors:
            guided = predicted[:, :, : task.horizon]
            start = start_from(guided, origins, self.features, task.threshold)
            corrected = self.networks.corrected(origins, start, progress)
            # A rare count's mean moves through its logit, and a busy one's through its quantiles.
            shift = corrected[..., 1:2] - start.forecast[..., 1:2]
            guided[..., 2:] += shift * expit(guided[..., 1:2])
            guided[..., 1:2] += shift
            guided[..., 0] = corrected[..., 0]
        predicted[-1] += moves
        if self.log.has_late_reports and origins[-1] == self.last:
            self._widen_by_nowcast(predicted[-1], leads, progress)
        if new := self.locations[len(task.places) :]:
            wide = self._with_new_places
            added = self.backbone.predict(wide, origins, leads, task.threshold, progress)
            added = added[:, len(task.places) :]
            listed_from = self.log.listed_from[positions(new, self.log.places)]
            added[origins[:, None] < listed_from, :, :2] = NEVER
            predicted = np.concatenate([predicted, added], axis=1)
        return predicted

    def _member_moves(self, predicted: Floats, progress: Progress) -> Floats | int:
        """What averaging with Chronos-2 adds to the forecast from the last period. It is too slow
        for the many earlier origins that paths and hindcasts read, and knows of no lifts."""
        if (member := chosen_member()) is None or self.backbone.pretrained.lift:
            return 0
        counts = member.predict(self.series, predicted.shape[1], progress)
        levels = np.array(member.pipeline.quantiles)
        return averaged(predicted, counts, levels, self.task.threshold) - predicted

    def _widen_by_nowcast(self, predicted: Floats, leads: Ints, progress: Progress) -> None:
        """The latest counts are estimates. Add, in place, the variance that their errors cause."""
        task, origin, medians = self.task, np.array([self.last]), []
        recent_counts = nowcast(self.log, task.places, task.types[task.outcome], self.last)
        if recent_counts.first > self.last:
            return
        for draw in recent_counts.draw(NOWCAST_DRAWS, np.random.default_rng(0)):
            counts = np.concatenate([self.series.counts[: recent_counts.first], draw / task.unit])
            series = replace(self.series, counts=counts)
            medians.append(
                self.backbone.predict(series, origin, leads, 1, progress)[0, ..., MEDIAN]
            )
        median = predicted[..., MEDIAN, None].copy()
        deviations = predicted[..., 2:] - median
        variance = np.var(medians, axis=0, ddof=1)[..., None]
        predicted[..., 2:] = median + np.sign(SCORES) * np.sqrt(
            deviations**2 + variance * SCORES**2
        )

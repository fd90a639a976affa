"""The forecasts of a model that has `Rules`, and what drives them."""

from dataclasses import replace

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.inputs.observations import is_annual
from causecast_models.forecasting.nn.attribution import (
    NEIGHBOURS,
    SEASON,
    Parts,
    covariate_parts,
    network_parts,
    recent,
    reference_periods,
)
from causecast_models.forecasting.nn.batches import Start
from causecast_models.forecasting.nn.networks import Networks
from causecast_models.forecasting.stored.ensemble import Served
from causecast_models.forecasting.stored.rules import Rules
from causecast_models.forecasting.stored.trend import Growth
from causecast_models.progress import Progress, silent

ORIGINS_PER_BLOCK = 64


class RulePredictions:
    """It answers as `serving.predictions.Predictions` does, with three numbers to a forecast."""

    def __init__(self, rules: Rules, log: EventLog, networks: Networks) -> None:
        self.rules, self.networks, self.trend = rules, networks, rules.trend
        self.task, self.features = task, features = networks.task, networks.features
        self.locations, self.last = task.places, len(features.observed) - 1
        seasons = features.seasons[:, -4:] if is_annual(task, log) else features.seasons[:, :0]
        self.growth = Growth(features.level, features.factors, seasons)
        if self.trend.coefficients is None:
            rows = slice(task.train_periods)
            counts, reported = features.outcome_counts[rows], features.reported[rows]
            self.trend = self.trend.fit(self.growth, counts, reported, task.horizon + 1)
        self._blocks: dict[tuple[int, int], Served] = {}
        """The latest ones, which most questions need, by stage and number."""

    def predicted(self, origins: Ints, progress: Progress) -> Floats:
        return self._serve(2, origins, progress).predicted

    def expected(self, periods: Ints, progress: Progress) -> Floats:
        return self._serve(1, periods - 1, progress).predicted[..., :2]

    @property
    def surprises(self) -> Floats:
        return np.asarray(abs(self.features.level.held_back[-1]))

    def drivers(self, place: int, lead: int) -> Parts:
        """The log mean is a weighted sum of the members', and splits as theirs do."""
        task, level, origin = self.task, self.features.level, np.array([self.last])
        outcome, trend = recent(task.types[task.outcome]), self.trend
        assert trend.coefficients is not None
        _, weekly = self.features.preprocessor.calendar.split(2 * len(task.known_ahead))
        flat = [
            (outcome, np.log(level.rate[-1, place] / level.averages[-1, place, -1])),
            (SEASON, weekly[(self.last + lead) % len(weekly), place]),
            *covariate_parts(task, self.features, self.features.covariates[:, place], lead),
        ]
        design = trend.design(self.growth, origin)[0, place]
        terms = (design * trend.coefficients[:, lead - 1]).reshape(2, -1).sum(axis=0)
        names = [outcome] * trend.own_terms + [NEIGHBOURS] * trend.shared_terms
        trending = [*flat, *zip([*names, *[SEASON] * len(terms)], terms[:-1], strict=False)]
        start = self._start(reference_periods(self.features))
        network = network_parts(self.networks, start, names, place, lead, logit_share=0)
        members = (trending if self.rules.starts_from_trend else []) + network, trending, flat
        weights = self._serve(2, origin, silent).weights[0, place, lead - 1]
        return [
            (name, weight * value)
            for weight, parts in zip(weights, members, strict=True)
            for name, value in parts
        ]

    def _start(self, origins: Ints) -> Start | None:
        if not self.rules.starts_from_trend:
            return None
        level, leads = self.features.level, np.arange(1, self.task.horizon + 1)
        noise = np.log(level.dispersion[origins][..., None] * np.sqrt(leads))
        means = self.trend.predict(self.growth, origins)[..., :-1]
        forecast = np.stack([np.zeros_like(means), means, noise], axis=-1)
        return Start(origins, forecast, self.trend.terms(level, origins))

    def _serve(self, stage: int, origins: Ints, progress: Progress) -> Served:
        """Origins are served in fixed blocks, so that an answer does not depend, even in its last
        bit, on what else was asked for."""
        blocks, rows, parts = *np.divmod(origins, ORIGINS_PER_BLOCK), []
        oldest = self.last - self.rules.ensemble.memory - self.task.horizon
        for block in np.unique(blocks).tolist():
            served = self._blocks.get((stage, block)) or self._serve_block(stage, block, progress)
            if block >= oldest // ORIGINS_PER_BLOCK:
                self._blocks[stage, block] = served
            parts.append([values[rows[blocks == block]] for values in vars(served).values()])
        return Served(*map(np.concatenate, zip(*parts, strict=True)))

    def _serve_block(self, stage: int, block: int, progress: Progress) -> Served:
        first, ensemble = block * ORIGINS_PER_BLOCK, self.rules.ensemble
        stop = min(first + ORIGINS_PER_BLOCK, self.last + 1)
        run = np.arange(max(first - ensemble.lookback(self.task.horizon + 1), 0), stop)
        if stage == 1:
            network = self.networks.expected(run + 1, progress).outcomes
            ensemble = replace(ensemble, held_out=None)
        else:
            network = self.networks.corrected(run, self._start(run), progress)
        leads = np.arange(1, network.shape[2] + 1)
        trend = self.trend.predict(self.growth, run)[..., : len(leads)]
        simple = np.stack([trend, self.growth.flat(run, leads)], axis=-1)
        served = ensemble.predict(self.task, self.features, run, network, simple)
        return Served(*(values[first - stop :].copy() for values in vars(served).values()))

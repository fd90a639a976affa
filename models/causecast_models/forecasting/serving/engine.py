"""The one evaluation of a plan, behind `what_if`, `scenario`, `response` and `rank`.

An arm forces each treatment's dose, or leaves it free, by period and place. The treatments'
responses turn its departures from the usual doses into shifts of the forecast's own distribution.
So an arm that forces nothing is the forecast. Every question uses the same posterior draws.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.errors import TooLarge, invalid_option
from causecast_models.forecasting.components.distribution import Distribution
from causecast_models.forecasting.effects.averages import WARM_UP, supported
from causecast_models.forecasting.effects.controls import history_columns
from causecast_models.forecasting.effects.draws import DRAWS, standard_draws
from causecast_models.forecasting.effects.hurdle import Hurdle
from causecast_models.forecasting.effects.response import Response
from causecast_models.forecasting.effects.signals import Signals
from causecast_models.forecasting.effects.terms import modifiers_of, risk_of
from causecast_models.forecasting.inputs.observations import seasons_of
from causecast_models.forecasting.nn.nuisances import Expected
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.predictions import Predictions
from causecast_models.forecasting.serving.support import out_of_range

# Limits that bound an answer's time and memory.
MAX_LEADS = 1_000
MAX_EVALUATED = 50_000
"""Leads times places, for a plan of several periods or one that is followed past the horizon."""
CELLS_PER_BATCH = 400_000  # Few enough to stay in the processor's cache.
MIXING_STEPS = 4

Arms = Mapping[int, Floats]
"""By treatment, its doses, [arm, origin, period, place]. They are NaN where it is free, as it is
everywhere after the last period."""


@dataclass(frozen=True)
class Engine:
    live: LiveForecaster
    treatments: Sequence[int]
    """Those that the plan forces."""
    origins: Ints
    """The periods in which it may begin."""
    periods: int
    leads: int
    """The last one."""
    draws: int = 1 + DRAWS
    """Draw 0 is the estimate."""
    is_rough: bool = False
    """Whether a search wants the estimate, which may then trade accuracy for speed."""

    def __post_init__(self) -> None:
        for option, value, least in (
            ("periods", self.periods, 1),
            ("leads", self.leads, self.first),
        ):
            if not least <= value <= MAX_LEADS:
                raise invalid_option(option, f"is from {least} to {MAX_LEADS:,}, not {value}")
        if self.is_long and (size := self.leads * len(self.live.task.places)) > MAX_EVALUATED:
            message = f"That is {size:,} rows to evaluate; the limit is {MAX_EVALUATED:,}."
            raise TooLarge("ANSWER_TOO_LARGE", f"{message} Ask for fewer leads.", field="leads")

    @property
    def first(self) -> int:
        return min(self.live.task.treatments[one].first_lead for one in self.treatments)

    @property
    def steps(self) -> Ints:
        """The leads that an answer has."""
        return np.arange(self.first, self.leads + 1)

    @property
    def is_long(self) -> bool:
        return self.periods > 1 or self.leads > self.live.task.horizon

    @property
    def arms_at_once(self) -> int:
        cells = self.draws * len(self.origins) * len(self.steps) * len(self.live.task.places)
        return max(CELLS_PER_BATCH // cells, 1)

    def is_estimable(self, treatment: int) -> bool:
        """False if it was too rare, or too predictable, for any number."""
        return self.live.model.effects[treatment].response is not None

    def propensity(self, treatment: int) -> Floats:
        """[origin, place]"""
        effects = self.live.model.effects[treatment]
        return effects.propensity(self.expected.propensity[..., treatment])

    def usual(self, treatment: int) -> Floats:
        """[origin, period, place]: the chance of a treatment in each of the plan's periods or, for
        an amount, the fixed dose that would give the outcome that is forecast."""
        return self._usual[treatment]

    def supported(self, treatment: int, periods: int, places: int = 1) -> Bools:
        """[origin, place]: whether the log holds cases like treating there, for so many periods
        and in a plan of so many places."""
        return self._has_cases(treatment, periods, places) & self._is_in_range

    def reach(self, treatment: int) -> tuple[Floats, Floats]:
        """[origin, period, place]: an amount's lowest and highest supported doses."""
        usual, response = self.usual(treatment), self.live.model.effects[treatment].response
        if response is None or response.curve is None:
            return usual, usual
        low, high = (np.clip(usual + one, *response.curve.limits) for one in response.curve.reach)
        return np.minimum(low, usual) - 1e-6, np.maximum(high, usual) + 1e-6

    def is_within_reach(self, treatment: int, doses: Floats) -> Bools:
        """For [..., origin, period, place]. True where the dose is free, or is no amount's."""
        low, high = self.reach(treatment)
        return ~(((doses < low) | (doses > high)) & self.live.task.treatments[treatment].is_amount)

    def evaluate(self, arms: Arms) -> Floats:
        """[draw, chance or count, arm, origin, lead, place]"""
        self.live.progress("Evaluating", 0)
        size, task = len(next(iter(arms.values()))), self.live.task
        positions = np.repeat(self._levels[:, :, None], size, axis=2)
        for treatment, doses in arms.items():
            response, start = self._response(treatment), task.treatments[treatment].first_lead
            if start > self.leads:
                continue
            usual, acting = self.usual(treatment), positions[..., start - self.first :, :]
            shifts = response.shifts(task, doses - usual, usual, self._variation[treatment])
            shifts *= self._attenuation[treatment]
            acting += (
                response.layer.loadings[: self.draws].T.reshape(len(acting), -1, 1, 1, 1, 1)
                * shifts
            )
            if not task.treatments[treatment].is_amount:
                offsets = self._offsets[treatment][:, None, None]
                periods = offsets.shape[-2]
                acting[..., :periods, :] += offsets * ~np.isnan(doses[..., :periods, :])
        chance, _, count = self._hurdle.outcomes(positions)
        return np.stack([chance, count * task.unit], axis=1)

    @cached_property
    def expected(self) -> Expected:
        """Stage 1's outputs."""
        return self.live.networks.expected(self.origins, self.live.progress)

    @cached_property
    def history(self) -> Signals:
        live = self.live
        seasons = seasons_of(live.task, live.log, live.last + 2 + self.leads)
        return Signals.of(live.task, live.features, seasons)

    def _has_cases(self, treatment: int, periods: int, places: int) -> Bools:
        effects, overlaps = (
            self.live.model.effects[treatment],
            supported(self.propensity(treatment)),
        )
        support, is_amount = effects.support, self.live.task.treatments[treatment].is_amount
        if not self.is_estimable(treatment):
            return np.zeros_like(overlaps)
        is_event = not (is_amount or (support and support.stays_on))
        is_whole = bool(support and support.is_joint and places == len(support.places))
        if support is None or (is_event and periods == 1 and not is_whole):
            return overlaps & effects.is_comparable
        is_separable = effects.is_comparable if is_event else not support.is_joint
        is_like = periods <= support.max_periods and places <= support.max_places
        # A long plan meets all kinds of day, so one day's propensity matters only if most are bad.
        overlaps |= not is_event or effects.summaries[0].ate is not None
        if is_amount:  # Its usual value is read from history, and the first periods have none.
            overlaps &= self.origins[:, None] >= WARM_UP
        return np.asarray(overlaps & support.places & ((is_whole or is_separable) and is_like))

    @cached_property
    def _is_in_range(self) -> Bools:
        """[origin, place]: whether the covariates known ahead are like those of training."""
        is_far = out_of_range(self.live.task, self.live.log)
        return ~np.array([is_far[at : at + self.leads + 1].any(axis=0) for at in self.origins])

    def _response(self, treatment: int) -> Response:
        response = self.live.model.effects[treatment].response
        assert response is not None
        return response

    @cached_property
    def _estimable(self) -> list[int]:
        return [one for one in self.treatments if self.is_estimable(one)]

    @property
    def _hurdle(self) -> Hurdle:
        return self._response(self._estimable[0]).layer.hurdle

    @cached_property
    def _forecast(self) -> Floats:
        """[chance, chance of any or count, origin, lead, place], with nothing forced."""
        live, task, parts = self.live, self.live.task, []
        assert isinstance(live.predictions, Predictions)
        if self.first < task.options.horizon:
            served = live.predicted(self.origins - 1)
            parts.append(served[:, : len(task.places), self.first : self.leads + 1])
        if self.leads >= task.options.horizon:
            parts.append(live.predictions.beyond(self.origins, self.leads + 1, live.progress))
        counts = Distribution.of(np.concatenate(parts, axis=2).swapaxes(1, 2), task.threshold)
        positive = 1 - counts.cdf(np.array(0)) if task.threshold > 1 else counts.probability
        return np.stack([counts.probability, positive, counts.mean()])

    @cached_property
    def _positions(self) -> Floats:
        return self._hurdle.positions(*self._forecast)

    @cached_property
    def _attenuation(self) -> dict[int, Floats]:
        """[origin, lead, place], from each treatment's first lead."""
        starts = (self.live.task.treatments[one].first_lead - self.first for one in self._estimable)
        return {
            one: self._response(one).attenuation(self._positions[:, :, start:]).astype(np.float32)
            for one, start in zip(self._estimable, starts, strict=True)
        }

    @cached_property
    def _levels(self) -> Floats:
        """[part, draw, origin, lead, place]. The real rate is not quite the forecast one."""
        task, response = self.live.task, self._response(self._estimable[0])
        normals = standard_draws(1 + len(task.places), task.options.seed, 6)[: self.draws]
        errors = response.level_sds[0] * normals[:, :1] + response.level_sds[1] * normals[:, 1:]
        return (self._positions[:, None] + errors[:, None, None]).astype(np.float32)

    @cached_property
    def _usual(self) -> dict[int, Floats]:
        usual, columns = {}, None
        for treatment in self.treatments:
            first, response = (
                self.propensity(treatment)[:, None],
                self.live.model.effects[treatment].response,
            )
            usual[treatment] = np.repeat(first, self.periods, axis=1)
            if response and (response.curve or self.periods > 1):
                if columns is None:
                    columns = history_columns(
                        self.history, self.origins, self.expected, response.habit.seasons
                    )
                if response.curve:
                    doses = response.habit.doses(columns, self.periods) + response.curve.equivalent
                    usual[treatment] = np.clip(doses, *response.curve.limits)
                else:
                    usual[treatment][:, 1:] = response.habit.chances(columns, self.periods)[:, 1:]
        return usual

    @cached_property
    def _variation(self) -> dict[int, tuple[Floats, Floats]]:
        task, risks = self.live.task, risk_of(*self._forecast[::2])
        modifiers = modifiers_of(task, self.live.features, self.origins)
        return {
            one: self._response(one).variation(
                task,
                risks[:, task.treatments[one].first_lead - self.first :],
                modifiers,
                self.draws,
            )
            for one in self._estimable
        }

    @cached_property
    def _offsets(self) -> dict[int, Floats]:
        """[part, origin, period, place]: what makes a forced period's two arms mix, by the usual
        chance, to the forecast. Shifts that merely average 0 would not, as the mean is convex."""
        found, hurdle = {}, self._hurdle
        for one in self._estimable:
            response, start = (
                self._response(one),
                self.live.task.treatments[one].first_lead - self.first,
            )
            target = self._positions[:, :, start : start + self.periods]
            chance = self.usual(one)[:, : target.shape[2]]
            effect = response.course.kernel[0, 0] + self._variation[one][0][0, :, : self.periods]
            effect *= self._attenuation[one][:, : self.periods]
            effect = response.layer.loadings[0, :, None, None, None] * effect
            offsets = np.zeros_like(target)
            for _ in range(MIXING_STEPS * (response.curve is None)):
                off, on = (
                    np.array(hurdle.outcomes(target + offsets + (arm - chance) * effect))
                    for arm in (0, 1)
                )
                offsets += target - hurdle.positions(*(off + chance * (on - off)))
            found[one] = offsets.astype(np.float32)
        return found

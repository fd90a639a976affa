"""The one evaluation of a plan, behind `what_if`, `scenario` and `rank`.

An arm forces each treatment off, on or neither, by period and place. Its outcome at a lead comes
from the last layer, which is doubly robust, while only one period of the plan has had time to act
and the lead is within the horizon. Later leads, and treatments that stay on, are simulated.

Outcomes are [draw, chance or count, arm, lead, place]. Draw 0 is the estimate, and every question
uses the same posterior draws.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.errors import TooLarge, Unanswerable, invalid_option
from causecast_models.forecasting.effects.averages import supported
from causecast_models.forecasting.effects.draws import DRAWS
from causecast_models.forecasting.effects.dynamics.alone import each_alone
from causecast_models.forecasting.effects.dynamics.signals import Signals
from causecast_models.forecasting.effects.dynamics.simulate import Simulator
from causecast_models.forecasting.effects.response import Response, outcomes
from causecast_models.forecasting.inputs.observations import seasons_of
from causecast_models.forecasting.nn.nuisances import Expected
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.support import out_of_range

# Limits that bound an answer's time and memory.
MAX_LEADS = 1_000
MAX_SIMULATED = 50_000
"""Leads times places."""


@dataclass(frozen=True)
class Engine:
    live: LiveForecaster
    treatments: Sequence[int]
    """Those that the plan forces."""
    origins: Ints
    """The periods in which it may begin. `evaluate` takes the first."""
    expected: Expected
    """Stage 1's outputs for them."""
    periods: int
    leads: int
    paths: int = 0
    """If not 0, give only the estimate, from so many simulated paths."""

    def __post_init__(self) -> None:
        for option, value in (("periods", self.periods), ("leads", self.leads)):
            if not 1 <= value <= MAX_LEADS:
                raise invalid_option(option, f"is from 1 to {MAX_LEADS:,}, not {value}")
        if self.periods == 1 and self.leads <= self.live.task.horizon:
            return
        if self.live.model.dynamics is None:
            raise Unanswerable(
                "RETRAIN_NEEDED",
                "This model was stored without what a plan of several periods, or a lead past its "
                "horizon, needs. Retrain it.",
                field="periods" if self.periods > 1 else "leads",
            )
        if (size := self.leads * len(self.live.task.places)) > MAX_SIMULATED:
            message = f"That is {size:,} rows to simulate; the limit is {MAX_SIMULATED:,}."
            raise TooLarge("ANSWER_TOO_LARGE", f"{message} Ask for fewer leads.", field="leads")

    def is_estimable(self, treatment: int) -> bool:
        """False if it was too rare, or too predictable, for any number."""
        effects = self.live.model.effects[treatment]
        return bool(effects.leads) or effects.summaries[0].att is not None

    def propensity(self, treatment: int) -> Floats:
        """[origin, place]"""
        effects = self.live.model.effects[treatment]
        return effects.propensity(self.expected.propensity[..., treatment])

    def supported(self, treatment: int, periods: int, places: int = 1) -> Bools:
        """[origin, place]: whether the log holds cases like treating there, for so many periods
        and in a plan of so many places."""
        return self._has_cases(treatment, periods, places) & self._is_in_range

    def _has_cases(self, treatment: int, periods: int, places: int) -> Bools:
        model, overlaps = self.live.model, supported(self.propensity(treatment))
        effects = model.effects[treatment]
        if not self.is_estimable(treatment):
            return np.zeros_like(overlaps)
        if model.dynamics is None or (effects.leads and periods == 1):
            return overlaps & effects.is_comparable
        support = model.dynamics.support[treatment]
        is_whole = support.is_joint and places == len(support.places)
        is_separable = effects.is_comparable if effects.leads else not support.is_joint
        is_like = periods <= support.max_periods and places <= support.max_places
        # A long plan meets all kinds of day, so one day's propensity matters only if most are bad.
        overlaps |= not effects.leads or effects.summaries[0].ate is not None
        return np.asarray(overlaps & support.places & ((is_whole or is_separable) and is_like))

    def evaluate(self, arms: Ints) -> Floats:
        """From arms, [arm, period, treatment, place]."""
        direct = [self._direct(arms[:, 0], lead) for lead in range(1, self._direct_leads + 1)]
        parts = [np.stack(direct, axis=-2)] if direct else []
        if self._direct_leads < self.leads:
            parts.append(self._simulate(self._simulators[0], arms)[..., self._direct_leads :, :])
        return self._measured(np.concatenate(parts, axis=-2))

    def each_alone(self, places: Ints) -> tuple[Floats, Floats]:
        """Withhold and apply the one treatment at each place by itself, from every origin.

        Returns the place's own outcomes, [draw, 2, arm, origin, lead, place], and the summed change
        at all others, which has no axis of arms.
        """
        (treatment,), task, parts = self.treatments, self.live.task, []
        for lead in range(1, self._direct_leads + 1):
            parts.append([one[..., None, places] for one in self._responses(lead)[0].alone()])
        if self._direct_leads < self.leads:
            by_origin = [
                each_alone(task, partial(self._simulate, one), treatment, places, self.periods)
                for one in self._simulators
            ]
            joined = (np.stack(one, axis=-3) for one in zip(*by_origin, strict=True))
            parts.append([one[..., self._direct_leads :, :] for one in joined])
        own, elsewhere = (np.concatenate(one, axis=-2) for one in zip(*parts, strict=True))
        return self._measured(own), self._measured(elsewhere)

    def _measured(self, outcomes: Floats) -> Floats:
        """An amount is modelled as a count of small units."""
        outcomes[:, 1] *= self.live.task.unit
        return outcomes

    @cached_property
    def _is_in_range(self) -> Bools:
        """[origin, place]: whether the covariates known ahead are like those of training."""
        is_far = out_of_range(self.live.task, self.live.log)
        return ~np.array([is_far[at : at + self.leads + 1].any(axis=0) for at in self.origins])

    @cached_property
    def _direct_leads(self) -> int:
        if not all(self.live.model.effects[treatment].leads for treatment in self.treatments):
            return 0
        return min(self.leads, self.live.task.horizon) if self.periods == 1 else 1

    def _responses(self, lead: int) -> list[Response]:
        self.live.progress("Evaluating", 0)
        live, draws = self.live, 1 if self.paths else 1 + DRAWS
        given = live.task, live.features, self.origins, self.expected, lead, draws
        return [live.model.effects[treatment].predict(*given) for treatment in self.treatments]

    def _direct(self, arms: Ints, lead: int) -> Floats:
        """[draw, 2, arm, place]. Treatments add on the link scales."""
        responses, by_arm = self._responses(lead), []
        for arm in arms:
            shifts = [one.shifts(arm[t]) for t, one in zip(self.treatments, responses, strict=True)]
            links, hidden = (np.sum(parts, axis=0) for parts in zip(*shifts, strict=True))
            by_arm.append(outcomes(responses[0].baseline + links, hidden)[:, :, 0])
        return np.stack(by_arm, axis=2)

    @cached_property
    def _simulators(self) -> list[Simulator]:
        live, dynamics = self.live, self.live.model.dynamics
        assert dynamics is not None
        seasons = seasons_of(live.task, live.log, live.last + 2 + self.leads)
        history = Signals.of(live.task, live.features, seasons)
        return [dynamics.predict(history, at, live.progress) for at in self.origins.tolist()]

    def _simulate(self, simulator: Simulator, arms: Ints) -> Floats:
        if self.paths:
            return simulator.estimate(arms[None], self.leads, self.paths)
        return simulator.draws(arms[None], self.leads)

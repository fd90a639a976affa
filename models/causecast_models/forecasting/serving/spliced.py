"""The engine of a model stored in format 1 or 2, which answers as it did then.

A lead comes from the last layer while only one period of the plan has had time to act and the lead
is within the horizon. Later leads, and treatments that stay on, are simulated.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import expit

from causecast_models.arrays import Floats, Ints
from causecast_models.errors import Unanswerable
from causecast_models.forecasting.effects.draws import DRAWS
from causecast_models.forecasting.effects.terms import modifiers_of
from causecast_models.forecasting.serving.engine import Arms, Engine
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.stored.dynamics import FREE, Simulator, Spliced, Start
from causecast_models.forecasting.stored.predictions import RulePredictions

SEARCH_PATHS = 8  # A judgement that trades speed against the order of near ties.


def engine_for(
    live: LiveForecaster, treatments: Sequence[int], origins: Ints, periods: int, leads: int
) -> Engine:
    kind = SplicedEngine if live.model.spliced else Engine
    return kind(live, treatments, origins, periods, leads)


class SplicedEngine(Engine):
    def __post_init__(self) -> None:
        super().__post_init__()
        if self.is_long and self._model.equations is None:
            raise Unanswerable(
                "RETRAIN_NEEDED",
                "This model was stored without what a plan of several periods, or a lead past its "
                "horizon, needs. Retrain it.",
                field="periods" if self.periods > 1 else "leads",
            )

    def is_estimable(self, treatment: int) -> bool:
        summary = self.live.model.effects[treatment].summaries[0]
        return bool(self._model.leads[treatment]) or summary.att is not None

    def evaluate(self, arms: Arms) -> Floats:
        direct = min(self.leads, self.live.task.horizon) if self.periods == 1 else 1
        direct *= all(self._model.leads[treatment] for treatment in arms)
        parts = [self._direct(arms, lead)[..., None, :] for lead in range(1, direct + 1)]
        if direct < self.leads:
            simulated = [self._simulate(arms, row) for row in range(len(self.origins))]
            parts.append(np.stack(simulated, axis=3)[..., direct:, :])
        return np.concatenate(parts, axis=-2)

    @property
    def _model(self) -> Spliced:
        assert self.live.model.spliced is not None
        return self.live.model.spliced

    @cached_property
    def _links(self) -> Floats:
        assert isinstance(self.live.predictions, RulePredictions)
        return self.live.predictions.expected(self.origins, self.live.progress).astype(np.float64)

    def _direct(self, arms: Arms, lead: int) -> Floats:
        """Treatments add on the link scales."""
        live, responses = self.live, []
        live.progress("Evaluating", 0)
        modifiers = modifiers_of(live.task, live.features, self.origins)
        for one, doses in arms.items():
            given = live.task, self._links[:, :, lead], modifiers, self.propensity(one)
            effect = self._model.leads[one][lead - 1]
            summary = live.model.effects[one].summaries[lead - 1]
            responses.append(effect.respond(*given, summary, doses[:, :, 0], self.draws))
        usual, shifts, hidden = zip(*responses, strict=True)
        links = usual[0] + sum(shifts)
        return np.stack([expit(links[:, 0]) + sum(hidden), np.exp(links[:, 1])], axis=1)

    def _simulate(self, arms: Arms, row: int) -> Floats:
        equations, task = self._model.equations, self.live.task
        assert equations is not None
        size = len(next(iter(arms.values())))
        forced = np.full((1, size, self.periods, len(task.treatments), len(task.places)), FREE)
        for treatment, doses in arms.items():
            forced[0, :, :, treatment] = np.nan_to_num(doses[:, row], nan=FREE)
        start = Start.following(equations, self.history, int(self.origins[row]))
        simulator = Simulator(equations, self.history, start, self.live.progress)
        if self.draws == 1:
            return simulator.estimate(forced, self.leads, SEARCH_PATHS if self.is_rough else DRAWS)
        return simulator.draws(forced, self.leads)

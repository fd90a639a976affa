"""The dynamics, as a forecaster stores them."""

from dataclasses import dataclass

from causecast_models.forecasting.effects.dynamics.averages import (
    natural_course_error,
    state_summaries,
)
from causecast_models.forecasting.effects.dynamics.equations import Equations
from causecast_models.forecasting.effects.dynamics.fit import fit_equations
from causecast_models.forecasting.effects.dynamics.signals import Signals
from causecast_models.forecasting.effects.dynamics.simulate import Simulator, Start
from causecast_models.forecasting.effects.dynamics.support import Support
from causecast_models.forecasting.effects.summary import EffectSummary
from causecast_models.progress import Progress


@dataclass(frozen=True)
class Dynamics:
    equations: Equations
    support: tuple[Support, ...]
    """For each treatment."""
    natural_course_error: float
    """How far simulations of the training periods typically miss their total, as a log ratio."""

    @classmethod
    def fit(cls, history: Signals, progress: Progress) -> "Dynamics":
        equations = fit_equations(history, progress)
        support = tuple(Support.of(history, index) for index in range(len(history.applied)))
        return cls(equations, support, natural_course_error(equations, history, progress))

    def predict(self, history: Signals, origin: int, progress: Progress) -> Simulator:
        """What follows from this period on, under any plan."""
        start = Start.following(self.equations, history, origin)
        return Simulator(self.equations, history, start, progress)

    def summaries(
        self, history: Signals, treatment: int, progress: Progress
    ) -> tuple[EffectSummary, ...]:
        """The average effects of a treatment that stays on."""
        support = self.support[treatment]
        return state_summaries(self.equations, support, history, treatment, progress)

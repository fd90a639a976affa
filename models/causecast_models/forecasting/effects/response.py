"""One model of what a treatment does: at any places, for any periods, and at every lead."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.forecasting.effects.course import Course
from causecast_models.forecasting.effects.habit import Habit
from causecast_models.forecasting.effects.last_layer import LastLayer
from causecast_models.forecasting.effects.signals import nearby
from causecast_models.forecasting.effects.terms import TermScale
from causecast_models.forecasting.inputs.task import Task


@dataclass(frozen=True)
class Curve:
    """How an amount's response bends, and the doses that the log has cases of."""

    knots: Floats
    slopes: Floats
    """Of each bend on the dose. They are taken out, so that the mean effect is the mean slope."""
    equivalent: float
    """How far from its mean a fixed dose must lie to have the outcome that a free one has."""
    reach: tuple[float, float]
    """The lowest and highest departures that are supported."""
    limits: tuple[float, float]
    """The same for the doses themselves."""

    def bends(self, doses: Floats) -> Floats:
        """[term, ...]: a parabola, and then the distance from each knot."""
        middle, width = self.knots.mean(), np.ptp(self.knots) or np.ptp(self.limits)
        terms = np.stack([(doses - middle) ** 2 / width, *(abs(doses - at) for at in self.knots)])
        return np.asarray(terms - np.multiply.outer(self.slopes, doses))


@dataclass(frozen=True)
class Response:
    layer: LastLayer
    course: Course
    habit: Habit
    curve: Curve | None
    scale: TermScale
    usual_modifiers: Floats
    """[term, 1, 1, place]"""
    level_sds: tuple[float, float]
    """How far the real log rate may be from its forecast: at all places at once, and at each."""
    same_period_variance: float
    """What the treatment period's other events add to that of the outcome's logit."""
    memory: float = 0.85
    """The share of a modifier's departure from its place's mean that lasts into each further
    period: a judgement, near that of the weekly averages which modifiers are."""

    @property
    def first_effect(self) -> float:
        """On the log of a busy count, at the dose's own place."""
        return float(self.course.kernel[0, 0] * self.layer.loadings[0, 1])

    def variation(
        self, task: Task, risks: Floats, modifiers: Floats, draws: int
    ) -> tuple[Floats, Floats]:
        """[draw, origin, period, place]: how far the effect and the spillover of each period's dose
        are from their means. From the outcome's risk when each first acts, [origin, period,
        place], and the modifiers at each origin."""
        left = self.memory ** np.arange(risks.shape[1], dtype=np.float32)[:, None]
        modifiers = self.usual_modifiers + left * (modifiers[:, :, None] - self.usual_modifiers)
        terms = self.scale.terms(risks, modifiers, task)
        return self.layer.predict(terms, draws)

    def attenuation(self, positions: Floats) -> Floats:
        """For a forecast's positions. It is less sure than the rows that the effect was fitted to,
        and an average over what it does not know responds less than any one case."""
        hurdle, chance = self.layer.hurdle, self.layer.hurdle.outcomes(positions)[0]
        flattened = 1 / (1 + self.same_period_variance * chance * (1 - chance))
        return np.asarray(
            np.minimum(self.layer.elasticity / hurdle.elasticity(positions), flattened)
        )

    def shifts(
        self, task: Task, departures: Floats, usual: Floats, variation: tuple[Floats, Floats]
    ) -> Floats:
        """[draw, arm, origin, lead, place], from the first lead. `departures` are [arm, origin,
        period, place] from the `usual` doses, with NaN where nothing is forced."""
        own, beside = (one[:, None] for one in variation)
        next_door = partial(nearby, task.graph)
        doses = self.habit.departures(departures, next_door, own.shape[-2])[None]
        own = own * doses
        if self.curve:
            usual = usual[:, np.minimum(np.arange(doses.shape[-2]), usual.shape[1] - 1)]
            bent = self.curve.bends(usual + doses[0]) - self.curve.bends(usual)[:, None]
            own += np.tensordot(self.layer.bends[: len(own)], bent.astype(np.float32), 1)
        return self.course.first(len(own)).shifts(doses, next_door, own, beside)

"""How an effect runs on: it lingers or is paid back, spills over, and feeds on itself.

    shift[t] = sum_k kernel[k] * dose[t - k] + spillover + share * feedback(shift before t)

A dose is a treatment's departure from what is usual. The feedback is the outcome's autoregression,
here and next door. Past counts predict both because events cause events and because they reveal a
hidden level, and only the first carries an effect forward (Heckman 1981), hence the share.

None of this is fitted to the outcome itself. It is fitted to local projections: the
regressions of the outcome at each lead on the treatment's residual. Each of those is as robust as
the first, so a wrong shape here can blur an effect but cannot make one out of nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.forecasting.effects.draws import PAIRS, posterior_draws, standard_draws
from causecast_models.forecasting.effects.projections import Projections
from causecast_models.forecasting.inputs.averages import decay
from causecast_models.stats.mixed import Group, Linearised, MixedModel

Nearby = Callable[[Floats], Floats]
"""The neighbours' mean, over the last axis."""

# Priors: judgements, checked by `benchmarks.plans --design`.
FEEDBACK_SHARE, FEEDBACK_SD = 0.75, 0.2
"""The share's mean, where counts are all noise, and its standard deviation."""
NEXT_DOOR_SD = 0.05
MAX_FEEDBACK = 0.9
"""The share of a steady shift that comes back, below 1 so that no effect explodes."""
LINGERING = ((0.01, 0.25), (1, 0.15), (3, 0.06), (10, 0.03))
"""Half-lives at which an effect may linger, each with the standard deviation of what that adds up
to, as a share of the first period's effect."""
SPILLOVER_SHARE = 0.12
"""The same for the spillover. Empirical Bayes widens any of these that the data contradict."""
WEAR_HALF_LIFE = 5
CURVATURE_SD = 0.5
SPIKE_SD = 0.16
"""Of any one lead's own term, in standard errors. Empirical Bayes frees it from about z = 3.3."""
STEP = 1e-4  # Of a numerical derivative, in prior standard deviations.


class Guess(NamedTuple):
    """What the course is expected to be, before the local projections are seen."""

    fading: Floats
    """[1 + draw]: what a dose adds to the effects of later ones, in all."""
    feedback: Floats
    half_lives: tuple[float, ...]
    noise_share: float
    """Of a count's error. The rest reveals a hidden level, so it is a poor sign of feedback."""


@dataclass(frozen=True)
class Course:
    """Axes are [1 + draw, ...]."""

    kernel: Floats
    """[..., lead], from the first."""
    shape: Floats
    """The kernel as a multiple of its first value: the course of a spillover, and of whatever makes
    one place's effect differ from another's."""
    spillover: Floats
    feedback: Floats
    """[..., here or next door, lag]: on the last shift, and then on its moving averages."""
    half_lives: tuple[float, ...]
    curvature: Floats
    """Of what earlier periods carry over. The estimate is 0, as a log's small changes cannot show
    it, but a plan that builds up a large shift is the less sure for it."""

    @classmethod
    def fit(cls, seen: Projections, guess: Guess, *seed: int) -> "Course":
        """By minimum distance. The coefficients are the first effect, the spillover, the share, any
        further feedback from next door, and the rest of the kernel."""
        leads, errors = len(seen.outcome), np.sqrt(np.diag(seen.covariance))
        rates = decay([*(life for life, _ in LINGERING), WEAR_HALF_LIFE])[:, None]
        lingering = np.pad((1 - rates) * rates ** np.arange(leads - 1), ((0, 0), (1, 0)))
        basis, error = np.r_[np.eye(leads)[1:], lingering], errors[0]
        most = MAX_FEEDBACK / max(guess.feedback.sum(), MAX_FEEDBACK / 2)

        def course(values: Floats) -> Course:
            kernel = values[:, 4:] @ basis + guess.fading[0] * basis[-1]
            kernel[:, 0] = values[:, 0]
            shape = kernel * kernel[:, :1] / (kernel[:, :1] ** 2 + (2 * error) ** 2)
            shape[:, 0] = 1
            share = np.clip(FEEDBACK_SHARE * guess.noise_share + values[:, 2], -0.25, most)
            feedback = share[:, None, None] * guess.feedback.T
            room = MAX_FEEDBACK - share * guess.feedback.sum()
            feedback[:, 1] += np.minimum(values[:, 3], room)[:, None] / len(guess.feedback)
            return cls(
                kernel, shape, values[:, 1], feedback, guess.half_lives, np.zeros(len(values))
            )

        groups = [
            Group([0], 1e3 * error, is_learned=False),
            Group([1], SPIKE_SD * errors[1], share=SPILLOVER_SHARE, of=[0]),
            Group([2], FEEDBACK_SD),
            Group([3], NEXT_DOOR_SD),
            *(Group([3 + at], SPIKE_SD * errors[2 * at]) for at in range(1, leads)),
            *(
                Group([3 + leads + at], SPIKE_SD * error, share=share, of=[0])
                for at, (_, share) in enumerate(LINGERING)
            ),
            Group([-1], float(guess.fading.std()) + 1e-6 * error, is_learned=False),
        ]
        start = np.pad(seen.outcome[0], (0, 2 + len(basis)))
        steps = STEP * np.r_[error, error, 1, 1, np.full(len(basis), error)]
        whiten = np.linalg.inv(np.linalg.cholesky(seen.covariance))

        def linearise(shared: Floats, _: Floats) -> Linearised:
            tried = course(shared + np.r_[[0 * steps], np.diag(steps)])
            fitted = tried.shifts(seen.dose[None], seen.nearby).reshape(len(steps) + 1, -1)
            design = ((fitted[1:] - fitted[0]) / steps[:, None] @ whiten.T)[..., None]
            score = (whiten @ (seen.outcome.ravel() - fitted[0]))[:, None]
            return Linearised(design, 0 * design[:1], score, np.ones_like(score))

        model = MixedModel(groups, [], variance_updates=10, tolerance=1e-3)
        found = model.fit(linearise, (start, np.zeros((1, 1))))
        values, normals = posterior_draws(found, *seed)[0], standard_draws(PAIRS, *seed)
        # A spillover that was shrunk may have been shrunk wrongly, which the posterior leaves out.
        values[:, 1] += (seen.outcome[0, 1] - values[0, 1]) * normals[:, -1]
        drawn = replace(course(values), curvature=CURVATURE_SD * normals[:, -2])
        arrays = {n: one.astype(np.float32) for n, one in vars(drawn).items() if n != "half_lives"}
        return replace(drawn, **arrays)

    def first(self, draws: int) -> "Course":
        drawn = ("kernel", "shape", "spillover", "feedback", "curvature")
        return replace(self, **{name: getattr(self, name)[:draws] for name in drawn})

    def shifts(
        self, doses: Floats, nearby: Nearby, own: Floats | float = 0, beside: Floats | float = 0
    ) -> Floats:
        """[draw, ..., lead, place], from doses with one draw and as many periods. `own` is what
        each dose does beyond the mean effect, and `beside` adds to the mean spillover."""
        leads = doses.shape[-2]

        def by_draw(values: Floats) -> Floats:
            return values.reshape(-1, *[1] * (doses.ndim - 1))

        varying = own + (by_draw(self.spillover) + beside) * nearby(doses)
        at_once = by_draw(self.kernel[:, 0]) * doses + varying
        shifts = at_once.copy()
        for lag in range(1, min(leads, self.kernel.shape[1])):
            shifts[..., lag:, :] += by_draw(self.kernel[:, lag]) * doses[..., :-lag, :]
            shifts[..., lag:, :] += by_draw(self.shape[:, lag]) * varying[..., :-lag, :]
        lags = np.zeros((self.feedback.shape[-1], *shifts[..., 0, :].shape), shifts.dtype)
        rates = (1 - decay(self.half_lives)).reshape(-1, *[1] * (lags.ndim - 1)).astype(lags.dtype)
        for lead in range(1, leads):
            lags[1:] += rates * (lags[0] - lags[1:])
            lags[0] = shifts[..., lead - 1, :]
            here, next_door = np.einsum("dsl,ld...->sd...", self.feedback, lags)
            shifts[..., lead, :] += here + nearby(next_door)
        carried = shifts - at_once
        return np.asarray(shifts + by_draw(self.curvature) * carried * np.tanh(carried))

"""A regression with random effects for each place, fitted by penalised quasi-likelihood.

Steps are Gauss-Newton, so the model need not be linear in its coefficients. The places' blocks are
eliminated, so the cost is linear in places. Prior variances are learned by empirical Bayes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.forecasting.effects.draws import standard_draws
from causecast_models.forecasting.effects.last_layer import update_variance
from causecast_models.progress import Progress

# Solver limits: judgements.
MAX_STEPS, LONGEST_STEP, VARIANCE_UPDATES = 30, 3.0, 3
TOLERANCE = 0.004
"""Of a step's squared length in posterior standard deviations, for each shared coefficient."""
EXCLUDED = 1e-12
"""The prior variance of a coefficient that is in no group."""


@dataclass(frozen=True)
class Group:
    """Coefficients that share a normal prior with mean zero."""

    columns: Ints
    sd: float
    is_learned: bool = True
    """Whether `sd` is only one pseudo-observation of the standard deviation."""
    share: float = 0.0
    of: Ints | None = None
    """The pseudo-observation grows by this `share` of those coefficients' sum."""

    def variance(self, coefficients: Floats) -> float:
        size = 0 if self.of is None else coefficients[self.of].sum()
        return float(self.sd**2 + (self.share * size) ** 2)


class Linearised(NamedTuple):
    """The model at given coefficients. Axes are [..., period, place]."""

    design: Floats
    """[coefficient, ...]: the linear predictor's derivatives."""
    loadings: Floats
    """[random effect, ...]: the same for a place's own coefficients."""
    score: Floats
    information: Floats


@dataclass(frozen=True)
class Posterior:
    """Laplace's approximation."""

    shared: Floats
    covariance: Floats
    by_place: Floats
    """[place, random effect]"""
    coupling: Floats
    """[place, random effect, coefficient]: how far `by_place` falls as a shared one rises."""
    place_covariance: Floats
    """[place, random effect, random effect], given the shared coefficients."""

    def given(self, column: int) -> "Posterior":
        """With one coefficient all but fixed at its estimate."""
        cross = self.covariance[column]
        explained = 0.999 * np.outer(cross, cross) / cross[column]
        return replace(self, covariance=self.covariance - explained)

    def draws(self, *seed: int) -> tuple[Floats, Floats]:
        """[1 + draw, coefficient] and [1 + draw, random effect, place]."""
        normals = standard_draws(len(self.shared) + self.by_place.size, *seed)
        shared, own = np.split(normals, [len(self.shared)], axis=1)
        shared = shared @ np.linalg.cholesky(self.covariance).T
        own = own.T.reshape(*self.by_place.shape, -1)
        own = np.linalg.cholesky(self.place_covariance) @ own - self.coupling @ shared.T
        return self.shared + shared, (self.by_place[..., None] + own).T


def fit_mixed(
    linearise: Callable[[Floats, Floats], Linearised],
    start: tuple[Floats, Floats],
    groups: Sequence[Group],
    place_sds: Floats,
    progress: Progress,
) -> Posterior:
    """`linearise` and `start` take the shared coefficients and the places', as in `Posterior`.

    A place's first coefficient is its intercept, whose prior has the first of `place_sds`. The
    others are pseudo-observations of each random effect's standard deviation.
    """
    shared, by_place = start
    prior, place_prior = np.full(len(shared), EXCLUDED), place_sds**2
    for group in groups:
        prior[group.columns] = group.variance(shared)
    length, damping = np.inf, 1.0
    for _ in range(MAX_STEPS):
        progress("Learning the dynamics", 0)
        model = linearise(shared, by_place)
        system = _NormalEquations.of(model, shared, by_place)
        for _ in range(VARIANCE_UPDATES):
            posterior = system.solve(prior, place_prior)
            _learn_priors(posterior, groups, place_sds, prior, place_prior)
        steps = posterior.shared - shared, posterior.by_place - by_place
        change = np.tensordot(steps[0].astype(np.float32), model.design, 1)
        change = change + np.sum(model.loadings * steps[1].T[:, None], axis=0)
        largest = float(np.abs(change[model.information > 0]).max(initial=0))
        # A whole step can overshoot, and steps that grow are going round in a cycle.
        previous, length = length, float(np.sum(model.information * change**2))
        damping = damping / 2 if length > previous else min(damping * 1.25, 1)
        share = damping * LONGEST_STEP / max(largest, LONGEST_STEP)
        shared, by_place = shared + share * steps[0], by_place + share * steps[1]
        if largest <= LONGEST_STEP and length < TOLERANCE * len(shared):
            break
    return replace(posterior, shared=shared, by_place=by_place)


def _learn_priors(
    posterior: Posterior,
    groups: Sequence[Group],
    place_sds: Floats,
    prior: Floats,
    place_prior: Floats,
) -> None:
    """Updates both priors' variances in place."""
    means, variances = posterior.shared, np.diag(posterior.covariance)
    for group in groups:
        at, expected = group.columns, group.variance(means)
        learned = update_variance(means[at], variances[at], prior[at], expected)
        prior[at] = learned if group.is_learned else expected
    coupling = posterior.coupling
    variances = np.diagonal(posterior.place_covariance, axis1=1, axis2=2)
    variances = variances + np.sum(coupling @ posterior.covariance * coupling, axis=-1)
    for effect, sd in enumerate(place_sds[1:], 1):
        own = posterior.by_place[:, effect], variances[:, effect]
        place_prior[effect] = update_variance(*own, place_prior[effect], sd**2)


@dataclass(frozen=True)
class _NormalEquations:
    hessian: Floats
    cross: Floats
    """[place, random effect, coefficient]"""
    blocks: Floats
    right: Floats
    place_right: Floats

    @classmethod
    def of(cls, model: Linearised, shared: Floats, by_place: Floats) -> "_NormalEquations":
        root = np.sqrt(model.information).astype(np.float32)
        design, loadings = model.design * root, (model.loadings * root).astype(np.float32)
        rows = design.reshape(len(design), -1)
        hessian = (rows @ rows.T).astype(np.float64)
        # Single precision can leave collinear columns with a negative eigenvalue.
        hessian += np.diag(1e-5 * np.diag(hessian))
        cross = np.einsum("qtp,ktp->pqk", loadings, design, optimize=len(loadings) > 1)
        blocks = np.einsum("qtp,rtp->pqr", loadings, loadings, dtype=np.float64)
        score = model.design.reshape(len(design), -1) @ model.score.ravel().astype(np.float32)
        place_score = np.einsum("qtp,tp->pq", model.loadings, model.score)
        return cls(
            hessian,
            cross,
            blocks,
            score + hessian @ shared + np.einsum("pqk,pq->k", cross, by_place),
            place_score + cross @ shared + np.einsum("pqr,pr->pq", blocks, by_place),
        )

    def solve(self, prior: Floats, place_prior: Floats) -> Posterior:
        place_covariance = np.linalg.inv(self.blocks + np.diag(1 / place_prior))
        coupling = place_covariance @ self.cross
        absorbed = np.tensordot(self.cross, coupling, ((0, 1), (0, 1)))
        scale = np.sqrt(np.outer(prior, prior))
        covariance = scale * np.linalg.inv(scale * (self.hessian - absorbed) + np.eye(len(prior)))
        shared = covariance @ (self.right - np.einsum("pqk,pq->k", coupling, self.place_right))
        by_place = np.einsum("pqr,pr->pq", place_covariance, self.place_right) - coupling @ shared
        return Posterior(shared, covariance, by_place, coupling, place_covariance)

"""One solver for generalised linear mixed models on a panel, by penalised quasi-likelihood.

    linear[t, p] = sum_k shared[k] design[k, t, p] + sum_q by_place[p, q] loadings[q, t, p]

Steps are Gauss-Newton, so the model need not be linear in its coefficients. The random effects are
eliminated by a Schur complement, so the cost is linear in places. Prior variances are learned by
empirical Bayes (MacKay 1992). Its tests compare it with statsmodels, which would not scale.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.stats.design import ROWS_PER_BLOCK

# Judgements that bound the work.
MAX_STEPS = 30
MAX_CHANGE = 3.0
"""Of any row's linear predictor in one step, as a whole step can overshoot."""
EXCLUDED = 1e-12
"""The prior variance of a coefficient that is in no group."""


@dataclass(frozen=True)
class Group:
    """Shared coefficients, or random effects, that have one normal prior with mean zero."""

    columns: Ints | Sequence[int]
    sd: float
    is_learned: bool = True
    """Whether `sd` is only one pseudo-observation of the standard deviation."""
    share: float = 0.0
    of: Ints | Sequence[int] = ()
    """`sd` grows, in quadrature, by this `share` of the sum of those shared coefficients."""

    def variance(self, shared: Floats) -> float:
        return float(self.sd**2 + (self.share * shared[list(self.of)].sum()) ** 2)

    def learn(self, means: Floats, variances: Floats, prior: Floats, shared: Floats) -> float:
        """MacKay's update, sum(mean^2) / effective number of parameters, from the posterior of
        [..., column]. The pseudo-observation keeps it from collapsing to zero."""
        if not self.is_learned:
            return self.variance(shared)
        at = np.s_[..., np.asarray(self.columns, int)]
        effective = np.sum(1 - variances[at] / prior[at])
        return float((np.sum(means[at] ** 2) + self.variance(shared)) / (effective + 1))


class Linearised(NamedTuple):
    """The model at given coefficients. Axes are [..., period, place]."""

    design: Floats
    """[coefficient, ...]: the linear predictor's derivatives, in single precision."""
    loadings: Floats
    """[random effect, ...]: the same for a place's own coefficients."""
    score: Floats
    information: Floats

    def combine(self, shared: Floats, by_place: Floats) -> Floats:
        linear = np.tensordot(shared[: len(self.design)].astype(np.float32), self.design, 1)
        return np.asarray(linear + np.sum(self.loadings * by_place.T[:, None], axis=0))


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
    prior: Floats
    """The shared coefficients' prior variances."""

    @property
    def place_variances(self) -> Floats:
        """[place, random effect]: the marginal ones."""
        own = np.diagonal(self.place_covariance, axis1=1, axis2=2)
        return np.asarray(own + np.sum(self.coupling @ self.covariance * self.coupling, axis=-1))

    def given(self, column: int) -> "Posterior":
        """With one coefficient all but fixed at its estimate."""
        cross = self.covariance[column]
        explained = 0.999 * np.outer(cross, cross) / cross[column]
        return replace(self, covariance=self.covariance - explained)

    def draws(self, normals: Floats) -> tuple[Floats, Floats]:
        """[draw, coefficient] and [draw, random effect, place], from standard normals for both."""
        shared, own = np.split(normals, [len(self.shared)], axis=1)
        shared = shared @ np.linalg.cholesky(self.covariance).T
        own = own.T.reshape(*self.by_place.shape, -1)
        own = np.linalg.cholesky(self.place_covariance) @ own - self.coupling @ shared.T
        return self.shared + shared, (self.by_place[..., None] + own).T


@dataclass(frozen=True)
class MixedModel:
    groups: Sequence[Group]
    place_groups: Sequence[Group]
    """Their columns are random effects."""
    predictors: Floats | None = None
    """[place, random effect, term]: place-level predictors, whose coefficients are the last shared
    ones and have no row in the design. `by_place` includes what they predict."""
    variance_updates: int = 3
    """In each step."""
    tolerance: float = 0.004
    max_last_change: float = MAX_CHANGE
    """The fit stops at a step whose squared length, in posterior standard deviations, is below
    `tolerance` for each shared coefficient, and which moves no row by more than this."""

    def fit(
        self,
        linearise: Callable[[Floats, Floats], Linearised],
        start: tuple[Floats, Floats],
        on_step: Callable[[int], object] = lambda _: None,
    ) -> Posterior:
        """`linearise` and `start` take the shared coefficients and `by_place`."""
        shared, by_place = start
        predictors = np.zeros((*by_place.shape, 0)) if self.predictors is None else self.predictors
        padded = np.pad(predictors, ((0, 0), (0, 0), (len(shared) - predictors.shape[-1], 0)))
        prior, place_prior = np.full(len(shared), EXCLUDED), np.full(by_place.shape[1], EXCLUDED)
        for groups, variances in ((self.groups, prior), (self.place_groups, place_prior)):
            for group in groups:
                variances[group.columns] = group.variance(shared)
        length, damping = np.inf, 1.0
        for step in range(MAX_STEPS):
            on_step(step)
            model = linearise(shared, by_place)
            system = _NormalEquations.of(model, shared, by_place).with_predictors(predictors)
            for _ in range(self.variance_updates):
                found = system.solve(prior, place_prior)
                self._learn_priors(found, prior, place_prior)
            steps = found.shared - shared, found.by_place + padded @ found.shared - by_place
            change = model.combine(*steps)
            largest = float(np.abs(change).max(initial=0, where=model.information > 0))
            # Steps that grow are going round in a cycle.
            previous, length = length, float(np.sum(model.information * change**2))
            damping = damping / 2 if length > previous else min(damping * 1.25, 1)
            share = damping * MAX_CHANGE / max(largest, MAX_CHANGE)
            shared, by_place = shared + share * steps[0], by_place + share * steps[1]
            if largest <= self.max_last_change and length < self.tolerance * len(shared):
                break
        return replace(found, shared=shared, by_place=by_place, coupling=found.coupling - padded)

    def _learn_priors(self, found: Posterior, prior: Floats, place_prior: Floats) -> None:
        """In place."""
        for groups, means, variances, learned in (
            (self.groups, found.shared, np.diag(found.covariance), prior),
            (self.place_groups, found.by_place, found.place_variances, place_prior),
        ):
            for group in groups:
                learned[group.columns] = group.learn(means, variances, learned, found.shared)


@dataclass(frozen=True)
class _NormalEquations:
    hessian: Floats
    cross: Floats
    """[place, random effect, coefficient]"""
    blocks: Floats
    """[place, random effect, random effect]"""
    right: Floats
    place_right: Floats

    @classmethod
    def of(cls, model: Linearised, shared: Floats, by_place: Floats) -> "_NormalEquations":
        """A few periods at a time, which keeps the weighted design in the processor's cache."""
        (size, periods, places), effects = model.design.shape, len(model.loadings)
        hessian, cross = np.zeros((size, size)), np.zeros((places, effects, size))
        score = np.zeros(size)
        root, step = np.sqrt(model.information, dtype=np.float32), -(-4 * ROWS_PER_BLOCK // places)
        loadings = (model.loadings * root).astype(np.float32)
        scores = model.score.astype(np.float32)
        for run in (slice(first, first + step) for first in range(0, periods, step)):
            design = model.design[:, run] * root[run]
            rows = design.reshape(size, -1)
            hessian += rows @ rows.T
            cross += np.einsum("qtp,ktp->qkp", loadings[:, run], design).transpose(2, 0, 1)
            score += model.design[:, run].reshape(size, -1) @ scores[run].ravel()
        # Single precision can leave collinear columns with a negative eigenvalue.
        hessian += np.diag(1e-5 * np.diag(hessian))
        blocks = np.einsum("qtp,rtp->pqr", loadings, loadings, dtype=np.float64)
        place_score = np.einsum("qtp,tp->pq", model.loadings, model.score)
        right = score + hessian @ shared[:size] + np.einsum("pqk,pq->k", cross, by_place)
        own = place_score + cross @ shared[:size] + np.einsum("pqr,pr->pq", blocks, by_place)
        return cls(hessian, cross, blocks, right, own)

    def with_predictors(self, predictors: Floats) -> "_NormalEquations":
        """Their columns would be loadings times predictors, so their sums follow from these."""
        cross = np.concatenate([self.cross, self.blocks @ predictors], axis=-1)
        below = np.tensordot(predictors, cross, ((0, 1), (0, 1)))
        hessian = np.r_[np.c_[self.hessian, below[:, : len(self.hessian)].T], below]
        right = np.r_[self.right, np.tensordot(self.place_right, predictors, 2)]
        return replace(self, hessian=hessian, cross=cross, right=right)

    def solve(self, prior: Floats, place_prior: Floats) -> Posterior:
        place_covariance = np.linalg.inv(self.blocks + np.diag(1 / place_prior))
        coupling = place_covariance @ self.cross
        absorbed = np.tensordot(self.cross, coupling, ((0, 1), (0, 1)))
        scale = np.sqrt(np.outer(prior, prior))
        covariance = scale * np.linalg.inv(scale * (self.hessian - absorbed) + np.eye(len(prior)))
        shared = covariance @ (self.right - np.einsum("pqk,pq->k", coupling, self.place_right))
        by_place = np.einsum("pqr,pr->pq", place_covariance, self.place_right) - coupling @ shared
        return Posterior(shared, covariance, by_place, coupling, place_covariance, prior)

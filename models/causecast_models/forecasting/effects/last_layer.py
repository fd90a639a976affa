"""The Bayesian last layer that turns stage 1's outputs into effects with uncertainty.

Early stopping shrinks a network's effects, and an ensemble's spread understates their error.
So the networks' out-of-fold outputs serve as the baseline of a regression,

    link E[y] = baseline + (treated - expected) * effect + (exposure - expected) * spillover,

in which the treatment enters only as its surprise. Errors in the baseline then barely move the
effect (Robinson 1988; Gao and Hastie 2021 for the logit link). The effect is a constant, plus
terms in the place's history, plus a value for the place, plus one shared with its neighbours.
The data set each group's prior variance.
"""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.forecasting.data.graph import PlaceGraph
from causecast_models.forecasting.regression import MAX_STEPS, Family, damping

FIXED_SD = 1.5
HINT_SD = 0.7
LEAST_VARIATION = 0.05
RELATIVE_VARIATION = 0.3
VARIANCE_UPDATES = 6
TOLERANCE = 0.01
SMOOTH_TERMS = 64
LEADING_TERMS = 2
RISK_TERMS = 2


@dataclass(frozen=True)
class Terms:
    """What an effect may depend on, from history alone. Axes are [period, place, term]."""

    effect: Floats
    """A constant, a hint from other evidence, `RISK_TERMS` in the risk, then the history."""
    spillover: Floats
    """A constant, then the receiving place's risk and number of neighbours."""
    gain: Floats
    """[period, place]: it multiplies both."""


@dataclass(frozen=True)
class EffectLayer:
    """The posterior, on the link scale."""

    effect: Floats
    by_place: Floats
    spillover: Floats
    covariance: Floats
    place_covariance: Floats
    """[place, term]"""
    place_variance: Floats
    spillover_covariance: Floats
    remainder: float
    """The variance from modifiers that are not among the terms, taken to match those that are."""

    def mean(self, terms: Terms) -> Floats:
        return terms.gain * (terms.effect @ self.effect + self.by_place)

    def variance(self, terms: Terms) -> Floats:
        cross = terms.effect @ self.covariance + 2 * self.place_covariance
        variance = np.sum(cross * terms.effect, axis=-1) + self.place_variance + self.remainder
        return np.asarray(terms.gain**2 * variance)

    def spillover_mean(self, terms: Terms) -> Floats:
        """The shift at a place when all of its neighbours are treated."""
        return terms.gain * (terms.spillover @ self.spillover)

    def spillover_variance(self, terms: Terms) -> Floats:
        spread = terms.spillover @ self.spillover_covariance
        return np.asarray(terms.gain**2 * np.sum(spread * terms.spillover, axis=-1))


@dataclass(frozen=True)
class Evidence:
    """The training rows of one treatment and lead, [period, place]."""

    target: Floats | Bools
    baseline: Floats
    controls: Floats
    """[..., term]: these absorb what the baseline gets wrong."""
    surprise: Floats
    exposure_surprise: Floats
    counted: Bools | bool = True


def fit_layer(
    evidence: Evidence, terms: Terms, graph: PlaceGraph, family: Family, blocks: Ints
) -> tuple[EffectLayer, Floats]:
    """The Laplace posterior, and the fitted value of each row."""
    surprise = terms.gain * evidence.surprise
    parts = [
        surprise[..., None] * terms.effect,
        (terms.gain * evidence.exposure_surprise)[..., None] * terms.spillover,
        evidence.controls,
    ]
    design = np.concatenate(parts, axis=-1, dtype=np.float64)
    effects, spillovers = terms.effect.shape[-1], terms.spillover.shape[-1]
    smooth = _smooth_basis(graph)
    dense = design.shape[-1]
    history = slice(LEADING_TERMS + RISK_TERMS, effects)
    groups = [
        slice(LEADING_TERMS, history.start),
        history,
        slice(effects + 1, effects + spillovers),
        slice(dense, None),
    ]
    prior = np.full(dense + smooth.shape[1], FIXED_SD**2)
    prior[1] = HINT_SD**2
    for group in groups:
        prior[group] = LEAST_VARIATION**2
    place_prior = LEAST_VARIATION**2

    shared, by_place = np.zeros(dense), np.zeros(len(smooth))
    fitted = evidence.baseline.astype(np.float64)
    for _ in range(MAX_STEPS):
        gradient, information = evidence.counted * np.stack(family.scores(fitted, evidence.target))
        working = gradient + information * (fitted - evidence.baseline)
        system = _System.of(design, surprise, smooth, information, working)
        for _ in range(VARIANCE_UPDATES):
            posterior = system.solve(prior, place_prior)
            # Large effects vary more than small ones (Cox 1984).
            usual = LEAST_VARIATION**2 + (RELATIVE_VARIATION * posterior.mean[0]) ** 2
            for group in groups:
                means, variances = posterior.mean[group], posterior.variances[group]
                # A row has one value of each smooth or own term in all, but of every other term.
                each = usual / (1 if group.stop is None else max(len(means), 1))
                prior[group] = _update(means, variances, prior[group], each)
            place_prior = _update(posterior.own, posterior.own_variances, place_prior, usual)
        steps = (
            posterior.mean[:dense] - shared,
            posterior.own + smooth @ posterior.mean[dense:] - by_place,
        )
        change = design @ steps[0] + surprise * steps[1]
        share = damping(largest := float(np.abs(change).max()))
        shared, by_place = shared + share * steps[0], by_place + share * steps[1]
        fitted += share * change
        if largest < TOLERANCE:
            break

    inflation = _design_effect(gradient, information, surprise, blocks)
    loadings = np.c_[np.zeros((len(smooth), dense)), smooth] - posterior.coupling
    covariance = inflation * posterior.covariance
    spill = slice(effects, effects + spillovers)
    layer = EffectLayer(
        effect=shared[:effects],
        by_place=by_place,
        spillover=shared[spill],
        covariance=covariance[:effects, :effects],
        place_covariance=loadings @ covariance[:, :effects],
        place_variance=np.sum(loadings @ covariance * loadings, axis=1)
        + inflation / (system.diagonal + 1 / place_prior),
        spillover_covariance=covariance[spill, spill],
        remainder=float(prior[history].sum()),
    )
    return layer, fitted


@dataclass(frozen=True)
class _Posterior:
    mean: Floats
    covariance: Floats
    variances: Floats
    own: Floats
    own_variances: Floats
    coupling: Floats


@dataclass(frozen=True)
class _System:
    """The normal equations. The places' own block is diagonal, so the cost is linear in places."""

    hessian: Floats
    cross: Floats
    diagonal: Floats
    right: Floats
    own_right: Floats

    @classmethod
    def of(
        cls, design: Floats, surprise: Floats, smooth: Floats, information: Floats, working: Floats
    ) -> "_System":
        rows = design.reshape(-1, design.shape[-1])
        diagonal = np.sum(information * surprise**2, axis=0)
        by_place = np.einsum("tp,tpk->pk", information * surprise, design)
        cross = np.c_[by_place, diagonal[:, None] * smooth]
        top = np.c_[rows.T @ (rows * information.reshape(-1, 1)), by_place.T @ smooth]
        own_right = np.sum(working * surprise, axis=0)
        right = np.r_[rows.T @ working.ravel(), smooth.T @ own_right]
        return cls(np.r_[top, smooth.T @ cross], cross, diagonal, right, own_right)

    def solve(self, prior: Floats, place_prior: float) -> _Posterior:
        own_precision = self.diagonal + 1 / place_prior
        coupling = self.cross / own_precision[:, None]
        covariance = np.linalg.inv(self.hessian + np.diag(1 / prior) - self.cross.T @ coupling)
        mean = covariance @ (self.right - coupling.T @ self.own_right)
        own = self.own_right / own_precision - coupling @ mean
        own_variances = 1 / own_precision + np.sum(coupling @ covariance * coupling, axis=1)
        return _Posterior(mean, covariance, np.diag(covariance), own, own_variances, coupling)


def _update(means: Floats, variances: Floats, prior: Floats | float, usual: float) -> float:
    """MacKay's fixed point: the squared size of a group's terms over the number well determined.

    One more term of the `usual` variance is counted, so that no group's variance collapses to 0
    and takes the intervals with it.
    """
    return float((means @ means + usual) / (np.sum(1 - variances / prior) + 1))


def _smooth_basis(graph: PlaceGraph) -> Floats:
    """[place, term]: independent values, averaged twice with the neighbours'."""
    places = len(graph.places)
    if not len(graph.pairs):
        return np.zeros((places, 0))
    basis = (
        np.eye(places)
        if places <= SMOOTH_TERMS
        else (np.random.default_rng(0).standard_normal((places, SMOOTH_TERMS)))
    )
    for _ in range(2):
        basis = basis + graph.average(basis[None])[0]
    return np.asarray(basis / np.linalg.norm(basis, axis=1, keepdims=True))


def _design_effect(gradient: Floats, information: Floats, surprise: Floats, blocks: Ints) -> float:
    """How much more the effect's score varies between blocks of time than independence says."""
    by_block = np.bincount(blocks, np.sum(gradient * surprise, axis=1))
    return max(1.0, float(by_block @ by_block / (np.sum(information * surprise**2) + 1e-9)))

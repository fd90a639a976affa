"""The Bayesian last layer that turns stage 1's outputs into effects with uncertainty.

Early stopping shrinks a network's effects, and an ensemble's spread understates their error.
So the networks' out-of-fold outputs serve as the baseline of a regression,

    link E[y] = baseline + (treated - expected) * effect + (exposure - expected) * spillover,

in which the treatment enters only as its residual. Errors in the baseline then barely move the
effect (Robinson 1988; Gao and Hastie 2021 for the logit link). The effect is a constant, plus
modifiers from the place's history, plus two random effects: an independent one for each place,
and one that is smooth over the graph. Each group's prior variance is fitted by empirical Bayes.
"""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.forecasting.data.graph import PlaceGraph
from causecast_models.stats.families import Family

# Priors on the link scale, and solver limits: judgements, checked by `benchmarks.worlds`.
FIXED_SD = 1.5
EXCESS_SD = 0.7
MIN_PRIOR_SD = 0.05
RELATIVE_PRIOR_SD = 0.3
VARIANCE_UPDATES = 6
MAX_STEPS, LONGEST_STEP, TOLERANCE = 25, 3.0, 0.01
SMOOTH_TERMS = 64
LEADING_TERMS = 2
RISK_TERMS = 2


@dataclass(frozen=True)
class Terms:
    """What an effect may depend on, from history alone. Axes are [period, place, term]."""

    effect: Floats
    """A constant, the effect on excess counts, `RISK_TERMS` in the risk, then the history."""
    spillover: Floats
    """A constant, then the receiving place's risk and number of neighbours."""
    link_slope: Floats
    """[period, place]: the slope of the link in the log mean count, which multiplies both."""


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
    unexplained_variance: float
    """The variance from modifiers that are not among the terms, taken to match those that are."""

    def mean(self, terms: Terms) -> Floats:
        return terms.link_slope * (terms.effect @ self.effect + self.by_place)

    def variance(self, terms: Terms) -> Floats:
        cross = terms.effect @ self.covariance + 2 * self.place_covariance
        variance = (
            np.sum(cross * terms.effect, axis=-1) + self.place_variance + self.unexplained_variance
        )
        return np.asarray(terms.link_slope**2 * variance)

    def draws(self, terms: Terms, normals: Floats) -> tuple[Floats, Floats]:
        """[draw, period, place]: the effect, and the shift when all neighbours are treated.

        `normals` has a column for each term of both, and then for each place.
        """
        shared, beside, own = np.split(
            normals, np.cumsum([len(self.effect), len(self.spillover)]), 1
        )
        root = _cholesky(self.covariance)
        loadings = np.linalg.solve(root, self.place_covariance.T)
        left = np.maximum(self.place_variance - np.sum(loadings**2, axis=0), 0)
        by_place = (
            self.by_place + shared @ loadings + own * np.sqrt(left + self.unexplained_variance)
        )
        effect = (
            np.tensordot(self.effect + shared @ root.T, terms.effect, (1, 2)) + by_place[:, None]
        )
        slopes = self.spillover + beside @ _cholesky(self.spillover_covariance).T
        spillover = np.tensordot(slopes, terms.spillover, (1, 2))
        return terms.link_slope * effect, terms.link_slope * spillover


def _cholesky(covariance: Floats) -> Floats:
    return np.linalg.cholesky(covariance + 1e-10 * np.eye(len(covariance)))


@dataclass(frozen=True)
class TrainingRows:
    """The training rows of one treatment and lead, [period, place]."""

    target: Floats | Bools
    baseline: Floats
    controls: Floats
    """[..., term]: these absorb what the baseline gets wrong."""
    treatment_residual: Floats
    exposure_residual: Floats
    counted: Bools | bool = True


def fit_layer(
    data: TrainingRows, terms: Terms, graph: PlaceGraph, family: Family, blocks: Ints
) -> tuple[EffectLayer, Floats]:
    """The Laplace posterior, and the fitted value of each row."""
    treatment_residual = terms.link_slope * data.treatment_residual
    parts = [
        treatment_residual[..., None] * terms.effect,
        (terms.link_slope * data.exposure_residual)[..., None] * terms.spillover,
        data.controls,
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
    prior[1] = EXCESS_SD**2
    for group in groups:
        prior[group] = MIN_PRIOR_SD**2
    place_prior = MIN_PRIOR_SD**2

    shared, by_place = np.zeros(dense), np.zeros(len(smooth))
    fitted = data.baseline.astype(np.float64)
    for _ in range(MAX_STEPS):
        gradient, information = data.counted * np.stack(family.scores(fitted, data.target))
        working = gradient + information * (fitted - data.baseline)
        system = _NormalEquations.of(design, treatment_residual, smooth, information, working)
        for _ in range(VARIANCE_UPDATES):
            posterior = system.solve(prior, place_prior)
            # Large effects vary more than small ones (Cox 1984).
            hyperprior = MIN_PRIOR_SD**2 + (RELATIVE_PRIOR_SD * posterior.mean[0]) ** 2
            for group in groups:
                means, variances = posterior.mean[group], posterior.variances[group]
                # A group's terms share the variance. The smooth basis is already normalised.
                each = hyperprior / (1 if group.stop is None else max(len(means), 1))
                prior[group] = update_variance(means, variances, prior[group], each)
            place_prior = update_variance(
                posterior.place_effects, posterior.place_variances, place_prior, hyperprior
            )
        steps = (
            posterior.mean[:dense] - shared,
            posterior.place_effects + smooth @ posterior.mean[dense:] - by_place,
        )
        change = design @ steps[0] + treatment_residual * steps[1]
        largest = float(np.abs(change).max())
        share = LONGEST_STEP / max(largest, LONGEST_STEP)  # A whole Newton step can overshoot.
        shared, by_place = shared + share * steps[0], by_place + share * steps[1]
        fitted += share * change
        if largest < TOLERANCE:
            break

    inflation = _design_effect(gradient, information, treatment_residual, blocks)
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
        unexplained_variance=float(prior[history].sum()),
    )
    return layer, fitted


@dataclass(frozen=True)
class _Posterior:
    mean: Floats
    covariance: Floats
    variances: Floats
    place_effects: Floats
    place_variances: Floats
    coupling: Floats


@dataclass(frozen=True)
class _NormalEquations:
    """The normal equations. The places' block is diagonal, so the cost is linear in places."""

    hessian: Floats
    cross: Floats
    diagonal: Floats
    right: Floats
    place_right: Floats

    @classmethod
    def of(
        cls,
        design: Floats,
        treatment_residual: Floats,
        smooth: Floats,
        information: Floats,
        working: Floats,
    ) -> "_NormalEquations":
        rows = design.reshape(-1, design.shape[-1])
        diagonal = np.sum(information * treatment_residual**2, axis=0)
        by_place = np.einsum("tp,tpk->pk", information * treatment_residual, design)
        cross = np.c_[by_place, diagonal[:, None] * smooth]
        top = np.c_[rows.T @ (rows * information.reshape(-1, 1)), by_place.T @ smooth]
        place_right = np.sum(working * treatment_residual, axis=0)
        right = np.r_[rows.T @ working.ravel(), smooth.T @ place_right]
        return cls(np.r_[top, smooth.T @ cross], cross, diagonal, right, place_right)

    def solve(self, prior: Floats, place_prior: float) -> _Posterior:
        place_precision = self.diagonal + 1 / place_prior
        coupling = self.cross / place_precision[:, None]
        covariance = np.linalg.inv(self.hessian + np.diag(1 / prior) - self.cross.T @ coupling)
        mean = covariance @ (self.right - coupling.T @ self.place_right)
        place_effects = self.place_right / place_precision - coupling @ mean
        place_variances = 1 / place_precision + np.sum(coupling @ covariance * coupling, axis=1)
        return _Posterior(
            mean, covariance, np.diag(covariance), place_effects, place_variances, coupling
        )


def update_variance(
    means: Floats, variances: Floats, prior: Floats | float, hyperprior: float
) -> float:
    """MacKay's update of a prior variance: sum(mean^2) / effective number of parameters.
    One pseudo-observation of variance `hyperprior` keeps it from collapsing to zero."""
    return float((means @ means + hyperprior) / (np.sum(1 - variances / prior) + 1))


def _smooth_basis(graph: PlaceGraph) -> Floats:
    """[place, term]: independent values, averaged twice with the neighbours'."""
    places = len(graph.places)
    if not len(graph.pairs):
        return np.zeros((places, 0))
    random = np.random.default_rng(0).standard_normal((places, SMOOTH_TERMS))
    basis = np.eye(places) if places <= SMOOTH_TERMS else random
    for _ in range(2):
        basis = basis + graph.average(basis[None])[0]
    return np.asarray(basis / np.linalg.norm(basis, axis=1, keepdims=True))


def _design_effect(
    gradient: Floats, information: Floats, treatment_residual: Floats, blocks: Ints
) -> float:
    """How much more the effect's score varies between blocks of time than independence says."""
    by_block = np.bincount(blocks, np.sum(gradient * treatment_residual, axis=1))
    return max(
        1.0, float(by_block @ by_block / (np.sum(information * treatment_residual**2) + 1e-9))
    )

"""The Bayesian last layer that turns stage 1's outputs into effects with uncertainty.

Early stopping shrinks a network's effects, and an ensemble's spread understates their error.
So the networks' out-of-fold outputs serve as the baseline of a regression,

    link E[y] = baseline + (treated - expected) * effect + (exposure - expected) * spillover,

in which the treatment enters only as its residual. Errors in the baseline then barely move the
effect (Robinson 1988; Gao and Hastie 2021 for the logit link). The effect is a constant, plus
modifiers from the place's history, plus two random effects: an independent one for each place,
and one that is smooth over the graph. Each group's prior variance is fitted by empirical Bayes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.forecasting.data.graph import PlaceGraph
from causecast_models.stats.clusters import design_effect
from causecast_models.stats.families import Family
from causecast_models.stats.mixed import Group, Linearised, MixedModel

# Priors on the link scale: judgements, checked by `benchmarks.worlds`.
FIXED_SD = 1.5
EXCESS_SD = 0.7
MIN_PRIOR_SD = 0.05
RELATIVE_PRIOR_SD = 0.3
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
class TrainingRows:
    """The training rows of one treatment and lead, [period, place]."""

    target: Floats | Bools
    baseline: Floats
    controls: Sequence[Floats]
    """Regressors that absorb the baseline's errors."""
    treatment_residual: Floats
    exposure_residual: Floats
    counted: Bools | bool = True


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

    @classmethod
    def fit(
        cls, data: TrainingRows, terms: Terms, graph: PlaceGraph, family: Family, blocks: Ints
    ) -> tuple["EffectLayer", Floats]:
        """The Laplace posterior, and the fitted value of each row."""
        residual, smooth = terms.link_slope * data.treatment_residual, _smooth_basis(graph)
        effects, spillovers = terms.effect.shape[-1], terms.spillover.shape[-1]
        spill = slice(effects, effects + spillovers)
        design = np.empty((spill.stop + len(data.controls), *residual.shape), np.float32)
        design[:effects], design[spill] = (
            np.moveaxis(x, -1, 0) for x in (terms.effect, terms.spillover)
        )
        design[:effects] *= residual.astype(np.float32)
        design[spill] *= (terms.link_slope * data.exposure_residual).astype(np.float32)
        np.stack(data.controls, out=design[spill.stop :])
        plain = Linearised(design, residual[None], residual, residual)

        def linearise(shared: Floats, by_place: Floats) -> Linearised:
            linear = data.baseline + plain.combine(shared, by_place)
            score, information = (data.counted * one for one in family.scores(linear, data.target))
            return plain._replace(score=score, information=information)

        start = np.zeros(len(design) + smooth.shape[1]), np.zeros((len(smooth), 1))
        found = _priors(effects, spillovers, len(design), smooth).fit(linearise, start)
        at_mode = linearise(found.shared, found.by_place)
        independent = float(np.sum(at_mode.information * residual**2))
        inflation = design_effect(np.sum(at_mode.score * residual, axis=1), blocks, independent)
        covariance = inflation * found.covariance
        layer = cls(
            effect=found.shared[:effects],
            by_place=found.by_place[:, 0],
            spillover=found.shared[spill],
            covariance=covariance[:effects, :effects],
            place_covariance=-found.coupling[:, 0] @ covariance[:, :effects],
            place_variance=inflation * found.place_variances[:, 0],
            spillover_covariance=covariance[spill, spill],
            unexplained_variance=float(found.prior[LEADING_TERMS + RISK_TERMS : effects].sum()),
        )
        return layer, data.baseline + plain.combine(found.shared, found.by_place)

    def predict(self, terms: Terms) -> Floats:
        """[period, place]: the effect's posterior mean."""
        return terms.link_slope * (_combine(self.effect, terms.effect) + self.by_place)

    def variance(self, terms: Terms) -> Floats:
        """[period, place]: the effect's posterior variance."""
        variance = self.place_variance + self.unexplained_variance
        for at, row in enumerate(self.covariance):
            cross = _combine(row, terms.effect) + 2 * self.place_covariance[:, at]
            variance = variance + cross * terms.effect[..., at]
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


def _combine(coefficients: Floats, terms: Floats) -> Floats:
    """terms @ coefficients, with no copy of the terms in another precision or order."""
    return np.tensordot(coefficients.astype(terms.dtype), np.moveaxis(terms, -1, 0), 1)


def _cholesky(covariance: Floats) -> Floats:
    return np.linalg.cholesky(covariance + 1e-10 * np.eye(len(covariance)))


def _priors(effects: int, spillovers: int, columns: int, smooth: Floats) -> MixedModel:
    """The design's columns are the effect's terms, the spillover's, and the controls."""

    def varying(at: Ints, sharing: int = 1) -> Group:
        """Large effects vary more than small ones (Cox 1984). So many terms share the variance."""
        scale = max(sharing, 1) ** -0.5
        return Group(at, scale * MIN_PRIOR_SD, share=scale * RELATIVE_PRIOR_SD, of=[0])

    risk, history = np.split(np.arange(LEADING_TERMS, effects), [RISK_TERMS])
    beside = effects + np.arange(1, spillovers)
    groups = [
        Group(np.r_[0, effects, effects + spillovers : columns], FIXED_SD, is_learned=False),
        Group([1], EXCESS_SD, is_learned=False),
        *(varying(at, len(at)) for at in (risk, history, beside)),
        varying(columns + np.arange(smooth.shape[1])),
    ]
    limits = {"tolerance": np.inf, "max_last_change": 0.01}
    return MixedModel(
        groups, [varying(np.array([0]))], smooth[:, None], variance_updates=6, **limits
    )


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

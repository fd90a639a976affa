"""The effect in the first period that a treatment can act on: a Bayesian regression.

Early stopping shrinks a network's effects, and an ensemble's spread understates their error. So the
networks' out-of-fold outputs serve only as the baseline of

    position = baseline + loading * (residual * effect + curve + exposure's residual * spillover),

where the treatment enters by its residual on the controls (see `controls` and `hurdle`). The effect
is a constant, plus modifiers from the place's history, plus two random effects: an independent one
for each place, and one that is smooth over the graph. An amount's response may bend.
Each group's prior variance is fitted by empirical Bayes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.forecasting.data.graph import PlaceGraph
from causecast_models.forecasting.effects.averages import time_blocks
from causecast_models.forecasting.effects.draws import standard_draws
from causecast_models.forecasting.effects.hurdle import Hurdle
from causecast_models.forecasting.effects.terms import RISK_TERMS
from causecast_models.stats.clusters import design_effect
from causecast_models.stats.mixed import Group, Linearised, MixedModel, Posterior

# Priors' standard deviations: judgements, checked by `benchmarks.plans --design`.
FIXED_SD, PLACE_SD, MIN_SD = 1.5, 0.3, 0.02
"""Of a position."""
VARYING_SHARE, BENDING_SHARE, LOADING_SD = 0.15, 0.25, 0.6
"""As shares of the effect's constant."""
SMOOTH_TERMS = 64


class Rows(NamedTuple):
    """The training rows of one treatment. Axes are [..., period, place]."""

    counts: Floats
    counted: Floats
    """1 for a row that is known, and 0 for one that is not."""
    positions: Floats
    """Stage 1's."""
    controls: Floats
    """A few regressors that absorb those positions' errors."""
    residuals: Floats
    """Of the dose, and of the neighbours' mean dose."""
    bends: Floats
    """Those of an amount's `Curve.bends`."""


@dataclass(frozen=True)
class LastLayer:
    """Posterior draws of how the effect differs from its mean. Axes are [1 + draw, ...]."""

    hurdle: Hurdle
    elasticity: float
    """The hurdle's, at the training rows."""
    loadings: Floats
    """[..., part]"""
    modifiers: Floats
    by_place: Floats
    spillover: Floats
    bends: Floats

    @classmethod
    def fit(
        cls,
        rows: Rows,
        terms: tuple[Floats, Floats],
        use: int,
        hurdle: Hurdle,
        graph: PlaceGraph,
        *seed: int,
    ) -> tuple["LastLayer", Floats]:
        """With the mean effect and spillover. `terms` are those of `TermScale`, and `use` is the
        one for the treatment's own recent level."""
        hurdle, (baseline, fitted), loadings = _calibrate(rows, hurdle, *seed)
        (own, beside), smooth = rows.residuals, _smooth_basis(graph)
        parts = terms[0] * own, terms[1] * beside, rows.bends, rows.controls[:1]
        plain = Linearised(np.concatenate(parts, dtype=np.float32), own[None], own, own)
        at = np.split(np.arange(len(plain.design)), np.cumsum([len(one) for one in parts[:-1]]))

        # Rows count for less where places move together, or a few periods would pass for a trend.
        score, information = effect_scores(hurdle, loadings[0], fitted, 0 * own, rows.counts)
        sums, information = (
            np.sum(rows.counted * score * own, axis=1),
            rows.counted * information * own**2,
        )
        weights = rows.counted / design_effect(
            sums, time_blocks(len(own)), float(information.sum())
        )

        def linearise(shared: Floats, by_place: Floats) -> Linearised:
            shift = plain.combine(shared, by_place)
            found = effect_scores(hurdle, loadings[0], baseline, shift, rows.counts)
            return plain._replace(score=weights * found[0], information=weights * found[1])

        start = np.zeros(len(plain.design) + smooth.shape[1]), np.zeros((len(smooth), 1))
        # An effect of the dose's standard deviation is as likely for an amount as for an event.
        unit = 0.45 / float(own.std() + 1e-9) if len(rows.bends) else 1
        found = _priors(at, use, smooth, unit).fit(linearise, start)

        normals = standard_draws(len(found.shared) + 2 * len(smooth), *seed, 1)
        unseen, normals = np.split(normals[:, ::-1], [len(smooth)], axis=1)
        shared, by_place = found.draws(normals[:, ::-1])
        shares = information.sum(axis=0) / information.sum()
        # Modifiers that are not among the terms are taken to matter as much as those that are.
        unseen = unseen * np.sqrt(np.mean(shared[:, at[0][1 + RISK_TERMS :]] ** 2, axis=0).sum())
        centre = (by_place := by_place[:, 0] + unseen) @ shares
        varying = shared[:, at[0][1:]], by_place - centre[:, None]
        draws = loadings, *varying, shared[:, at[1][1:]], shared[:, at[2]]
        means = np.array([found.shared[0] + centre[0], found.shared[at[1][0]]])
        elasticity = float(np.average(hurdle.elasticity(baseline), weights=information))
        return cls(hurdle, elasticity, *(one.astype(np.float32) for one in draws)), means

    def predict(self, terms: tuple[Floats, Floats], draws: int) -> tuple[Floats, Floats]:
        """[draw, ..., place]: how far the effect and the spillover are from their means."""
        own = np.tensordot(self.modifiers[:draws], terms[0][1:], 1)
        by_place = np.expand_dims(self.by_place[:draws], tuple(range(1, own.ndim - 1)))
        return own + by_place, np.tensordot(self.spillover[:draws], terms[1][1:], 1)


def effect_scores(
    hurdle: Hurdle, loadings: Floats, baseline: Floats, shift: Floats, counts: Floats
) -> tuple[Floats, Floats]:
    """The count's score and information, with respect to the effect. The first two parts are its
    whole likelihood, so the third has nothing to add."""
    loadings = loadings[:2].reshape(2, *[1] * shift.ndim)
    moved = baseline[:2] + loadings * shift
    score, information = replace(hurdle, threshold=1).scores(moved, counts)
    return np.sum(loadings * score, axis=0), np.sum(loadings**2 * information, axis=0)


def _calibrate(rows: Rows, hurdle: Hurdle, *seed: int) -> tuple[Hurdle, Floats, Floats]:
    """Fit each part by itself, with one effect for all rows. Returns the hurdle with its
    dispersion, the positions without that effect and with it, and draws of the loadings."""
    design = np.concatenate([rows.residuals, rows.controls], dtype=np.float32)
    plain = Linearised(design, np.ones_like(design[:1]), design[0], design[0])
    sds = FIXED_SD / np.maximum(2 * design.std(axis=(1, 2)), 0.1)
    groups = [Group([at], sd, is_learned=False) for at, sd in enumerate(sds)]
    model = MixedModel(groups, [Group([0], PLACE_SD)], variance_updates=1, tolerance=0.1)

    def fit(part: int) -> Posterior:
        def linearise(shared: Floats, by_place: Floats) -> Linearised:
            moved = rows.positions + plain.combine(shared, by_place)
            score, information = (
                rows.counted * one[part] for one in hurdle.scores(moved, rows.counts)
            )
            return plain._replace(score=score, information=information)

        return model.fit(linearise, (np.zeros(len(design)), np.zeros((design.shape[-1], 1))))

    fits = [fit(part) for part in range(len(rows.positions))]
    fitted = rows.positions + [plain.combine(one.shared, one.by_place) for one in fits]
    effects = np.array([np.tensordot(one.shared[:2], rows.residuals, 1) for one in fits])
    dispersed = hurdle.dispersed_as(fitted, rows.counts * rows.counted)
    both = [dispersed.positions(*hurdle.outcomes(one)) for one in (fitted - effects, fitted)]
    slopes, variances = np.array([(one.shared[0], one.covariance[0, 0]) for one in fits]).T
    return dispersed, np.array(both, np.float32), _loadings(slopes, variances, *seed)


def _loadings(slopes: Floats, variances: Floats, *seed: int) -> Floats:
    """[1 + draw, part]: each part's effect as a multiple of the pooled one, shrunk toward 1."""
    shares = np.r_[1 / variances[:2] / np.sum(1 / variances[:2]), 0][: len(slopes)]
    pooled = shares @ slopes
    prior = LOADING_SD**2 / ((LOADING_SD * pooled) ** 2 + variances)
    estimates = 1 + prior * pooled * (slopes - pooled)
    errors = standard_draws(len(slopes), *seed, 0) * np.sqrt(prior * variances)
    # The pooled effect's own error is drawn elsewhere.
    return np.asarray(estimates + errors - (errors @ shares)[:, None])


def _priors(at: Sequence[Ints], use: int, smooth: Floats, unit: float) -> MixedModel:
    """`at` has the columns of the effect's terms, the spillover's, the bends and a constant."""

    def varying(columns: Ints, sharing: int = 1, share: float = VARYING_SHARE) -> Group:
        """Large effects vary more than small ones (Cox 1984). So many terms share the variance."""
        scale = max(sharing, 1) ** -0.5
        return Group(columns, scale * unit * MIN_SD, share=scale * share, of=[0])

    risk, history = np.split(at[0][1:], [RISK_TERMS])
    history = np.setdiff1d(history, use)
    groups = [
        varying(np.array([use])),
        Group(np.r_[0, at[1][0], at[3]], unit * FIXED_SD, is_learned=False),
        varying(risk),
        varying(history, len(history)),
        replace(varying(at[1][1:], 2), sd=unit * MIN_SD / 4, of=at[1][:1]),
        varying(at[2], len(at[2]), BENDING_SHARE),
        varying(at[3][0] + 1 + np.arange(smooth.shape[1])),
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

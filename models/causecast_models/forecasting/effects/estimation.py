"""Fitting a treatment's `Response`: its first effect, then its course, and its own habit."""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from causecast_models.arrays import Z_95, Floats
from causecast_models.forecasting.effects.adjustment import Adjustment
from causecast_models.forecasting.effects.course import Course, Guess
from causecast_models.forecasting.effects.draws import PAIRS, standard_draws
from causecast_models.forecasting.effects.last_layer import LastLayer, Rows
from causecast_models.forecasting.effects.panel import FEEDBACK_LAGS
from causecast_models.forecasting.effects.projections import Projections
from causecast_models.forecasting.effects.response import Curve, Habit, Response
from causecast_models.forecasting.effects.terms import RISK_TERMS, TermScale
from causecast_models.forecasting.inputs.averages import MovingAverages, decay

# Judgements, checked by `benchmarks.plans --design`.
MAX_LEADS, MIN_LEADS, PERIODS_PER_LEAD = 28, 4, 12
"""Of the local projections."""
KNOTS = (0.2, 0.5, 0.8)
"""The quantiles of an amount at which its response may bend."""
STRETCH, RARE = 1.5, 0.001
"""An amount may depart from the usual by `STRETCH` times as much as all but the `RARE` ones did."""
PERSISTENCE_Z, FADING_Z = 3.0, 1.5
"""Below so many standard errors, each is taken for noise."""
LEVEL_SHARE, SHARED_LEVEL_SHARE = 0.5, 0.2
"""Hidden levels are uncertain by these shares of the variation that history does show."""


def fit_response(adjusted: Adjustment) -> Response:
    panel, own, task = adjusted.panel, adjusted.residuals[0], adjusted.panel.history.task
    seed = task.options.seed, 5, adjusted.index
    risk = panel.expected.outcomes[panel.periods, :, adjusted.treatment.first_lead, 1]
    modifiers = panel.modifiers[:, panel.periods]
    scale = TermScale.of(risk, modifiers, adjusted.weights * own**2)
    terms = scale.terms(risk, modifiers, task)
    curve, bends = _curve(adjusted) if adjusted.treatment.is_amount else (None, own[None][:0])
    layer, effects = LastLayer.fit(_rows(adjusted, bends), terms, panel.hurdle, task.graph, *seed)
    if curve:
        slope, shares = effects[0] or 1e-9, adjusted.weights / adjusted.weights.sum()
        curve = replace(curve, equivalent=float(logsumexp(slope * own, b=shares) / slope))

    leads = int(np.clip(len(own) // PERIODS_PER_LEAD, MIN_LEADS, MAX_LEADS))
    later = panel.periods + np.arange(max(leads, task.horizon + 1))[:, None]
    doses = panel.history.doses[adjusted.index, np.minimum(later, task.train_periods - 1)]
    usual = panel.projection.regression(doses)
    seen = Projections.fit(adjusted, layer, effects, doses - usual.predict(panel.columns))
    guess = Guess(
        fading=_fading(adjusted, layer, terms[0], len(later)),
        feedback=panel.feedback(adjusted.index),
        half_lives=task.architecture.lag_half_lives[: FEEDBACK_LAGS - 1],
        noise_share=panel.noise_share,
    )
    course = Course.fit(seen, guess, *seed, 2)
    course.kernel[:, 0] += adjusted.removed_bias() / Z_95 * standard_draws(PAIRS, *seed, 2)[:, -1]

    errors = np.linalg.norm(adjusted.leverage, axis=(1, 2)) * own.std()
    persistence = np.r_[[[1, 0]], _garrotte(seen.dose[1:], PERSISTENCE_Z * errors)]
    fading = float(np.clip(persistence[-1, 0], 0, 1)) ** (1 / (len(persistence) - 1))
    spread = float(np.sqrt(risk.var(axis=0).mean()))
    return Response(
        layer=layer,
        course=course,
        habit=Habit(usual, panel.seasons, persistence.astype(np.float32), fading),
        curve=curve,
        scale=scale,
        usual_modifiers=modifiers.mean(axis=1)[:, None, None],
        level_sds=(SHARED_LEVEL_SHARE * spread, LEVEL_SHARE * spread),
    )


def _rows(adjusted: Adjustment, bends: Floats) -> Rows:
    panel, log_means, residuals = adjusted.panel, adjusted.links[..., 1], adjusted.residuals
    working = panel.working(adjusted.dates, log_means)
    # The dose's own part is taken out first, or leaving a row out would leak it back in.
    working -= np.tensordot(np.sum(adjusted.leverage * working, axis=(1, 2)), residuals, 1)
    correction = adjusted.projection.held_out(working)
    positions = panel.positions(adjusted.links, panel.hurdle)
    controls = [correction.clip(-2, 2), log_means, positions[0], adjusted.chance]
    controls += list(adjusted.doses - residuals)
    if not adjusted.treatment.first_lead:
        # The other immediate treatments act on this very outcome, and by more than a line can hold.
        controls += list(np.split(adjusted.same_period, 2)[0])
    centred = np.array([np.ones_like(log_means), *(one - one.mean() for one in controls)])
    counted = adjusted.counted.astype(np.float32)
    return Rows(panel.counts[adjusted.dates], counted, positions, centred, residuals, bends)


def _curve(adjusted: Adjustment) -> tuple[Curve, Floats]:
    """With the residuals of its bends."""
    doses, own, counted = adjusted.doses[:1], adjusted.residuals[0], adjusted.counted
    departures, seen = adjusted.panel.projection.residuals(doses)[0][counted], doses[0][counted]
    low, high = STRETCH * np.quantile(departures, [RARE, 1 - RARE])
    knots = np.unique(np.quantile(seen, KNOTS))
    curve = Curve(knots, 0 * knots, 0.0, (low, high), (float(seen.min()), float(seen.max())))
    bends = adjusted.projection.residuals(curve.bends(doses[0])) * counted
    weights = adjusted.weights * own
    slopes = np.sum(bends * weights, axis=(1, 2)) / np.sum(weights * own)
    return replace(curve, slopes=slopes), bends - slopes[:, None, None] * own


def _fading(adjusted: Adjustment, layer: LastLayer, terms: Floats, leads: int) -> Floats:
    """[lead]. Where a treatment does less after much recent use, each use takes something from the
    later ones. The first lead shows that far more clearly than the later leads could."""
    history, periods = adjusted.panel.history, adjusted.panel.periods
    if adjusted.treatment.is_amount:
        return np.zeros(leads)
    half_life, doses = history.task.architecture.level_half_lives[1], history.doses[adjusted.index]
    averages = MovingAverages([half_life], doses.shape[1:])
    use = averages.follow(doses, history.reported, doses.mean(), 1)[periods - 1, :, 0]
    term = RISK_TERMS + history.task.treatment_types[adjusted.index]
    slope = np.cov(terms[1 + term].ravel(), use.ravel())[0, 1] / (use.var() + 1e-9)
    draws, left = layer.modifiers[:, term], decay(half_life)
    total = _garrotte(draws[0], FADING_Z * draws[1:].std()) * slope * doses.mean()
    return np.insert(total * (1 - left) * left ** np.arange(leads - 1), 0, 0)


def _garrotte(values: Floats, limits: Floats) -> Floats:
    """0 within the limits, and nearly whole beyond twice them (after Breiman 1995)."""
    return np.asarray(values * (1 - np.minimum(limits / (abs(values) + 1e-12), 1) ** 4))

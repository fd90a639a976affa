"""Fitting a treatment's `Response`: its first effect, then its course, and its own habit."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logsumexp

from causecast_models.arrays import Floats
from causecast_models.forecasting.effects.adjustment import Adjustment
from causecast_models.forecasting.effects.course import WEAR_HALF_LIFE, Course, Guess
from causecast_models.forecasting.effects.habit import Habit
from causecast_models.forecasting.effects.last_layer import LastLayer, Rows
from causecast_models.forecasting.effects.panel import FEEDBACK_LAGS
from causecast_models.forecasting.effects.projections import Projections
from causecast_models.forecasting.effects.response import Curve, Response
from causecast_models.forecasting.effects.terms import RISK_TERMS, TermScale
from causecast_models.forecasting.inputs.averages import MovingAverages

# Judgements, checked by `benchmarks.plans --design`.
MAX_LEADS, MIN_LEADS, PERIODS_PER_LEAD = 28, 4, 12
"""Of the local projections."""
KNOTS = (0.2, 0.5, 0.8)
"""The quantiles of an amount at which its response may bend."""
STRETCH, RARE = 1.5, 0.001
"""An amount may depart from the usual by `STRETCH` times as much as all but the `RARE` ones did."""
LEVEL_SHARE, HIDDEN_SHARE, MAX_HIDDEN = 0.4, 0.6, 0.1
"""A place's real level is uncertain by a share of the variation that history does show, and by one
of the counts' overdispersion, as far as that lasts. A large one reflects events in bunches."""
SHARED_LEVEL_SHARE = 0.45
"""The uncertainty that all places share, as a share of each one's own."""


def fit_response(adjusted: Adjustment) -> Response:
    panel, own, task = adjusted.panel, adjusted.residuals[0], adjusted.panel.history.task
    seed = task.options.seed, 5, adjusted.index
    risk = panel.risk(adjusted.treatment.first_lead)
    modifiers = panel.modifiers[:, panel.periods]
    scale = TermScale.of(risk, modifiers, adjusted.weights * own**2)
    terms = scale.terms(risk, modifiers, task)
    curve, bends = _curve(adjusted) if adjusted.treatment.is_amount else (None, own[None][:0])
    use = 1 + RISK_TERMS + task.treatment_types[adjusted.index]
    rows = _rows(adjusted, bends)
    layer, effects = LastLayer.fit(rows, terms, use, panel.hurdle, task.graph, *seed)
    if curve:
        curve = replace(curve, equivalent=_equivalent(adjusted, effects[0] or 1e-9))

    leads = int(np.clip(len(own) // PERIODS_PER_LEAD, MIN_LEADS, MAX_LEADS))
    doses = panel.history.doses[adjusted.index, panel.ahead(max(leads, task.horizon + 1))]
    usual = panel.projection.regression(doses)
    seen = Projections.fit(adjusted, layer, effects, doses - usual.predict(panel.columns))
    guess = Guess(
        fading=layer.modifiers[:, use - 1] * _wear(adjusted, terms[0][use]),
        feedback=panel.feedback(adjusted.index),
        half_lives=task.architecture.lag_half_lives[: FEEDBACK_LAGS - 1],
        noise_share=panel.noise_share,
    )
    course = Course.fit(seen, guess, *seed, 2)

    lasting = np.clip(2 * guess.feedback[:, 0].sum(), 0, 1)
    hidden = HIDDEN_SHARE * lasting * min(layer.hurdle.dispersion, MAX_HIDDEN)
    level_sd = float(np.sqrt(hidden + (LEVEL_SHARE * panel.level_spread) ** 2))
    return Response(
        layer=layer,
        course=course,
        habit=Habit.fit(adjusted, usual, seen, course),
        curve=curve,
        scale=scale,
        usual_modifiers=modifiers.mean(axis=1)[:, None, None],
        same_period_variance=_same_period_variance(adjusted),
        level_sds=(SHARED_LEVEL_SHARE * level_sd, level_sd),
    )


def _rows(adjusted: Adjustment, bends: Floats) -> Rows:
    panel, log_means, residuals = adjusted.panel, adjusted.links[..., 1], adjusted.residuals
    (correction,) = adjusted.corrections(adjusted.dates[None], log_means[None], residuals)
    positions = panel.positions(adjusted.links, panel.hurdle)
    controls = [correction, log_means, positions[0], adjusted.chance]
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
    curve = Curve(
        knots, np.zeros(1 + len(knots)), 0.0, (low, high), (float(seen.min()), float(seen.max()))
    )
    bends = adjusted.projection.residuals(curve.bends(doses[0])) * counted
    weights = adjusted.weights * own
    slopes = np.sum(bends * weights, axis=(1, 2)) / np.sum(weights * own)
    return replace(curve, slopes=slopes), bends - slopes[:, None, None] * own


def _equivalent(adjusted: Adjustment, effect: float) -> float:
    """The fixed departure at which the outcomes, had every row had it, would add up as they do."""
    panel, lead = adjusted.panel, adjusted.treatment.first_lead
    departures = panel.projection.residuals(adjusted.doses[:1])[0]
    ratios = 1 + panel.working(adjusted.dates, panel.expected.outcomes[panel.periods, :, lead, 1])
    shares = adjusted.weights * ratios / np.sum(adjusted.weights * ratios, dtype=np.float64)
    return float(
        -logsumexp(-effect * departures.astype(np.float64), b=shares / shares.sum()) / effect
    )


def _same_period_variance(adjusted: Adjustment) -> float:
    """Of what the period's other events add to stage 1's logit, as far as outcomes bear it out."""
    panel, lead = adjusted.panel, adjusted.treatment.first_lead
    forecast = panel.expected.outcomes[panel.periods, :, lead, 0]
    added, chance = adjusted.counted * (adjusted.links[..., 0] - forecast), expit(forecast)
    errors = (panel.counts[adjusted.dates] >= panel.hurdle.threshold) - chance
    weights = chance * (1 - chance) + 1e-9
    slope = np.clip(np.sum(added * errors) / (np.sum(weights * added**2) + 1), 0, 1)
    return float(np.average((slope * added) ** 2, weights=weights))


def _wear(adjusted: Adjustment, term: Floats) -> float:
    """What one use takes from all later ones, for a coefficient of 1 on this term of recent use.
    The first lead shows such fading far more clearly than the later leads could."""
    history, periods = adjusted.panel.history, adjusted.panel.periods
    if adjusted.treatment.is_amount:
        return 0.0
    doses = history.doses[adjusted.index]
    averages = MovingAverages([WEAR_HALF_LIFE], doses.shape[1:])
    use = averages.follow(doses, history.reported, doses.mean(), 1)[periods - 1, :, 0]
    return float(doses.mean() * np.cov(term.ravel(), use.ravel())[0, 1] / (use.var() + 1e-9))

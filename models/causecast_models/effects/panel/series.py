"""What a treatment did to one series: the gap from a forecast made without the treated periods.

The forecast has a trend, seasons, any control series, and errors that last. How long they last is
never sure, so it is averaged over the possibilities. The same forecast is then made from made-up
starts in the series' own past, and the interval is scaled by how far it missed those.

A panel's few untreated units are taken to move as the treated one does, as in any other method. So
the series is then its difference from their mean, which may wander but has no trend.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.effects.panel.data import Panel, divide
from causecast_models.effects.panel.fit import Summaries, largest_first
from causecast_models.effects.panel.options import ImpactOptions
from causecast_models.effects.panel.scale import Scale, not_positive
from causecast_models.effects.panel.seasons import find_seasons, harmonics, positions
from causecast_models.effects.panel.structural import (
    DAMPINGS,
    SEEDS,
    SHARES,
    Point,
    Posterior,
    Regression,
    learn_variances,
    likely_points,
)
from causecast_models.effects.panel.timing import AFTERMATH, OVERALL, TREND, Timing
from causecast_models.errors import TooLarge, Unanswerable
from causecast_models.notes import Note
from causecast_models.progress import Progress

MIN_HISTORY = 8
MAX_HISTORY = 2_500
"""Seven years of days. The history reaches back so far, or for twice as long as what follows."""
MAX_AFTER, MAX_CONTROLS = 2_500, 100
"""Periods from the start on, and columns. benchmarks/impact_limits.py times them."""
MADE_UP_STARTS = 24
PRIOR_STARTS = 2
"""The model's own variance counts as so many independent made-up starts. A judgement."""
PERIODS_PER_FREEDOM = 3
"""Errors that last show their size less surely. Chosen on made-up starts in public tables."""
SHOCK = 2.5
"""In standard errors: a move of the control series that their own past does not explain. Chance
gives one about once in fifty."""
FLAT = 1e6
"""The variance that leaves a coefficient to the data."""


class _Model(NamedTuple):
    """The fit of (f(y) - centre) / spread, where f adds `offset` and takes logs if proportional."""

    fit: Posterior
    centre: Floats
    """[step]"""
    spread: float
    offset: float | None
    likelihood: float
    seasons: list[float]
    own_columns: int
    """The trend's and the seasons', which come before the controls'."""

    def expect(self, fit: Posterior) -> tuple[Floats, Floats]:
        """[step]: the expected outcome, and its derivative with respect to the model's."""
        steady, cycle = fit.predict()
        known, centre = fit.data.is_known, self.centre[: len(steady)]
        expected = centre + self.spread * (steady + cycle * ~known)
        if self.offset is None:
            return expected, np.full(len(known), self.spread)
        # The exponential of a mean is too low for the mean, by Duan's (1983) smearing factor.
        outcomes = np.exp(centre[known] + self.spread * fit.data.columns[known, -1])
        expected = np.exp(expected) * outcomes.sum() / np.exp(expected[known]).sum()
        return expected - self.offset, self.spread * expected


def as_series(panel: Panel, options: ImpactOptions) -> Panel:
    """The one treated unit, with any others as its control series, in the periods that it needs."""
    if panel.is_ever_treated.sum() > 1 or panel.has_mixed_amounts:
        message = "Method 'series' takes one treated unit, whose treatment moves in one direction."
        raise Unanswerable("NOT_ONE_SERIES", message, field="method")
    if (others := ~panel.is_ever_treated).any():
        panel = replace(
            panel.without(others),
            observed=np.asarray(panel.observed.all(axis=1, keepdims=True)),
            covariates=np.insert(panel.outcome[:, others, None], 0, 1, axis=1),
            covariate_names=tuple(map(str, panel.units[others])),
        )
    start, width = int(panel.starts[0]), len(panel.covariate_names)
    after = len(panel.times) - start
    if after > MAX_AFTER or width > MAX_CONTROLS:
        raise TooLarge(
            "PANEL_TOO_LARGE",
            f"A series may have {MAX_AFTER:,} periods from the start on and {MAX_CONTROLS} "
            f"controls, and this has {after:,} and {width:,}. Use longer periods, or fewer.",
        )
    panel = panel.during(slice(max(start - max(MAX_HISTORY, 2 * after), 0), None))
    history = panel.outcome[Timing.untreated_cells(panel, options) & (panel.treated.cumsum(0) == 0)]
    is_seen = np.any(panel.treated & panel.observed)
    if len(history) < MIN_HISTORY or not np.ptp(history) or not is_seen:
        raise Unanswerable(
            "TOO_FEW_PERIODS",
            f"One series needs {MIN_HISTORY} periods before treatment, not all alike, and one of "
            f"treatment. This has {len(history)} before. Add earlier periods, or untreated units.",
        )
    return panel


def forecast(timing: Timing, scale: Scale, progress: Progress) -> Summaries:
    panel, places = timing.panel, positions(np.array(timing.panel.moments))
    model, scale = _choose_model(timing, places, scale)
    models, past = [model], np.ptp(places[timing.untreated[:, 0]]) + 1
    # A season that has not yet come twice may be one year's accidents, so both views count alike.
    if (repeated := [one for one in model.seasons if 2 * one <= past]) != model.seasons:
        models.append(_fit(timing, places, model.offset is not None, repeated))
    points = [(one, *pair) for one in models for pair in likely_points(one.fit).items()]
    weights = timing.accumulate(timing.by_period(1.0 * timing.affected).toarray())
    on_grid = np.zeros((places[-1] + 1, len(rows := np.flatnonzero(weights.any(axis=1)))))
    on_grid[places] = weights[rows].T
    paths, variances = [], []
    for done, (model, point, _) in enumerate(points):
        progress("Forecasting the series", done / len(points))
        path, slopes = model.expect(fit := Posterior(model.fit.data, point))
        paths.append(path)
        # The smoother a trend, the more of its risk lies in turns that its past did not show.
        smoothness = SHARES[point[0]] * DAMPINGS[point[1]]
        variances.append((1 + smoothness) ** 2 * fit.variances(on_grid * slopes[:, None]))
    chances = np.array([chance for *_, chance in points]) / len(models)
    path, (model, point, _) = chances @ np.array(paths), points[int(chances.argmax())]
    # A mean of variances would be ruled by the least likely points, so it is one of errors.
    errors = chances @ np.sqrt(variances + ((np.array(paths) - path) @ on_grid) ** 2)

    starts, misses, factor = _made_up_starts(timing, model, point, places)
    squares, doubts = np.zeros((2, timing.count))
    squares[rows] = factor * errors**2
    if timing.options.is_series and model.own_columns < len(model.fit.coefficients):
        shared = _unseen_share(model, on_grid[:, OVERALL]) / 2
        path, doubts[rows] = path + shared * ~model.fit.data.is_known, (shared @ on_grid) ** 2
    gaps, cells = (panel.outcome - path[places, None]) * panel.observed, timing.cells()
    cells[~weights.any(axis=1)] = cells[[TREND, AFTERMATH]] = 0
    message = (
        "The control series moved far more than they ever had, and the past cannot show how much "
        "of that the outcome shares. The result allows for that. If all are like units that "
        "move together, give them as rows of a panel, with unit."
    )
    return Summaries(
        timing,
        scale,
        gaps,
        cells,
        weights @ gaps[:, 0],
        squares + doubts,
        np.full(timing.count, max(model.fit.rows / PERIODS_PER_FREEDOM, 3)),
        inference="forecast",
        placebos=largest_first(np.array(panel.times)[starts], misses, least=-1),
        notes=(Note("CONTROLS_SHIFT", message),) * bool(doubts[OVERALL] > squares[OVERALL]),
    )


def _choose_model(timing: Timing, places: Ints, scale: Scale) -> tuple[_Model, Scale]:
    """On a panel's scale, or else on that on which the untreated periods are likelier."""
    options, is_positive = timing.options, timing.panel.outcome[timing.untreated].min() >= 0
    if options.scale == "proportional" and not is_positive:
        raise not_positive(options)
    asked = options.scale if options.is_series else scale.name
    logged = {"auto": (False, True), "additive": (False,), "proportional": (True,)}[asked]
    models = [_fit(timing, places, one) for one in {bool(one and is_positive) for one in logged}]
    model = max(models, key=lambda one: one.likelihood)
    how = "by amounts" if model.offset is None else "in proportion to its level"
    reason = f"Its past is better described as moving {how}." if len(models) > 1 else scale.reason
    if lengths := " and ".join(f"{one:,.0f}" for one in model.seasons):
        reason += f" It repeats every {lengths} {timing.panel.period_name}s."
    return model, Scale(model.offset is not None, reason.strip())


def _fit(
    timing: Timing, places: Ints, is_logged: bool, seasons: list[float] | None = None
) -> _Model:
    panel, steps, is_known = timing.panel, places[-1] + 1, timing.untreated[:, 0]
    values = np.where(is_known[:, None], panel.outcome, np.nan)
    if panel.covariates is not None and len(panel.covariates) > 1:
        values = np.hstack([np.where(panel.observed, panel.covariates[:, 1:, 0], np.nan), values])
    lowest = np.nanmin(values, axis=0)
    offsets = (lowest == 0) * np.min(values, axis=0, where=values > 0, initial=1e300)
    np.log(values + offsets, out=values, where=is_logged & (lowest >= 0))
    centre = np.zeros(steps)
    jacobian = is_logged * values[is_known, -1].mean()
    if not timing.options.is_series and values.shape[1] > 1:
        centre[places] = np.nan_to_num(values[:, :-1].mean(axis=1))
        values = values[:, int(values.shape[1] == 2) :] - centre[places, None]
    centres = values[is_known].mean(axis=0)
    spreads = np.sqrt(np.mean(np.diff(values[is_known], axis=0) ** 2, axis=0)) + 1e-100
    grid, known = np.zeros((steps, values.shape[1])), np.zeros(steps, bool)
    grid[places], known[places] = np.nan_to_num(divide(values - centres, spreads)), is_known

    controls, outcome = grid[:, :-1], grid[:, -1]
    trend = np.array([FLAT if timing.options.is_series else 1 / FLAT**2])  # Units run parallel.
    parts = [((np.arange(steps) - places[is_known].mean())[:, None], trend)]
    if seasons is None:
        seasons = find_seasons(outcome, known, (panel.moments[-1] - panel.moments[0]) / places[-1])
    parts += [harmonics(length, steps) for length in seasons]
    own_columns = sum(len(variances) for _, variances in parts)
    if controls.size:  # Many controls say most through their mean, so that is shrunk by itself.
        both = [controls, controls.mean(axis=1, keepdims=True)][: controls.shape[1]]
        parts += [(one, np.ones(one.shape[1])) for one in both]
    columns, variances = zip(*parts, strict=True)
    data = Regression(np.column_stack([*columns, outcome]), known, np.concatenate(variances))
    fit = learn_variances(data, np.repeat(np.arange(len(parts)), list(map(len, variances))))
    likelihood = fit.likelihood - (fit.rows - 2) * (np.log(spreads[-1]) + jacobian)
    offset = offsets[-1] if is_logged else None
    return _Model(fit, centre + centres[-1], spreads[-1], offset, likelihood, seasons, own_columns)


def _unseen_share(model: _Model, weights: Floats) -> Floats:
    """[step]: how much more of a shock to the controls, if there is one, the outcome may share.

    Noise in the controls attenuates their slope, which matters little until they move as they never
    did. If they are as noisy as the outcome, the true slope is the ratio of their spreads (the
    reduced major axis). That and the fitted slope are taken to be as likely.
    """
    (columns, is_known, variances), own = model.fit.data, model.own_columns

    def fit(column: int, point: Point = SEEDS[0]) -> Posterior:
        alone = Regression(columns[:, [*range(own), column]], is_known, variances[:own])
        return Posterior(alone, point)

    mean = max((fit(-2, point) for point in SEEDS), key=lambda one: one.likelihood)
    shocks, slope = columns[:, -2] - sum(mean.predict()), model.fit.coefficients[own:].sum()
    if (weights @ shocks) ** 2 <= SHOCK**2 * mean.variances(weights[:, None])[0]:
        return 0 * shocks
    each = [fit(column).noise for column in range(own, max(columns.shape[1] - 2, own + 1))]
    ratio = np.sqrt(fit(-1).noise / np.mean(each))
    side = 1 if slope > -ratio / 3 else -1  # A slope near 0 has no sign to go by.
    return np.asarray(side * max(ratio - side * slope, 0) * shocks * model.expect(model.fit)[1])


def _made_up_starts(
    timing: Timing, model: _Model, point: Point, places: Ints
) -> tuple[Ints, Floats, float]:
    """Earlier periods, the mean gap from each one's forecast, and the factor by which the squares
    of those gaps exceed their variances. Each runs as long as the first spell, if there is room."""
    history = np.flatnonzero(timing.untreated[: timing.panel.starts[0], 0])
    spell = np.r_[timing.panel.treated[timing.panel.starts[0] :, 0], False].argmin()
    length, first = min(spell, len(history) // 3), max(len(history) // 3, 6)
    origins = np.unique(np.linspace(first, len(history) - length, MADE_UP_STARTS).astype(int))
    misses, ratios = np.zeros((2, len(origins)))
    for index, origin in enumerate(origins):
        window = history[origin : origin + length]
        at, (columns, is_known, variances) = places[window], model.fit.data
        is_earlier = is_known[: at[-1] + 1] & (np.arange(at[-1] + 1) < at[0])
        earlier = Posterior(Regression(columns[: at[-1] + 1], is_earlier, variances), point)
        path, slopes = model.expect(earlier)
        misses[index] = np.mean(timing.panel.outcome[window, 0] - path[at])
        weights = slopes * np.bincount(at) / length
        ratios[index] = misses[index] ** 2 / earlier.variances(weights[:, None])[0]
    independent = min(1 + np.ptp(origins) / length, len(origins))
    factor = (independent * ratios.mean() + PRIOR_STARTS) / (independent + PRIOR_STARTS)
    return history[origins], misses, float(factor)

"""What a treatment did to one series: the gap from a forecast made without the treated periods.

The forecast has a trend, seasons, any control series, and errors that last. How long they last is
never sure, so it is averaged over the possibilities. The same forecast is then made from made-up
starts in the series' own past, and the interval is widened if it missed those by more than it said.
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
    Point,
    Posterior,
    Regression,
    learn_variances,
    likely_points,
)
from causecast_models.effects.panel.timing import AFTERMATH, TREND, Timing
from causecast_models.errors import TooLarge, Unanswerable
from causecast_models.progress import Progress
from causecast_models.stats.influence import critical_value

MIN_HISTORY = 8
MAX_HISTORY = 2_500
"""Seven years of days. The history reaches back so far, or for twice as long as what follows."""
MAX_AFTER, MAX_CONTROLS = 2_500, 100
"""Periods from the start on, and columns. benchmarks/impact_limits.py times them."""
MADE_UP_STARTS = 24
PRIOR_STARTS = 2
"""The model's own variance counts as so many independent made-up starts. A judgement."""
FLAT = 1e6
"""The variance that leaves a coefficient to the data."""


class _Model(NamedTuple):
    """The fit of (f(y) - centre) / spread, where f adds `offset` and takes logs if proportional."""

    fit: Posterior
    centre: float
    spread: float
    offset: float | None
    likelihood: float
    seasons: list[float]

    def expect(self, fit: Posterior) -> tuple[Floats, Floats]:
        """[step]: the expected outcome, and its derivative with respect to the model's."""
        steady, cycle = fit.predict()
        known = fit.data.is_known
        expected = self.centre + self.spread * (steady + cycle * ~known)
        if self.offset is None:
            return expected, np.full(len(known), self.spread)
        # The exponential of a mean is too low for the mean, by Duan's (1983) smearing factor.
        outcomes = np.exp(self.centre + self.spread * fit.data.columns[known, -1])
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


def forecast(timing: Timing, progress: Progress) -> Summaries:
    panel, places = timing.panel, positions(np.array(timing.panel.moments))
    model, scale = _choose_model(timing, places)
    models = [model]
    # A season that has not yet come twice may be one year's accidents, so both views count alike.
    repeated = [
        one for one in model.seasons if 2 * one <= np.ptp(places[timing.untreated[:, 0]]) + 1
    ]
    if repeated != model.seasons:
        models.append(_fit(timing, places, scale.is_proportional, repeated))
    points = [(one, *pair) for one in models for pair in likely_points(one.fit).items()]
    weights = timing.accumulate(timing.by_period(1.0 * timing.affected).toarray())
    rows = np.flatnonzero(weights.any(axis=1))
    on_grid = np.zeros((places[-1] + 1, len(rows)))
    on_grid[places] = weights[rows].T
    paths, variances = [], []
    for done, (model, point, _) in enumerate(points):
        progress("Forecasting the series", done / len(points))
        path, slopes = model.expect(fit := Posterior(model.fit.data, point))
        paths.append(path)
        variances.append(fit.variances(on_grid * slopes[:, None]))
    chances = np.array([chance for *_, chance in points]) / len(models)
    path, best = chances @ np.array(paths), int(chances.argmax())
    errors = _mixture_errors(chances, (np.array(paths) - path) @ on_grid, np.array(variances))

    model, point, _ = points[best]
    starts, misses, factor = _made_up_starts(timing, model, point, places)
    gaps, cells = (panel.outcome - path[places, None]) * panel.observed, timing.cells()
    cells[~weights.any(axis=1)] = cells[[TREND, AFTERMATH]] = 0
    squares = np.zeros(timing.count)
    squares[rows] = np.maximum(errors**2, factor * variances[best])
    return Summaries(
        timing,
        scale,
        gaps,
        cells,
        weights @ gaps[:, 0],
        squares,
        np.full(timing.count, model.fit.rows - 2.0),
        inference="forecast",
        placebos=largest_first(np.array(panel.times)[starts], misses, least=-1),
    )


def _choose_model(timing: Timing, places: Ints) -> tuple[_Model, Scale]:
    """The scale on which the untreated periods are likelier."""
    asked, outcome = timing.options.scale, timing.panel.outcome[timing.untreated]
    if outcome.min() < 0 and asked == "proportional":
        raise not_positive(timing.options)
    logged = [False] * (asked != "proportional") + [True] * (asked != "additive")
    models = [_fit(timing, places, one) for one in logged if not one or outcome.min() >= 0]
    model = max(models, key=lambda one: one.likelihood)
    how = "by amounts" if model.offset is None else "in proportion to its level"
    reason = f"Its past is better described as moving {how}. " * (len(models) > 1)
    if lengths := " and ".join(f"{one:,.0f}" for one in model.seasons):
        reason += f"It repeats every {lengths} {timing.panel.period_name}s."
    return model, Scale(model.offset is not None, reason)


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
    centres = values[is_known].mean(axis=0)
    spreads = np.sqrt(np.mean(np.diff(values[is_known], axis=0) ** 2, axis=0))
    grid, known = np.zeros((steps, values.shape[1])), np.zeros(steps, bool)
    grid[places], known[places] = np.nan_to_num(divide(values - centres, spreads)), is_known

    controls, outcome = grid[:, :-1], grid[:, -1]
    parts = [((np.arange(steps) - places[is_known].mean())[:, None], np.array([FLAT]))]
    if seasons is None:
        seasons = find_seasons(outcome, known, (panel.moments[-1] - panel.moments[0]) / places[-1])
    parts += [harmonics(length, steps) for length in seasons]
    if controls.size:  # Many controls say most through their mean, so that is shrunk by itself.
        both = [controls, controls.mean(axis=1, keepdims=True)][: controls.shape[1]]
        parts += [(one, np.ones(one.shape[1])) for one in both]
    columns, variances = zip(*parts, strict=True)
    data = Regression(np.column_stack([*columns, outcome]), known, np.concatenate(variances))
    fit = learn_variances(data, np.repeat(np.arange(len(parts)), list(map(len, variances))))
    jacobian = (fit.rows - 2) * (np.log(spreads[-1]) + is_logged * centres[-1])
    offset = offsets[-1] if is_logged else None
    return _Model(fit, centres[-1], spreads[-1], offset, fit.likelihood - jacobian, seasons)


def _mixture_errors(chances: Floats, shifts: Floats, variances: Floats) -> Floats:
    """The standard errors of normal intervals that hold 95% of each mixture, found by bisection.
    A mixture's own variance is ruled by its least likely parts."""
    from scipy.special import ndtr

    spreads = np.sqrt(variances)
    margins = step = np.max(np.abs(shifts) + 2 * spreads, axis=0)
    for _ in range(20):
        held = chances @ (ndtr((margins - shifts) / spreads) - ndtr((-margins - shifts) / spreads))
        margins = margins + np.sign(0.95 - held) * (step := step / 2)
    return np.asarray(margins / critical_value(0.95))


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

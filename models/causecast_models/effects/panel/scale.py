"""Whether untreated units move by equal amounts or in equal proportions.

Tukey's (1949) one degree of freedom for non-additivity decides. With a_i the units' sizes, b_t the
periods' effects and a their mean size, the residuals of a_i + b_t are regressed on

    (a_i - a) b_t / a

The slope is 0 if all move by equal amounts, and 1 if each moves in proportion to its size.
"""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.effects.panel.data import Panel, divide, evenly
from causecast_models.effects.panel.options import ImpactOptions
from causecast_models.effects.panel.timing import Timing
from causecast_models.effects.panel.two_way import fit_additive, fit_multiplicative
from causecast_models.errors import InvalidInput

MAX_UNITS = 250
"""Of the treated, and of the controls. More would cost time and decide the same."""
UNEQUAL_SIZES = 2.0
"""The ratio of a large unit's usual outcome to a small one's. A judgement."""
SEPARATION = 4
"""In standard errors. Slopes so far apart are mistaken for each other about once in 40 times."""
MAX_MISFIT = 0.2
"""Of the way from the chosen scale to the other. A judgement."""
MIN_SIZE = 0.01
"""Of the median size. It stands in for a size of 0, which nothing can be divided by."""


@dataclass(frozen=True)
class Scale:
    is_proportional: bool = False
    reason: str = ""
    exponent: float = 0.0
    """The power of a unit's size with which the variance of its noise grows."""
    at_stake: float = 0.0
    """How far the other scale would move the estimate, unless the untreated cells rule it out."""

    @property
    def name(self) -> str:
        return "proportional" if self.is_proportional else "additive"

    @property
    def manner(self) -> str:
        return "in equal proportions" if self.is_proportional else "by equal amounts"

    def sizes(self, timing: Timing) -> Floats:
        """[unit]: by what each outcome is divided, so that all move by equal amounts."""
        return _early_sizes(timing) if self.is_proportional else np.ones(len(timing.panel.units))

    def noise(self, timing: Timing) -> Floats:
        """[unit]: up to a factor, the standard deviation of the noise that `sizes` leave out."""
        if self.is_proportional or not self.exponent:
            return np.ones(len(timing.panel.units))
        return _early_sizes(timing) ** (self.exponent / 2)


def choose_scale(panel: Panel, options: ImpactOptions, cells: Bools) -> Scale:
    """From these untreated cells. A named method has the textbook's scale by default."""
    named = {"auto": "auto", "regression": "auto", "series": "auto", "counts": "proportional"}
    asked = named.get(options.method, "additive") if options.scale == "auto" else options.scale
    if not panel.is_positive:
        if asked == "proportional":
            raise not_positive(options)
        return Scale()
    sizes = divide(np.sum(panel.outcome * cells, axis=0), cells.sum(axis=0))
    # A group's mean of a yes-or-no outcome lies between the two.
    is_chance = panel.outcome.max() <= 1 and (options.group or not (panel.outcome % 1).any())
    if is_chance or np.sum(sizes > 0) < 2:
        return Scale(asked == "proportional")

    sides = (np.flatnonzero((sizes > 0) & (panel.is_ever_treated == one)) for one in (True, False))
    chosen = np.concatenate([side[evenly(sizes[side], MAX_UNITS)] for side in sides])
    sample, sizes, cells = panel.take(chosen), sizes[chosen], cells[:, chosen]
    fits = fit_additive(sample.outcome, cells / sizes), fit_multiplicative(sample.outcome, cells)[0]
    exponent = _noise_exponent(sample, cells, sizes, fits)
    slope, error = _tukey(sample.outcome, cells / sizes**exponent)
    # The slope is an elasticity at the size that the weights favour. These are at the mean size.
    ratio = sizes.mean() / np.average(sizes, weights=sizes**-exponent)
    limits = np.clip([slope - 2 * error, slope + 2 * error], 0, 1)
    least, most = limits * ratio / (1 + limits * (ratio - 1))
    if SEPARATION * error < 1:
        found = bool(max(slope, least) > 0.5)
        reason = f"Large and small units move {Scale(found).manner} while they are untreated."
    elif found := exponent > 0.5:
        reason = "Larger units vary more, so changes are compared in proportion."
    else:
        reason = "Nothing shows that larger units move more, so changes are compared as amounts."
    is_proportional = found if asked == "auto" else asked == "proportional"
    is_missed = (1 - most if is_proportional else least) > MAX_MISFIT
    is_doubtful = options.scale == "auto" and (is_missed or SEPARATION * error >= 1)
    weights = sample.treated & sample.observed & cells.any(axis=1, keepdims=True)
    stake = np.sum((fits[1] - fits[0]) * weights) / max(weights.sum(), 1)
    return Scale(is_proportional, reason * (asked == "auto"), exponent, abs(stake) * is_doubtful)


def not_positive(options: ImpactOptions) -> InvalidInput:
    message = "The outcome is negative in some rows, so it cannot move in proportion."
    field = "method" if options.method == "counts" else "scale"
    return InvalidInput("NOT_A_COUNT", f"{message} Leave out {field}.", field=field)


def _noise_exponent(panel: Panel, cells: Bools, sizes: Floats, fits: tuple[Floats, ...]) -> float:
    """0 for noise of one size, 1 for counts, and 2 for noise in proportion to size. It is 0 too if
    the units are alike in size, or the slope is within two standard errors of 0."""
    treated = sizes[panel.is_ever_treated]
    usual = [*np.quantile(sizes, [0.1, 0.9]), np.mean(treated if treated.size else sizes)]
    squares = np.min([np.sum((panel.outcome - one) ** 2 * cells, axis=0) for one in fits], axis=0)
    is_used = (squares > 0) & (cells.sum(axis=0) > 1)
    if max(usual) < UNEQUAL_SIZES * min(usual) or (is_used.sum() < 3 and len(sizes) > 2):
        return 0.0
    if len(sizes) == 2:  # Two units share their residuals, so each shows its noise by itself.
        own = np.sum(np.diff(panel.outcome[cells.all(axis=1)], axis=0) ** 2, axis=0)
        if panel.variances is not None:
            own = np.sum(panel.variances * cells, axis=0) / cells.sum(axis=0) * panel.weights
        ratios = np.diff(np.log([own + 1e-300, sizes]))
        return float(np.clip(ratios[0, 0] / ratios[1, 0], 0, 2))
    logs = np.log([sizes[is_used], squares[is_used] / (cells.sum(axis=0)[is_used] - 1)])
    x, y = logs - logs.mean(axis=1, keepdims=True)
    slope = float(divide(x @ y, x @ x))
    is_clear = slope**2 * (x @ x) * (len(x) - 2) > 4 * np.sum((y - slope * x) ** 2)
    return float(np.clip(slope, 0, 2)) * bool(is_clear)


def _tukey(outcome: Floats, weights: Floats) -> tuple[float, float]:
    """The slope, and its standard error with units as clusters."""
    fitted, by_period = fit_additive(outcome, weights), weights.sum(axis=1)
    levels = by_period @ fitted / by_period.sum()
    size = np.average(levels, weights=weights.sum(axis=0))
    moves, residuals = fitted[:, 0] - levels[0], outcome - fitted
    product = np.outer(moves, levels / size)
    product -= fit_additive(product, weights)
    information = np.sum(weights * product**2, axis=0)
    freedom = np.count_nonzero(weights) - np.count_nonzero(by_period) - len(levels)
    if freedom < 1 or not information.sum() > 1e-12 * np.sum(weights * residuals**2):
        return 0.0, np.inf
    slope = np.sum(weights * product * residuals) / information.sum()
    residuals -= slope * product
    noise = np.sum(weights * residuals**2) / freedom
    scores = np.sum(weights * product * residuals, axis=0)
    error = np.sqrt(max(scores @ scores, noise * information.sum())) / information.sum()
    # Noise in the periods' effects attenuates the slope, by their reliability.
    reliability = 1 - divide(noise * (np.count_nonzero(by_period) - 1), by_period @ moves**2)
    return (slope / reliability, error / reliability) if reliability > 0.5 else (0.0, np.inf)


def _early_sizes(timing: Timing) -> Floats:
    """[unit]: each one's level before any was treated, or else in its own untreated periods."""
    panel, untreated = timing.panel, Timing.untreated_cells(timing.panel, timing.options)
    is_early = np.arange(len(panel.times)) < panel.starts[0] - timing.options.anticipation
    cells = untreated & (is_early[:, None] | ~untreated[is_early].any(axis=0))
    periods = fit_multiplicative(panel.outcome, untreated)[0].mean(axis=1)
    sizes = divide(np.sum(panel.outcome * cells, axis=0), periods @ cells)
    return np.maximum(sizes, MIN_SIZE * np.median(sizes[sizes > 0]) if sizes.any() else 1)

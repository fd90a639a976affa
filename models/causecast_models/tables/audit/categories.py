"""Whole numbers that are labels, such as hospitals 1 to 12, and must not be fitted as a slope.

Other columns vary smoothly with an amount, so its neighbouring values have similar means. With
codes they do not. Indicators can fit any slope too, so reading an amount as a category is safe.
Only an id with too many levels to adjust for is refused.
"""

from collections.abc import Iterator

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.errors import InvalidInput, quote
from causecast_models.notes import Note
from causecast_models.stats.design import invert
from causecast_models.stats.encoding import sum_by
from causecast_models.tables.audit.columns import Column
from causecast_models.tables.audit.groups import SMOOTH, Intraclass, cross
from causecast_models.tables.audit.units import MANY_UNITS
from causecast_models.tables.audit.view import View

# These are judgements. docs/benchmarks/effects.md has the error rates that they lead to.
SHIFT = 1.0
"""In standard errors: the least change in an estimate that counts."""
Z_EACH = 2.0
Z_ANY = 5.0
MIN_CORRELATION = 0.05
MAX_LEVELS = 200
ROWS_PER_LEVEL = 10
LEVELS_PER_KNOT = 3
MAX_KNOTS = 20
MAX_KURTOSIS = 2.4
"""Of ids: halfway from a uniform distribution's 1.8 to a normal one's 3."""


def find_categories(view: View, amounts: set[str], clusters: Ints | None) -> dict[str, Note]:
    """The covariates to read as categories, among those not known to be `amounts`."""
    found = judge_categories(view, amounts, clusters)
    return {column.name: _note(column, finding) for column, finding in found}


def judge_categories(
    view: View, amounts: set[str], clusters: Ints | None
) -> Iterator[tuple[Column, str]]:
    """Each such column, with the evidence."""
    judge = _shifts_estimate if view.treatment else _moves_another
    screen, most = view.screen, len(view) / 4
    if not view.treatment:
        most = min(most, MANY_UNITS)  # With more, it is an amount or an id.
    for column, screened in zip(view.covariates, screen.covariates, strict=True):
        if column.levels is not None or column.name in amounts or not screened.is_whole:
            continue
        if not 3 <= len(screened.distinct[1]) <= most:
            continue
        if has_tails(screened) and _has_too_many_levels(screened):
            continue
        if screen is not view and not (judge(screen, screened, None, 0) and column.is_whole):
            continue
        if evidence := judge(view, column, clusters, 1):
            values = f"The {len(column.distinct[1]):,} values of {quote(column.name)}"
            yield column, f"{values} act as labels, not amounts: {evidence}."


def _has_too_many_levels(column: Column) -> bool:
    return len(column.distinct[1]) > min(MAX_LEVELS, len(column.values) / ROWS_PER_LEVEL)


def has_tails(column: Column) -> bool:
    """Ids fill their range evenly, while an amount thins out at one end or both."""
    deviations = column.known - column.known.mean()
    return bool(np.mean(deviations**4) > MAX_KURTOSIS * np.mean(deviations**2) ** 2)


def _note(column: Column, finding: str) -> Note:
    name = quote(column.name)
    if _has_too_many_levels(column):
        raise InvalidInput(
            "MAY_BE_CATEGORIES",
            f"{finding} So many levels may be too many to adjust for. Settle it with "
            f"categorical=[{name}] or numeric=[{name}], or leave the column out if it is an id.",
            field="categorical",
        )
    message = f"{finding} It was read as a category; numeric=[{name}] reads it as an amount."
    return Note("READ_AS_CATEGORY", message)


def _shifts_estimate(view: View, column: Column, clusters: Ints | None, strictness: int) -> str:
    """With r and e the residuals of treatment and outcome, and bars for their levels' means,
    indicators would change the slope by sum(n r_bar e_bar) / sum((r - r_bar)^2)."""
    (arms, outcome), codes = view.residuals, column.distinct[0]
    alike = _intraclass(_less_curve(np.vstack([arms, outcome]), codes), codes, clusters)
    counts = np.maximum(np.bincount(codes + 1), 1)
    for index, arm in enumerate(arms):
        z, smoothness = alike.z[[index, -1]], alike.smoothness[[index, -1]]
        if (z.min() < Z_EACH and z[1] < Z_ANY) or np.average(smoothness, weights=z**2) > SMOOTH:
            continue
        own, other = np.bincount(codes + 1, arm), np.bincount(codes + 1, outcome)
        if (within := arm @ arm - own @ (own / counts)) < 0.1 * (arm @ arm):
            continue  # The treatment was given to whole levels, which makes them clusters.
        error = np.linalg.norm(arm * outcome) / (arm @ arm)
        if (shift := abs(own @ (other / counts)) / within / error) > SHIFT * strictness:
            return (
                "the treatment and the outcome both jump from one to the next, and a line through "
                f"them would move the estimate by about {shift:.1f} standard errors"
            )
    return ""


def _less_curve(values: Floats, codes: Ints) -> Floats:
    """[variable, row], less a linear spline in the levels' order. Any amount may act along a curve,
    so only what a curve leaves is evidence of labels."""
    counts = np.bincount(codes + 1)[1:]
    knots = np.linspace(0, len(counts) - 1, min(len(counts) // LEVELS_PER_KNOT, MAX_KNOTS))
    if len(knots) < 3:
        return values
    basis = np.array([np.interp(range(len(counts)), knots, one) for one in np.eye(len(knots))])
    sums = sum_by(codes + 1, values)[:, 1:]
    curves = sums @ basis.T @ invert((basis * counts) @ basis.T) @ basis
    return np.asarray(values - curves[:, codes] * (codes >= 0))


def _moves_another(view: View, column: Column, clusters: Ints | None, strictness: int) -> str:
    (values, names), line = view.variables, column.features(1)
    rest = values - values @ line.T @ line / len(view)
    alike = _intraclass(rest, column.distinct[0], clusters)
    is_material = alike.correlation * rest.var(axis=1) > MIN_CORRELATION * strictness
    z = alike.z * (alike.is_rough & is_material)
    for index in np.argsort(-z)[: np.sum(z > Z_ANY)]:
        if _zigzags(values[index], column.distinct[0]):
            return f"{quote(names[index])} jumps up and down from one to the next"
    return ""


def _zigzags(values: Floats, codes: Ints) -> bool:
    """Whether the levels' means turn more often than a curve's do, as far as can be seen. A graph
    or a network follows a bend by itself."""
    counts = np.bincount(codes + 1)[1:]
    means, squares = (np.bincount(codes + 1, one)[1:] / counts for one in (values, values**2))
    variances = np.maximum(squares - means**2, np.average(squares - means**2, weights=counts))
    z = np.diff(means) / np.sqrt((variances / counts)[1:] + (variances / counts)[:-1] + 1e-12)
    turns = np.count_nonzero(np.diff(np.sign(z[np.abs(z) > Z_EACH])))
    return bool(turns >= (1 if len(counts) <= 4 else 2))


def _intraclass(values: Floats, codes: Ints, clusters: Ints | None) -> Intraclass:
    """A cluster's rows count once in each level, unless the levels are the clusters."""
    if clusters is not None and (cells := cross(codes, clusters)).max() > 1.5 * codes.max():
        values = sum_by(cells, values)
        codes = codes[np.unique(cells, return_index=True)[1]]
    return Intraclass.of(values, codes)

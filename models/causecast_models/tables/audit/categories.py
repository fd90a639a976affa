"""Whole numbers that are names, such as hospitals 1 to 12, and that a line would misread.

An amount moves other columns smoothly, so neighbouring values have like means. Codes do not. A
category holds every line as a special case, so reading one as such is safe, and needs no refusal.
"""

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.errors import InvalidInput, quote
from causecast_models.notes import Note
from causecast_models.tables.audit.columns import Column
from causecast_models.tables.audit.groups import SMOOTH, Likeness, cross
from causecast_models.tables.audit.view import View

# These are judgements. docs/benchmarks/effects.md has the error rates that they lead to.
SHIFT = 1.0
"""In standard errors: the least change in an estimate that counts."""
Z_EACH = 2.0
Z_ANY = 5.0
LEAST_CORRELATION = 0.02
MOST_LEVELS = 200
ROWS_PER_LEVEL = 10


def find_categories(view: View, amounts: set[str], clusters: Ints | None) -> dict[str, Note]:
    """The covariates to read as categories, among those not known to be `amounts`."""
    judge = _shifts_estimate if view.treatment else _moves_another
    screen, found = view.screen, {}
    for column, screened in zip(view.covariates, screen.covariates, strict=True):
        if column.levels is not None or column.name in amounts or not screened.is_whole:
            continue
        if not 3 <= len(screened.distinct[1]) <= len(view) / 4:
            continue
        if screen is not view and not (judge(screen, screened, None, 0) and column.is_whole):
            continue
        if evidence := judge(view, column, clusters, 1):
            found[column.name] = _note(column, evidence)
    return found


def _note(column: Column, evidence: str) -> Note:
    name, levels = quote(column.name), len(column.distinct[1])
    finding = f"The {levels:,} values of {name} act as labels, not amounts: {evidence}."
    if levels > min(MOST_LEVELS, len(column.values) / ROWS_PER_LEVEL):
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
    likeness = _likeness(np.vstack([arms, outcome]), codes, clusters)
    counts = np.maximum(np.bincount(codes + 1), 1)
    for index, arm in enumerate(arms):
        z, smoothness = likeness.z[[index, -1]], likeness.smoothness[[index, -1]]
        if z.min() < Z_EACH or np.average(smoothness, weights=z**2) > SMOOTH:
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


def _moves_another(view: View, column: Column, clusters: Ints | None, strictness: int) -> str:
    (values, names), line = view.variables, column.features(1)
    values = values - values @ line.T @ line / len(view)
    likeness = _likeness(values, column.distinct[0], clusters)
    is_material = likeness.correlation * values.var(axis=1) > LEAST_CORRELATION * strictness
    z = likeness.z * (likeness.is_rough & is_material)
    return f"{quote(names[z.argmax()])} jumps from one to the next" if z.max() > Z_ANY else ""


def _likeness(values: Floats, codes: Ints, clusters: Ints | None) -> Likeness:
    """A cluster's rows count once in each level, unless the levels are the clusters."""
    if clusters is not None and (cells := cross(codes, clusters)).max() > 1.5 * codes.max():
        values = np.array([np.bincount(cells, one) for one in values])
        codes = codes[np.unique(cells, return_index=True)[1]]
    return Likeness.of(values, codes)

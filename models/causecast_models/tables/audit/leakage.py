"""Covariates that are the outcome in another form. Adjusting for one takes the effect away."""

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.errors import InvalidInput, listing, quote
from causecast_models.tables.audit.categories import ROWS_PER_LEVEL
from causecast_models.tables.audit.columns import Column
from causecast_models.tables.audit.view import View

# These are judgements. docs/benchmarks/effects.md has the error rates that they lead to.
SCREEN_CORRELATION = 0.2
SAME_RANKS = 0.9995
"""Adult height, as steady as any baseline, has a rank correlation of about 0.99 with itself."""
EXACT_FIT = 1e-3
"""The usual residual, as a share of the outcome's usual deviation."""
Z_EFFECT = 4
MIN_OFF_MODE = 10
ROWS_AT_CUT = 5
MAX_ROWS = 4_000


def refuse_leaks(view: View, baseline: set[str]) -> None:
    view = view.screen
    assert view.outcome
    name, outcome = quote(view.outcome.name), view.outcome.features(1)[0]
    correlations = dict(zip((one.name for one in view.amounts), view.matrix @ outcome, strict=True))
    for column in view.covariates:
        if column.name in baseline or not len(column.known):
            continue
        # With few rows to a level, any column could be put in the outcome's order.
        if len(column.levels or ()) > max(len(view) / ROWS_PER_LEVEL, 2):
            continue
        if abs(correlations.get(column.name, np.inf)) < SCREEN_CORRELATION * len(view):
            continue
        if evidence := describe_copy(_in_order_of(column, outcome), view.outcome, view.treatment):
            raise _refusal([column.name], f"{quote(column.name)} {evidence} the outcome {name}")
    if view.treatment and (parts := [n for n in _exact_parts(view, outcome) if n not in baseline]):
        raise _refusal(parts, f"The outcome {name} is a weighted sum of the covariates")


def _in_order_of(column: Column, outcome: Floats) -> Column:
    """Words have no order, so bands such as "low" and "high" take that of their mean outcomes."""
    if column.levels is None:
        return column
    codes = column.distinct[0] + 1
    means = np.bincount(codes, outcome) / np.maximum(np.bincount(codes), 1)
    ranks = means.argsort().argsort()
    return Column(column.name, np.where(column.gaps, np.nan, ranks[codes]))


def _refusal(names: list[str], finding: str) -> InvalidInput:
    return InvalidInput(
        "OUTCOME_AS_COVARIATE",
        f"{finding}, so adjusting would take away any effect. Leave out {listing(names)} or, if "
        f"measured before the treatment, say so with baseline=[{listing(names)}].",
        field="baseline",
    )


def describe_copy(column: Column, outcome: Column, treatment: Column | None) -> str:
    """How one column is a form of the other, if it is. Ranks see through any change of scale."""
    rows = np.flatnonzero(~(column.gaps | outcome.gaps))
    rows = rows[:: -(-len(rows) // MAX_ROWS) or 1]
    pair = column.take(rows), outcome.take(rows)
    if min(len(rows) - one.distinct[1].max(initial=0) for one in pair) < MIN_OFF_MODE:
        return ""
    own, other = map(_ranks, pair)
    if abs(correlation := own @ other) > SAME_RANKS:
        rest = other - correlation * own
        # A baseline leaves the treatment something to explain, and a copy leaves nothing.
        arm = treatment.take(rows).features(1)[0] * rest if treatment else 0 * rest
        if abs(arm.sum()) <= Z_EFFECT * np.linalg.norm(arm) + 1e-9:
            return f"has a rank correlation of {correlation:.4f} with"
    coarse, fine = sorted(pair, key=lambda one: len(one.distinct[1]))
    if treatment and _is_cut_from(coarse, fine):
        return "is a rounded or grouped form of" if coarse is pair[0] else "decides, by cut-offs,"
    return ""


def _ranks(column: Column) -> Floats:
    codes, counts = column.distinct
    ranks = (np.cumsum(counts) - counts / 2 - len(codes) / 2)[codes]
    return np.asarray(ranks / np.linalg.norm(ranks))


def _is_cut_from(coarse: Column, fine: Column) -> bool:
    """Whether `coarse` steps one way as `fine` rises, at places where `fine` has no gap. A strong
    cause of `fine` can also set its groups apart, but few rows then lie between them."""
    order = np.lexsort((coarse.values, fine.values))
    values, codes = fine.values[order], coarse.distinct[0][order]
    steps = np.diff(codes)
    cuts = np.flatnonzero(steps)
    if (steps.min() < 0 < steps.max()) or (values[cuts] == values[cuts + 1]).any():
        return False
    ends = np.clip([cuts + 1 - ROWS_AT_CUT, cuts + ROWS_AT_CUT], 0, len(values) - 1)
    within = values - (np.bincount(codes, values) / np.bincount(codes))[codes]
    are_steps = len(cuts) >= ROWS_AT_CUT and np.median(np.diff(values)[cuts]) < within.std() / 2
    return bool(are_steps or np.median(values[ends[1]] - values[ends[0]]) < within.std())


def _exact_parts(view: View, outcome: Floats) -> list[str]:
    """The covariates that add up to the outcome, as a weight before and after do to a gain."""
    if len(view) < 5 * len(view.amounts) or not view.amounts:
        return []
    slopes = view.slopes(outcome)
    errors, deviations = abs(outcome - slopes @ view.matrix), abs(outcome - np.median(outcome))
    if np.quantile(errors, 0.9) >= EXACT_FIT * np.quantile(deviations, 0.9):
        return []
    return [one.name for one, slope in zip(view.amounts, slopes, strict=True) if abs(slope) > 0.05]

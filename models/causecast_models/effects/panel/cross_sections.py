"""Repeated cross-sections: new rows in every period, from the same groups.

Each group's mean in each period becomes a cell of a panel, whose units are the groups. Errors are
then clustered by group, as treatment was. Two groups alone cannot show how groups vary, so their
errors come from the rows.
"""

from dataclasses import replace

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.effects.panel.data import Panel, divide
from causecast_models.effects.panel.fit import Summaries
from causecast_models.effects.panel.scale import Scale
from causecast_models.effects.panel.timing import Timing
from causecast_models.errors import Unanswerable
from causecast_models.notes import Note
from causecast_models.stats.design import invert


def cell_means(
    panel: Panel, cells: Ints, outcome: Floats, weights: Floats, columns: Floats
) -> tuple[Panel, Bools]:
    """The panel with its outcome and weights, and which `columns` describe whole cells.

    The others describe rows, and a change in them would pass for an effect. So their part in the
    outcome, by least squares within cells, is taken out first (Donald and Lang 2007).
    """
    shape, size = panel.observed.shape, panel.observed.size
    totals, rows = np.bincount(cells, weights, size), np.bincount(cells, minlength=size)
    shares = weights / totals[cells]

    def within(values: Floats) -> Floats:
        return np.asarray(values - np.bincount(cells, shares * values, size)[cells])

    centred = columns - columns.mean(axis=1, keepdims=True)
    varying = np.array([within(column) for column in centred])
    is_shared = varying.var(axis=1) <= 1e-12 * centred.var(axis=1)
    if len(varying := varying[~is_shared]):
        slopes = invert(varying * weights @ varying.T) @ (varying * weights @ outcome)
        outcome = outcome - slopes @ centred[~is_shared]
    squares = np.bincount(cells, (shares * within(outcome)) ** 2, size)
    pooled = divide(squares @ rows**2, np.maximum(rows - 1, 0).sum())
    return replace(
        panel,
        outcome=np.asarray(np.bincount(cells, shares * outcome, size), float).reshape(shape),
        variances=np.where(rows > 1, divide(squares * rows, rows - 1), pooled).reshape(shape),
        given_weights=totals.reshape(shape).sum(axis=0) / panel.observed.sum(axis=0),
    ), is_shared


def are_beyond_rows(gaps: Floats, variances: Floats) -> bool:
    """Whether three or more periods' gaps vary by more than their rows explain, at the 5% level."""
    from scipy.special import chdtrc

    if len(gaps) < 3:
        return False
    return bool(chdtrc(len(gaps) - 1, len(gaps) * gaps.var() / (variances.mean() + 1e-300)) < 0.05)


def two_groups(timing: Timing, scale: Scale) -> Summaries:
    """The textbook difference in differences, of every untreated period and the treated ones."""
    panel, before = timing.panel, timing.untreated
    assert panel.variances is not None
    (treated, control), noise = np.hsplit(panel.outcome, 2), np.hsplit(panel.variances, 2)
    shape = control if scale.is_proportional else np.ones_like(control)
    if not (shape[before].sum() > 0 and timing.treated.any() and panel.variances.any()):
        raise Unanswerable(
            "TOO_FEW_CONTROLS",
            "Two groups can be compared only if both have several rows in some period before "
            "treatment and in some period of it.",
        )
    shift = (treated - control)[before].sum() / shape[before].sum()
    gaps = (treated - control - shift * shape) * timing.own(panel.observed)
    variances = noise[0] + (1 + shift * scale.is_proportional) ** 2 * noise[1]
    freedom = np.inf
    if are_beyond_rows(gaps[before], variances[before]):
        freedom = before.sum() - 1.0
        variances += gaps[before].var(ddof=1) - variances[before].mean()
    pull = timing.total(shape) / shape[before].sum()
    of_shift = pull**2 * variances[before].sum() - 2 * pull * timing.total(variances * before)
    message = (
        "With two groups, the interval takes the rows as independent, or else their periods. It "
        "leaves out any lasting change in one group alone, so it may be far too narrow."
    )
    return Summaries(
        timing,
        scale,
        gaps,
        timing.cells(),
        timing.total(gaps),
        np.maximum(timing.total(variances, power=2) + of_shift, 0),
        np.full(timing.count, freedom),
        inference="rows",
        notes=(Note("TWO_GROUPS", message),),
    )

"""Balance beyond the means: in each covariate's whole distribution, and in products of two."""

from typing import NamedTuple

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.effects.binary.balance import (
    FALSE_ALARMS,
    POOR_BALANCE,
    advice,
    beyond_chance,
)
from causecast_models.effects.binary.options import StudyOptions
from causecast_models.effects.binary.results import ProductBalance
from causecast_models.effects.binary.thinned import Thinned
from causecast_models.effects.inference import effective_size
from causecast_models.errors import quote
from causecast_models.notes import Note

MAX_PRODUCTS = 5
GROSS_GAP = 0.25
"""Between distribution functions: a quarter of one arm then has no counterpart in the other."""


class Comparison(NamedTuple):
    gaps: list[float | None]
    """Kolmogorov and Smirnov's statistic, for each column that is not binary."""
    products: tuple[ProductBalance, ...]
    """The least balanced squares and products of the covariates' ranks."""
    notes: list[Note]


def compare_distributions(thinned: Thinned, options: StudyOptions) -> Comparison:
    sample, design = thinned.sample, thinned.sample.design
    used = np.flatnonzero(thinned.weights)
    control, treated = (thinned.weights * arm / (thinned.weights @ arm) for arm in sample.arms)
    contrast, both = (treated - control)[used], (np.abs(treated) + np.abs(control))[used]
    both /= both.sum()
    ranks, gaps = np.empty((len(design.names), len(used))), np.zeros(len(design.names))
    for index, column in enumerate(design.matrix[1:, used]):
        levels = np.unique(column, return_inverse=True)[1]
        shares = np.bincount(levels, both)
        ranks[index] = (shares.cumsum() - shares / 2 - 0.5)[levels]
        gaps[index] = np.abs(np.bincount(levels, contrast).cumsum()).max()
    gaps[design.is_binary] = 0
    products, count = _products(ranks, contrast, both, thinned)

    units = np.arange(len(control)) if sample.clusters is None else sample.clusters
    sizes = [effective_size(np.asarray(np.bincount(units, one))) for one in (control, treated)]
    # The Dvoretzky-Kiefer-Wolfowitz bound on what chance gives, over all the columns.
    chance = np.sqrt(np.log(2 * len(gaps) / FALSE_ALARMS + 1) / 2 * sum(1 / one for one in sizes))
    # Given an outcome, a model of it tells which of the lesser differences matter.
    gap_limit = max(chance, GROSS_GAP if options.outcome else POOR_BALANCE)
    product_limit = np.inf if options.outcome else max(beyond_chance(sizes, count), POOR_BALANCE)
    finding = ""
    if gaps.max(initial=0) > gap_limit:
        name, gap = quote(design.names[gaps.argmax()]), gaps.max()
        finding = f"distributions of {name} still differ, by up to {gap:.0%} of their rows"
    elif products and abs(difference := products[0].smd_after) > product_limit:
        name = quote(products[0].term)
        finding = f"{name} still differs, by {difference:+.2f} standard deviations"
    message = f"After adjustment the arms' {finding}. {advice(is_learned=options.is_learned)}"
    shown = [None if design.is_binary[at] else float(gap) for at, gap in enumerate(gaps)]
    return Comparison(shown, products, [Note("UNEQUAL_SPREAD", message)] if finding else [])


def _products(
    ranks: Floats, contrast: Floats, both: Floats, thinned: Thinned
) -> tuple[tuple[ProductBalance, ...], int]:
    """With the number that were compared. Ranks keep a long tail's few rows from deciding."""
    design, squares = thinned.sample.design, ranks * ranks
    variances = (squares * both) @ squares.T - ((ranks * both) @ ranks.T) ** 2
    differences = (ranks * contrast) @ ranks.T / np.sqrt(np.maximum(variances, 1e-12))
    # A binary column's square, or its product with another level's column, is only a mean again.
    columns = np.array([name.partition("=")[0] for name in design.names])
    is_new = ~(np.equal.outer(columns, columns) & design.is_binary) & (variances > 1e-12)
    left, right = np.nonzero(np.triu(is_new))
    found: dict[float, ProductBalance] = {}
    for place in np.argsort(-np.abs(differences[left, right]).round(9), kind="stable"):
        one, other = design.names[left[place]], design.names[right[place]]
        difference = float(differences[left[place], right[place]])
        term = f"{one}^2" if one == other else f"{one}:{other}"
        # The two levels of a category give the same product, but for its sign.
        found.setdefault(round(abs(difference), 9), ProductBalance(term, difference))
        if len(found) == MAX_PRODUCTS:
            break
    return tuple(found.values()), len(left)

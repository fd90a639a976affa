"""Squares and products of covariates that confound a model which is linear in them.

Leaving out a term biases an estimate by about z_t z_y / sqrt(n) standard errors, where z_t and z_y
are its score statistics in the models of the treatment and of the outcome (Cochran's formula for
an omitted variable). A few matrix products give these for every pair of columns at once.
"""

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.effects.sample import Sample
from causecast_models.errors import listing
from causecast_models.notes import Note
from causecast_models.stats.design import Design, invert

# These three are judgements. The benchmarks check the coverage that they lead to.
LARGEST_BIAS = 0.25
"""In standard errors. It costs a 95% interval under one point of coverage."""
LEAST_STATISTIC = 2
MOST_PRODUCTS = 10

Pair = tuple[int, int]
"""Two rows of a design's matrix."""


def additive_residuals(sample: Sample, treatment: Floats, weights: Floats) -> Floats:
    """Of the outcome, by least squares on the covariates and these columns, [column, row], which
    describe the treatment. Each is multiplied by the root of its row's weight."""
    design, roots = sample.design, np.sqrt(weights)
    outcome = sample.outcome - sample.outcome.mean()
    gram = np.zeros((len(design.matrix) + len(treatment) + 1,) * 2)
    for rows in design.blocks():
        block = np.vstack([design.matrix[:, rows], treatment[:, rows], outcome[rows]]) * roots[rows]
        gram += block @ block.T
    own, added = np.split(invert(gram[:-1, :-1]) @ gram[:-1, -1], [len(design.matrix)])
    return np.asarray(roots * (outcome - own @ design.matrix - added @ treatment))


def confounding_products(design: Design, of_treatment: Floats, of_outcome: Floats) -> list[Pair]:
    """From the two models' residuals, [any, row] and [row]. The worst come first."""
    residuals, count = np.vstack([of_outcome, of_treatment]), len(of_outcome)
    scores = np.zeros((len(residuals), len(design.matrix), len(design.matrix)))
    second, third, fourth = (np.zeros(scores.shape[1:]) for _ in range(3))
    for rows in design.blocks():
        block = design.matrix[:, rows]
        squares = block * block
        second += block @ block.T
        third += squares @ block.T
        fourth += squares @ squares.T
        for score, one in zip(scores, residuals, strict=True):
            score += (block * one[rows]) @ block.T  # noqa: PLW2901
    # A product's sum of squares, less what the intercept and the likelier of its factors explain.
    spread = fourth - (second**2 + np.maximum(third**2, third.T**2)) / count
    variances = np.mean(residuals**2, axis=1)[:, None, None] * spread
    is_new = (spread > 1e-6 * count) & (variances > 0)
    statistics = np.abs(scores) / np.sqrt(np.where(is_new, variances, np.inf))
    outcome, treatment = statistics[0], statistics[1:].max(axis=0)
    bias = outcome * treatment / np.sqrt(count) * (np.minimum(outcome, treatment) > LEAST_STATISTIC)
    left, right = np.nonzero(np.triu(bias > LARGEST_BIAS))
    # Rounding keeps the order of terms that are the same but for their levels' labels.
    worst = np.argsort(-bias[left, right].round(9), kind="stable")[:MOST_PRODUCTS]
    return [(int(left[index]), int(right[index])) for index in worst]


def product_names(design: Design, pairs: list[Pair]) -> tuple[str, ...]:
    names = ("", *design.names)
    return tuple(f"{names[i]}^2" if i == j else f"{names[i]}:{names[j]}" for i, j in pairs)


def with_products(design: Design, pairs: list[Pair]) -> Design:
    """The columns stay standardised, and no longer know their units."""
    matrix = np.vstack([design.matrix, *(design.matrix[i] * design.matrix[j] for i, j in pairs)])
    return Design.of(design.names + product_names(design, pairs), matrix)


def missing_terms_note(names: tuple[str, ...]) -> list[Note]:
    message = (
        "The covariates act in curved or joint ways that the models leave out, which may bias the "
        f"answer. Add the terms {listing(names)}, or leave the method at 'auto', which adds them."
    )
    return [Note("MISSING_TERMS", message)] if names else []

"""One order of rows and columns, whatever their order, units and labels in the user's file.

A greedy search can turn on the last digit. So the learners get the very same numbers each time:
standardised, rounded to single precision, and arranged by their content alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.effects.sample import Sample

FOLDS = 20
"""Coefficients are fitted on 95% of the rows, which is nearly as good as all of them."""


@dataclass(frozen=True)
class Columns:
    """Which columns to keep, in what order, and how to standardise them."""

    kept: Ints
    centres: Floats
    scales: Floats
    """Negative for a column whose sign is flipped."""

    @classmethod
    def of(cls, matrix: Floats, probes: Floats | None, outcome: Floats) -> "Columns":
        """Orders and signs the columns of [column, row] by their covariances with `probes`, which
        by default come from the rows' own lengths. The outcome only breaks exact ties.

        Constant columns go, and so do copies, such as the second level of a yes-or-no category.
        """
        rows, centres = matrix.shape[1], matrix.mean(axis=1)
        covariance = matrix @ matrix.T / rows - np.outer(centres, centres)
        spreads = np.sqrt(np.maximum(np.diag(covariance), 0))
        varies = spreads > 1e-6 * np.abs(centres) + 1e-12
        is_copy = np.triu(np.abs(covariance) > (1 - 1e-10) * np.outer(spreads, spreads), 1)
        kept = np.flatnonzero(varies & ~is_copy[varies].any(axis=0))
        if probes is None:
            lengths = np.zeros(rows)
            for one in kept:
                lengths += np.square(matrix[one] - centres[one]) / spreads[one] ** 2
            probes = np.array([lengths, np.sqrt(lengths)])
        probes = np.vstack([probes, outcome, np.square(outcome - outcome.mean())])
        probes -= probes.mean(axis=1, keepdims=True)
        sizes = np.sqrt(rows * np.einsum("ij,ij->i", probes, probes))
        sizes[sizes < 1e-12 * rows] = np.inf
        keys = ((matrix @ probes.T)[kept] / np.outer(spreads[kept], sizes)).round(9)
        leading = np.take_along_axis(keys, np.argmax(keys != 0, axis=1)[:, None], axis=1)
        signs = np.where(leading < 0, -1.0, 1.0)
        order = np.lexsort((keys * signs).T[::-1])
        return cls(kept[order], centres[kept[order]], (spreads[kept] * signs[:, 0])[order])

    def arrange(self, matrix: Floats, order: Ints | slice = slice(None)) -> Floats:
        arranged = np.empty((len(self.kept), matrix.shape[1]), np.float32)
        for at, one in enumerate(self.kept):
            arranged[at] = single((matrix[one] - self.centres[at]) / self.scales[at])[order]
        return arranged


def single(standardised: Floats) -> Floats:
    """Rounded to single precision, with what is zero but for rounding error made zero."""
    return (standardised + 1e-3).astype(np.float32) - np.float32(1e-3)


@dataclass(frozen=True)
class Arrangement:
    """The rows, fold by fold and cluster by cluster. Every array is in that order."""

    order: Ints
    """Each row's position in the sample."""
    folds: tuple[slice, ...]
    covariates: Floats
    """[column, row]"""
    columns: Ints
    """Their positions among the design's named columns."""
    key: Floats
    """One number that stands for a row's covariates."""
    arm: Ints
    """The arms are numbered by their sizes and values, and not by their labels."""
    clusters: Ints | None

    @classmethod
    def of(cls, sample: Sample, others: Sequence[Floats] = ()) -> "Arrangement":
        """Sorts rows, or whole clusters, by arm and covariates, and deals them to the folds in
        turn. The outcome and `others` order only rows that are alike in everything else."""
        matrix, rows = sample.design.matrix[1:], len(sample.rows)
        columns = Columns.of(matrix, None, sample.outcome)
        covariates = columns.arrange(matrix)
        covariates = covariates if len(covariates) else np.zeros((1, rows), np.float32)
        key = np.zeros(rows)
        # Arbitrary factors, so that different rows have different sums.
        factors = np.random.default_rng(0).normal(size=len(covariates))
        for column, factor in zip(covariates, factors, strict=True):
            key += factor * column
        contents = [(one.sum(), (key @ one).round(6), sample.outcome @ one) for one in sample.arms]
        arm = np.zeros(rows, np.int64)
        for number, index in enumerate(sorted(range(len(contents)), key=contents.__getitem__)):
            arm += number * sample.arms[index]

        position = key + arm * (np.ptp(key) + 1)
        is_dose = len(contents) == 1
        dose = single(sample.treatment / (sample.treatment.std() or 1)) if is_dose else arm
        ties = [one * np.sign(key @ (one - one.mean()) or 1) for one in (*others, sample.outcome)]
        ties += [single(sample.sampling), dose]
        order = np.argsort(position)
        if not np.diff(position[order]).all():
            order = np.lexsort([*ties, position])
        if sample.clusters is None:
            parts = [order[fold::FOLDS] for fold in range(FOLDS)]
        else:
            rank = _rank_clusters(sample.clusters[order], [one[order] for one in (*ties, key, arm)])
            order, rank = order[np.argsort(rank, kind="stable")], np.sort(rank)
            parts = [order[rank % FOLDS == fold] for fold in range(FOLDS)]
        order, ends = np.concatenate(parts), np.cumsum([0, *map(len, parts)]).tolist()
        for column in covariates:
            column[:] = column[order]
        clusters = None if sample.clusters is None else sample.clusters[order]
        folds = tuple(slice(*pair) for pair in pairwise(ends))
        return cls(order, folds, covariates, columns.kept, key[order], arm[order], clusters)

    def design_effects(self, residuals: Floats) -> Floats:
        """How far clusters inflate the variance of each covariate's slope."""
        if self.clusters is None:
            return np.ones(1)
        starts, ratios = np.flatnonzero(np.diff(self.clusters, prepend=-1)), []
        for column in self.covariates:
            scores = column * residuals
            scores -= (residuals != 0) * scores.sum() / max(np.count_nonzero(residuals), 1)
            totals = np.add.reduceat(scores, starts)
            ratios.append(totals @ totals / (scores @ scores or 1))
        return np.array(ratios)

    def restore(self, values: Floats) -> Floats:
        """Back to the sample's own order."""
        restored = np.empty_like(values)
        restored[self.order] = values
        return restored


def _rank_clusters(clusters: Ints, contents: Sequence[Floats | Ints]) -> Ints:
    """[row]: its cluster's place when clusters are sorted by their means, as in lexsort."""
    codes = np.unique(clusters, return_inverse=True)[1]
    means = [np.bincount(codes, one) / np.bincount(codes) for one in contents]
    return np.asarray(np.argsort(np.lexsort(means))[codes])

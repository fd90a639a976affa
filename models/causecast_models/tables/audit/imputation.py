"""Multiple imputation by chained equations (van Buuren and Groothuis-Oudshoorn 2011).

Each column with gaps is drawn in turn from a model of it on all the others, the outcome included,
within each arm of the treatment. Bayesian bootstrap weights (Rubin 1981) carry each model's own
uncertainty into the draws. Every value that is filled in is one that the column holds elsewhere.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.stats.design import Design, invert
from causecast_models.stats.encoding import by_appearance, sum_by
from causecast_models.stats.families import Logistic
from causecast_models.stats.glm import fit_glm
from causecast_models.tables.audit.columns import Column

IMPUTATIONS = 20
"""Graham, Olchowski and Gilreath (2007) advise 20 where 10% to 30% of the information is lost."""
# These are judgements, not tuned.
BURN_IN = 5
THINNING = 2
DONORS = 10
MAX_LEVELS = 50
MAX_ARMS = 5
ROWS_PER_TERM = 5


def impute(
    columns: Sequence[Column], treatment: Column | None, clusters: Ints | None
) -> Iterator[dict[str, Ints]]:
    """For each imputation and each column with gaps, [row]: the row whose value each row takes.

    `columns` are all that the fit reads. The draws are seeded, and are made in an order that the
    data decides, so the order of rows and columns, units and labels change nothing.
    """
    order, leverage = _canonical_order(columns, treatment)
    columns = [_canonical(column.take(order), leverage) for column in columns]
    units = np.arange(len(order)) if clusters is None else by_appearance(clusters[order])
    arms: Ints = np.zeros(len(order), np.int64)
    if treatment and len(treatment.distinct[1]) <= MAX_ARMS:
        arms = by_appearance(treatment.distinct[0][order])
    gappy = [column for column in columns if column.has_gaps]
    gappy.sort(key=lambda column: (leverage @ column.gaps).round(6))
    random = np.random.default_rng(0)
    chain = _Chain({one.name: one.features(MAX_LEVELS) for one in columns}, arms, units, random)
    for index in range(IMPUTATIONS):
        for _ in range(1 if len(gappy) == 1 else THINNING if index else BURN_IN):
            donors = {column.name: chain.redraw(column) for column in gappy}
        yield {name: order[rows][np.argsort(order)] for name, rows in donors.items()}


def _canonical_order(columns: Sequence[Column], treatment: Column | None) -> tuple[Ints, Floats]:
    """The rows by their leverage, which no linear change of the columns alters."""
    sizes = ((one, len(one.levels or ())) for one in columns)
    parts = [one.features(size if size <= MAX_LEVELS else 0) for one, size in sizes]
    matrix = np.vstack([*parts, *(one.gaps for one in columns if one.has_gaps)])
    design = Design.of(("",) * len(matrix), np.vstack([np.ones(matrix.shape[1]), matrix]))
    leverage = design.quadratic(np.eye(design.basis.shape[1])).round(7)
    order = np.lexsort((*([treatment.values] if treatment else []), leverage))
    return order, leverage[order]


def _canonical(column: Column, leverage: Floats) -> Column:
    """Levels are numbered as they appear, and numbers signed to rise with the leverage."""
    if column.levels is None and len(column.distinct[1]) > 2:
        is_reversed = column.features(1)[0] @ leverage < 0
        return Column(column.name, -column.values if is_reversed else column.values)
    values = np.full(len(column.values), np.nan)
    values[~column.gaps] = by_appearance(column.known)
    return Column(column.name, values, ("",) * len(column.distinct[1]))


@dataclass(frozen=True)
class _Chain:
    features: dict[str, Floats]
    """Each column's [feature, row], with the latest draws in its gaps."""
    arms: Ints
    units: Ints
    random: np.random.Generator

    def redraw(self, column: Column) -> Ints:
        others = [one for name, one in self.features.items() if name != column.name]
        matrix = np.vstack([np.ones(len(self.arms)), *others])
        weights = self.random.exponential(size=self.units.max() + 1)[self.units]
        donors, is_used = np.arange(len(weights)), np.ones(len(weights), bool)
        if (firsts := self._representatives(column)) is not None:
            matrix = (sum_by(self.units, matrix) / np.bincount(self.units)).take(self.units, axis=1)
            is_used = firsts == donors
        known = np.bincount(self.arms, is_used & ~column.gaps)
        arms = self.arms * (known.min() >= ROWS_PER_TERM * len(matrix))
        for arm in range(arms.max() + 1):
            rows = np.flatnonzero(is_used & (arms == arm))
            if (gaps := column.gaps[rows]).any():
                design = Design.of(("",) * (len(matrix) - 1), matrix.take(rows, axis=1))
                drawn = self._draw(column.take(rows), design, weights[rows] * ~gaps, gaps)
                # The nearest value that the column holds, in any arm.
                donors[rows[gaps]] = _nearest(column, drawn)
        donors = donors if firsts is None else donors[firsts]
        self.features[column.name][:] = self.features[column.name][:, donors]
        return donors

    def _representatives(self, column: Column) -> Ints | None:
        """For a column that is constant within units, the row that stands for each row's unit: one
        with a value, if it has any. Such a column is drawn once for each unit."""
        if self.units.max() + 1 == len(self.units):
            return None
        order = np.lexsort((column.gaps, self.units))
        firsts = order[np.unique(self.units[order], return_index=True)[1]][self.units]
        has_pairs = (~column.gaps & (firsts != np.arange(len(firsts)))).any()
        is_constant = (column.gaps | (column.values == column.values[firsts])).all()
        return firsts if has_pairs and is_constant else None

    def _draw(self, column: Column, design: Design, weights: Floats, gaps: Bools) -> Floats:
        values = np.nan_to_num(column.values)
        if column.levels is None:
            return self._draw_number(values, design, weights, gaps)
        if len(column.levels) == 2:
            fit = fit_glm(design, values, Logistic(), weights=weights, ridge=0.5, tolerance=1e-7)
            return np.asarray((self.random.random(gaps.sum()) < fit.mean[gaps]) * 1.0)
        return self._draw_level(values.astype(np.int64), design, weights, gaps)

    def _draw_number(self, values: Floats, design: Design, weights: Floats, gaps: Bools) -> Floats:
        """A prediction, plus the residual of a row with a like prediction (Schenker and Taylor
        1996). That keeps skew and unequal variances and, unlike mean matching, can extrapolate."""
        fitted = design.combine(invert(design.gram(weights)) @ design.project(weights * values))
        keys = ((fitted - fitted.mean()) / (fitted.std() or 1)).round(8)
        known = np.flatnonzero(~gaps)
        known = known[np.argsort(keys[known], kind="stable")]
        starts = np.maximum(np.searchsorted(keys[known], keys[gaps], "left") - DONORS, 0)
        ends = np.minimum(np.searchsorted(keys[known], keys[gaps], "right") + DONORS, len(known))
        donors = known[self.random.integers(starts, ends)]
        return np.asarray(fitted[gaps] + values[donors] - fitted[donors])

    def _draw_level(self, codes: Ints, design: Design, weights: Floats, gaps: Bools) -> Floats:
        """Linear discriminant analysis, which has the form of a multinomial logit and costs one
        regression, however many levels there are."""
        features = design.basis.T @ design.matrix
        totals = np.bincount(codes, weights) + 1e-300
        means = sum_by(codes, weights * features) / totals
        within = (design.gram(weights) - (means * totals) @ means.T) / weights.sum()
        slopes = np.linalg.solve(within + 0.01 * np.eye(len(within)), means)
        intercepts, drawn = np.log(totals) - np.sum(means * slopes, axis=0) / 2, []
        for block in np.array_split(features[:, gaps].T, 1 + gaps.sum() * len(totals) // 10**6):
            scores = block @ slopes + intercepts
            drawn.append(np.argmax(scores + self.random.gumbel(size=scores.shape), axis=1))
        return np.asarray(np.concatenate(drawn) * 1.0)


def _nearest(column: Column, wanted: Floats) -> Ints:
    codes, counts = column.distinct
    rows = np.empty(len(counts) + 1, np.int64)
    rows[codes] = np.arange(len(codes))
    values = column.values[rows[:-1]]
    return np.asarray(rows[np.searchsorted((values[1:] + values[:-1]) / 2, wanted)])

"""Cross-fitting. Learners are sensitive to the order of rows and columns, so both are fixed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.effects.ordering import shuffled_order
from causecast_models.effects.sample import Sample
from causecast_models.errors import Unanswerable
from causecast_models.progress import Progress
from causecast_models.stats.folds import make_folds

FOLDS = 5
"""As Chernozhukov et al. (2018) suggest."""
MIN_ARM_ROWS = 25
"""A judgement, not tuned."""
VALIDATION_STRIDE = 5
"""A learner holds out one row in this many, for early stopping."""
DIGITS = 6
"""Inputs are rounded, so that a change of units gives the learners the very same numbers."""


class Predictor(Protocol):
    def predict(self, features: Floats) -> Floats: ...


Fitted = TypeVar("Fitted", bound=Predictor)


@dataclass(frozen=True)
class Layout:
    """An order and a sign for each column, from its covariances with the score and the outcome,
    so that neither the columns' given order nor their labels reach the learners."""

    columns: Ints
    signs: Floats
    digits: int

    @classmethod
    def of(cls, standardised: Floats, score: Floats, outcome: Floats) -> "Layout":
        keys = (standardised @ np.c_[score, outcome, outcome**2] / len(score)).round(9)
        leading = np.take_along_axis(keys, np.argmax(keys != 0, axis=1)[:, None], axis=1)
        signs = np.where(leading < 0, -1.0, 1.0)
        # A two-level category's columns mirror each other, and one of them is enough.
        _, columns = np.unique(keys * signs + 0.0, axis=0, return_index=True)
        return cls(columns, signs[columns, 0], DIGITS)

    def arrange(self, standardised: Floats) -> Floats:
        """[column, row] -> [row, feature]"""
        return np.ascontiguousarray((standardised[self.columns].T * self.signs).round(self.digits))


@dataclass(frozen=True)
class Folds:
    """Every array is in the shuffled order, and the outcome is standardised."""

    order: Ints
    layout: Layout
    features: Floats
    treatment: NDArray[Any]
    arm: Ints
    """Each row's position in the sample's `arms`."""
    outcome: Floats
    centre: float
    spread: float
    sampling: Floats
    fold: Ints
    clusters: Ints | None

    @classmethod
    def of(cls, sample: Sample, score: Floats) -> "Folds":
        """Every fold has each arm, and whole clusters. `score` is as for `shuffled_order`."""
        order, columns = shuffled_order(sample, score), sample.design.matrix[1:]
        centre, spread = float(sample.outcome.mean()), float(sample.outcome.std()) or 1.0
        outcome, arm = (sample.outcome - centre) / spread, np.argmax(sample.arms, axis=0)[order]
        layout = Layout.of(columns, score, outcome)
        groups = None if sample.clusters is None else sample.clusters[order]
        fold = make_folds(len(order), FOLDS, strata=arm, groups=groups)
        training = [np.bincount(arm[fold != k], minlength=len(sample.arms)) for k in range(FOLDS)]
        if np.min(training) < MIN_ARM_ROWS * (FOLDS - 1) / FOLDS:
            raise Unanswerable(
                "TOO_FEW_ROWS",
                f"Cross-fitting needs {MIN_ARM_ROWS} rows in each arm, spread over its {FOLDS} "
                "folds. A study by method 'aipw' needs fewer.",
            )
        return cls(
            order=order,
            layout=layout,
            features=layout.arrange(columns)[order],
            treatment=sample.treatment[order],
            arm=arm,
            outcome=outcome[order].round(DIGITS),
            centre=centre,
            spread=spread,
            sampling=sample.sampling[order].round(DIGITS + 3),
            fold=fold,
            clusters=groups,
        )

    def take(self, rows: Bools) -> "Folds":
        """Some of the rows, in new folds."""
        names = ("order", "features", "treatment", "arm", "outcome", "sampling")
        groups = None if self.clusters is None else self.clusters[rows]
        fold = make_folds(int(rows.sum()), FOLDS, strata=self.arm[rows], groups=groups)
        parts = {name: getattr(self, name)[rows] for name in names}
        return replace(self, fold=fold, clusters=groups, **parts)

    def training_order(self, chosen: Bools) -> Ints:
        """These rows, ordered for a learner, which tunes on the first rows and validates on every
        fifth. So the first come from different clusters, and every fifth from held-out ones."""
        rows = np.flatnonzero(chosen)
        if self.clusters is None:
            return rows
        _, firsts, units = np.unique(self.clusters[rows], return_index=True, return_inverse=True)
        by_unit = np.argsort(firsts[units], kind="stable")
        starts = firsts[units][by_unit]
        visits = np.arange(len(rows)) - np.searchsorted(starts, starts)
        is_aside = np.arange(len(rows)) % VALIDATION_STRIDE == 0
        ordered = np.empty_like(rows)
        ordered[is_aside], count = rows[by_unit[: is_aside.sum()]], is_aside.sum()
        ordered[~is_aside] = rows[by_unit[count:][np.argsort(visits[count:], kind="stable")]]
        return ordered

    def cross_fit(
        self,
        learn: Callable[[Floats, Floats, Floats], Fitted],
        target: Floats,
        progress: Progress,
        rows: Bools | bool = True,
        weights: Floats | float = 1.0,
    ) -> tuple[tuple[Fitted, ...], Floats]:
        """A model for each fold, fitted on the others' `rows`, and the held-out predictions.

        `target` may have a row for each fold.
        """
        models, predictions, weights = [], np.empty(len(self.fold)), self.sampling * weights
        for fold, values in enumerate(np.broadcast_to(target * 1.0, (FOLDS, len(self.fold)))):
            progress("Cross-fitting", fold / FOLDS)
            training, held_out = self.training_order((self.fold != fold) & rows), self.fold == fold
            models.append(learn(self.features[training], values[training], weights[training]))
            predictions[held_out] = models[-1].predict(self.features[held_out])
        return tuple(models), predictions

"""A sample laid out for learners, which are sensitive to the order of rows and of columns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.effects.binary.ordering import shuffled_order
from causecast_models.effects.binary.sample import Sample
from causecast_models.errors import Unanswerable
from causecast_models.progress import Progress

FOLDS = 5
FEWEST_PER_ARM = 25
DIGITS = 6
"""Inputs are rounded, so that a change of units gives the learners the very same numbers."""


class Predictor(Protocol):
    def predict(self, features: Floats) -> Floats: ...


Fitted = TypeVar("Fitted", bound=Predictor)


@dataclass(frozen=True)
class Layout:
    """Columns turned and sorted by their relation to the treatment and the outcome."""

    columns: Ints
    signs: Floats

    @classmethod
    def of(cls, standardised: Floats, logits: Floats, outcome: Floats) -> "Layout":
        keys = (standardised @ np.c_[logits, outcome, outcome**2] / len(logits)).round(9)
        leading = np.take_along_axis(keys, np.argmax(keys != 0, axis=1)[:, None], axis=1)
        signs = np.where(leading < 0, -1.0, 1.0)
        # A two-level category's columns mirror each other, and one of them is enough.
        _, columns = np.unique(keys * signs + 0.0, axis=0, return_index=True)
        return cls(columns, signs[columns, 0])

    def arrange(self, standardised: Floats) -> Floats:
        """[column, row] -> [row, feature]"""
        return np.ascontiguousarray((standardised[self.columns].T * self.signs).round(DIGITS))


@dataclass(frozen=True)
class Folds:
    """Every array is in the shuffled order, and the outcome is standardised."""

    order: Ints
    layout: Layout
    features: Floats
    treated: Bools
    outcome: Floats
    centre: float
    spread: float
    sampling: Floats
    fold: Ints

    @classmethod
    def of(cls, sample: Sample, logits: Floats) -> "Folds":
        order, columns = shuffled_order(sample, logits), sample.design.matrix[1:]
        centre, spread = float(sample.outcome.mean()), float(sample.outcome.std()) or 1.0
        outcome, treated = (sample.outcome - centre) / spread, sample.treated[order]
        layout = Layout.of(columns, logits, outcome)
        fold = _deal(
            np.arange(len(order)) if sample.clusters is None else sample.clusters[order], treated
        )
        if any(
            np.sum(arm & (fold != k)) < FEWEST_PER_ARM * 0.8
            for arm in (treated, ~treated)
            for k in range(FOLDS)
        ):
            raise Unanswerable(
                "TOO_FEW_ROWS",
                f"Cross-fitting needs {FEWEST_PER_ARM} rows in each arm, spread over its {FOLDS} "
                "folds. A study by method 'aipw' needs fewer.",
            )
        features, sampling = (
            layout.arrange(columns)[order],
            sample.sampling[order].round(DIGITS + 3),
        )
        return cls(
            order,
            layout,
            features,
            treated,
            outcome[order].round(DIGITS),
            centre,
            spread,
            sampling,
            fold,
        )

    def take(self, rows: Bools) -> "Folds":
        """Some of the rows, dealt afresh."""
        names = ("order", "features", "treated", "outcome", "sampling")
        fold = _deal(np.arange(rows.sum()), self.treated[rows])
        return replace(self, fold=fold, **{name: getattr(self, name)[rows] for name in names})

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
        for fold, values in enumerate(np.broadcast_to(target, (FOLDS, len(self.fold)))):
            progress("Cross-fitting", fold / FOLDS)
            training, held_out = (self.fold != fold) & rows, self.fold == fold
            models.append(learn(self.features[training], values[training], weights[training]))
            predictions[held_out] = models[-1].predict(self.features[held_out])
        return tuple(models), predictions

    def restore(self, values: Floats) -> Floats:
        """Back to the sample's own order."""
        restored = np.empty_like(values)
        restored[self.order] = values
        return restored


def _deal(units: Ints, treated: Bools) -> Ints:
    """Dealing each arm out in turn keeps both in every fold. A cluster is dealt whole."""
    _, firsts, unit = np.unique(units, return_index=True, return_inverse=True)
    return np.asarray((np.argsort(np.lexsort((firsts, treated[firsts]))) % FOLDS)[unit])

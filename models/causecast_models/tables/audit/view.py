"""The columns of one fit by their roles, and the quick linear model that the checks share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.stats.design import invert
from causecast_models.tables.audit.columns import Column

MIN_SCREENED = 10_000
SCREENED_PER_ROOT = 12
"""Of n rows, 12 sqrt(n) drawn at random hold about 70 pairs of copies if each row has one."""
# These two bound the time. They are judgements, not tuned.
MAX_LEVELS = 4
SWEEPS = 8


@dataclass(frozen=True)
class View:
    covariates: tuple[Column, ...]
    treatment: Column | None
    outcome: Column | None
    rows: Ints | None = None
    """Which of the table's rows these are, if not all."""

    @property
    def columns(self) -> tuple[Column, ...]:
        return (*self.covariates, *filter(None, (self.treatment, self.outcome)))

    def __len__(self) -> int:
        return len(self.columns[0].values)

    @cached_property
    def screen(self) -> "View":
        """A large table's checks look for suspects in this sample, and judge them on all rows."""
        size = max(MIN_SCREENED, int(SCREENED_PER_ROOT * np.sqrt(len(self))))
        if len(self) <= size:
            return self
        rows = np.sort(np.random.default_rng(0).choice(len(self), size, replace=False))
        treatment, outcome = (one and one.take(rows) for one in (self.treatment, self.outcome))
        return View(tuple(one.take(rows) for one in self.covariates), treatment, outcome, rows)

    def with_categories(self, names: tuple[str, ...]) -> "View":
        return self.replacing(*(one.as_category() for one in self.covariates if one.name in names))

    @cached_property
    def amounts(self) -> tuple[Column, ...]:
        return tuple(one for one in self.covariates if one.levels is None and len(one.known))

    @cached_property
    def matrix(self) -> Floats:
        """[amount, row], standardised."""
        return np.vstack([np.empty((0, len(self))), *(one.features(1) for one in self.amounts)])

    @cached_property
    def _inverse(self) -> Floats:
        return invert(self.matrix @ self.matrix.T) if self.amounts else np.empty((0, 0))

    def slopes(self, values: Floats) -> Floats:
        """[variable, amount], by least squares, for centred [variable, row]."""
        return values @ self.matrix.T @ self._inverse

    @cached_property
    def _adjusted(self) -> tuple[Floats, Floats]:
        """The treatment, [arm, row], and the outcome, [row], less their fits on the covariates.
        Categories are taken out by backfitting, which needs no indicators."""
        assert self.treatment
        assert self.outcome
        left = np.vstack([self.treatment.features(MAX_LEVELS), self.outcome.features(1)])
        categories = [one.distinct[0] + 1 for one in self.covariates if one.levels is not None]
        for _ in range(SWEEPS if categories else 1):
            left -= self.slopes(left) @ self.matrix
            for codes in categories:
                counts = np.maximum(np.bincount(codes), 1)
                left -= np.array([(np.bincount(codes, one) / counts)[codes] for one in left])
        return left[:-1], left[-1]

    @cached_property
    def residuals(self) -> tuple[Floats, Floats]:
        """The treatment's, [arm, row], given the covariates, and the outcome's, [row], given those
        and the treatment."""
        arms, outcome = self._adjusted
        return arms, outcome - outcome @ arms.T @ invert(arms @ arms.T) @ arms

    @cached_property
    def effects(self) -> tuple[Floats, Floats]:
        """[arm]: the treatment's slopes by least squares, in the outcome's units, and their
        robust standard errors."""
        assert self.outcome
        (arms, outcome), residuals = self._adjusted, self.residuals[1]
        scale = self.outcome.known.std() / (np.sum(arms**2, axis=1) + 1e-12)
        return scale * (arms @ outcome), scale * np.linalg.norm(arms * residuals, axis=1)

    def replacing(self, *columns: Column) -> "View":
        """With these columns in place of those of their names. Any other is a new covariate."""
        new = {one.name: one for one in columns}
        treatment, outcome = (c and new.pop(c.name, c) for c in (self.treatment, self.outcome))
        covariates = {one.name: one for one in self.covariates} | new
        return View(tuple(covariates.values()), treatment, outcome, self.rows)

    @cached_property
    def variables(self) -> tuple[Floats, list[str]]:
        """[feature, row] for every column, and each feature's column: for a fit with no roles."""
        parts = [(one.name, one.features(MAX_LEVELS)) for one in self.columns]
        return np.vstack([one for _, one in parts]), [name for name, one in parts for _ in one]

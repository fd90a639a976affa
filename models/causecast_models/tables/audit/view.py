"""The columns of one fit by their parts, and the quick linear model that the checks share."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.stats.design import invert
from causecast_models.tables.audit.columns import Column

FEWEST_SCREENED = 10_000
SCREENED_PER_ROOT = 12
"""Of n rows, 12 sqrt(n) drawn at random hold about 70 pairs of copies if each row has one."""
# These two bound the time. They are judgements, not tuned.
MOST_LEVELS = 4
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
        size = max(FEWEST_SCREENED, int(SCREENED_PER_ROOT * np.sqrt(len(self))))
        if len(self) <= size:
            return self
        rows = np.sort(np.random.default_rng(0).choice(len(self), size, replace=False))
        treatment, outcome = (one.take(rows) if one else None for one in self._roles)
        return View(tuple(one.take(rows) for one in self.covariates), treatment, outcome, rows)

    def with_categories(self, names: tuple[str, ...]) -> "View":
        changed = (one.as_category() if one.name in names else one for one in self.covariates)
        return replace(self, covariates=tuple(changed))

    @property
    def _roles(self) -> tuple[Column | None, Column | None]:
        return self.treatment, self.outcome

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
    def residuals(self) -> tuple[Floats, Floats]:
        """The treatment's, [arm, row], given the covariates, and the outcome's, [row], given those
        and the treatment. Categories are taken out by backfitting, which needs no indicators."""
        assert self.treatment
        assert self.outcome
        left = np.vstack([self.treatment.features(MOST_LEVELS), self.outcome.features(1)])
        categories = [one.distinct[0] + 1 for one in self.covariates if one.levels is not None]
        for _ in range(SWEEPS if categories else 1):
            left -= self.slopes(left) @ self.matrix
            for codes in categories:
                counts = np.maximum(np.bincount(codes), 1)
                left -= np.array([(np.bincount(codes, one) / counts)[codes] for one in left])
        arms, outcome = left[:-1], left[-1]
        return arms, outcome - outcome @ arms.T @ invert(arms @ arms.T) @ arms

    def shift_by(self, added: Floats) -> float:
        """How far one more covariate, [row], would move the estimate, in standard errors."""
        (arms, outcome), added = self.residuals, added - added.mean()
        added = added - self.slopes(added) @ self.matrix
        bias = (arms @ added) * (outcome @ added) / max(added @ added, 1e-12)
        return float(np.max(np.abs(bias) / (np.linalg.norm(arms * outcome, axis=1) + 1e-12)))

    @cached_property
    def variables(self) -> tuple[Floats, list[str]]:
        """[feature, row] for every column, and each feature's column: for a fit with no roles."""
        parts = [(one.name, one.features(MOST_LEVELS)) for one in self.columns]
        return np.vstack([one for _, one in parts]), [name for name, one in parts for _ in one]

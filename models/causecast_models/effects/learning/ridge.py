"""A regression whose terms each have their own ridge penalty, learned from the data.

Each coefficient has a normal prior. Its variance is pulled toward that of its group, which makes a
Student's t prior: many small effects are shrunk together, and a few large ones are left alone. The
variances maximise the marginal likelihood (MacKay 1992; Schall 1991 for a link).
"""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.effects.learning.basis import combine
from causecast_models.effects.learning.response import JITTER, Response

PRIOR_FREEDOM = 2
"""Of the t prior. Chosen on the tables of `benchmarks.confounded`, as are the search's settings."""
MAX_VARIANCE = 4.0
"""Of a standardised term's coefficient. It keeps a fit finite when a term separates the classes."""
UNPENALISED = 0
"""The group whose variance stays at that limit."""


@dataclass
class Ridge:
    """A fit in progress. Every array has a value for each term."""

    coefficients: Floats
    variances: Floats
    """Of the priors."""
    groups: Ints
    covariance: Floats
    """Of the posterior, over the dispersion."""
    dispersion: float = 1.0

    @classmethod
    def start(cls, groups: Ints) -> "Ridge":
        variances = np.where(groups == UNPENALISED, MAX_VARIANCE, 1 / len(groups))
        return cls(np.zeros(len(groups)), variances, groups, np.diag(variances))

    @property
    def penalties(self) -> Floats:
        return self.dispersion / self.variances

    @property
    def shares(self) -> Floats:
        """How far the data, rather than its prior, decides each coefficient."""
        return np.maximum(1 - self.penalties * np.diag(self.covariance), 1e-9)

    @property
    def statistics(self) -> Floats:
        """Each coefficient over its standard error, squared."""
        return np.asarray(self.coefficients**2 / (self.dispersion * np.diag(self.covariance)))

    def fit(self, matrix: Floats, response: Response, steps: int) -> None:
        """Newton's steps, with the variances learned afresh at each."""
        for _ in range(steps if response.family else 1):
            start, linear = self.coefficients, combine(self.coefficients, matrix)
            score, gram = response.normal_equations(matrix, start)
            loss = response.loss(linear)
            for _ in range(2 if response.family else 2 * steps):
                self._solve(start, score, gram)
                shares = self.shares
                if not response.family:
                    step, rows = self.coefficients - start, len(linear)
                    squares = 2 * loss - step @ (2 * score - gram @ step)
                    freedom = response.weights.sum() * max(1 - shares.sum() / rows, 1 / rows)
                    self.dispersion = max(squares / freedom, JITTER)
                self._learn_variances(shares, len(linear))
            self._solve(start, score, gram)
            if response.family:
                self._shorten(start, loss, matrix, response)

    def take(self, terms: Ints) -> "Ridge":
        arrays = self.coefficients[terms], self.variances[terms], self.groups[terms]
        return Ridge(*arrays, self.covariance[np.ix_(terms, terms)], self.dispersion)

    def extend(self, count: int) -> "Ridge":
        """With more unpenalised terms, which have yet to be fitted."""
        return Ridge(
            np.pad(self.coefficients, (0, count)),
            np.pad(self.variances, (0, count), constant_values=MAX_VARIANCE),
            np.pad(self.groups, (0, count), constant_values=UNPENALISED),
            np.pad(self.covariance, (0, count)),
            self.dispersion,
        )

    def without(self, term: int) -> "Ridge":
        """The posterior given that this term's coefficient is zero."""
        slopes = self.covariance[term] / self.covariance[term, term]
        coefficients = self.coefficients - slopes * self.coefficients[term]
        covariance = self.covariance - np.outer(slopes, self.covariance[term])
        given = Ridge(coefficients, self.variances, self.groups, covariance, self.dispersion)
        return given.take(np.delete(np.arange(len(slopes)), term))

    def _solve(self, start: Floats, score: Floats, gram: Floats) -> None:
        self.covariance = np.linalg.inv(gram + np.diag(self.penalties))
        self.coefficients = start + self.covariance @ (score - self.penalties * start)

    def _learn_variances(self, shares: Floats, rows: int) -> None:
        squares, precisions = self.coefficients**2, 1 / self.variances
        sizes, fitted, decided, total = (
            np.bincount(self.groups, one)[self.groups]
            for one in (None, squares * precisions, shares, precisions)
        )
        typical = sizes / total * fitted / decided
        learned = (squares + PRIOR_FREEDOM * typical) / (shares + PRIOR_FREEDOM)
        learned = np.clip(learned, 0.01 * self.dispersion / rows, MAX_VARIANCE)
        self.variances = np.where(self.groups == UNPENALISED, MAX_VARIANCE, learned)

    def _shorten(self, start: Floats, loss: float, matrix: Floats, response: Response) -> None:
        """Halves a step until it loses no likelihood."""
        for _ in range(30):
            penalty = self.penalties @ (self.coefficients**2 - start**2) / 2
            change = response.loss(combine(self.coefficients, matrix)) + penalty - loss
            if change <= JITTER * abs(loss):
                return
            self.coefficients = (self.coefficients + start) / 2

"""The likelihoods that `fit_glm` maximises. `linear` is always the linear predictor."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.stats.design import Matrix

MAX_LOG_MEAN = 25.0
"""A guard against overflow: e^25 is far above any count."""


class Family(ABC):
    @abstractmethod
    def link(self, mean: Floats) -> Floats: ...

    @abstractmethod
    def mean(self, linear: Floats) -> Floats: ...

    @abstractmethod
    def evaluate(self, linear: Floats, target: Floats | Bools) -> tuple[Floats, Floats]:
        """Each row's mean, and its negative log-likelihood up to a constant."""

    @abstractmethod
    def derivatives(self, mean: Floats, target: Floats | Bools) -> tuple[Floats, Floats]:
        """Each row's score and Fisher information, with respect to its linear predictor."""

    def scores(self, linear: Floats, target: Floats | Bools) -> tuple[Floats, Floats]:
        return self.derivatives(self.mean(linear), target)

    def normal_equations(
        self, design: Matrix, mean: Floats, target: Floats | Bools, weights: Floats
    ) -> tuple[Floats, Floats]:
        """The score and the Fisher information, with respect to the coefficients."""
        score, information = self.derivatives(mean, target)
        return design.project(weights * score), design.gram(weights * information)


@dataclass(frozen=True)
class Logistic(Family):
    """For a target of yes and no, or a share between 0 and 1."""

    def link(self, mean: Floats) -> Floats:
        return np.asarray(np.log(mean + 1e-300) - np.log(1 - mean + 1e-300))

    def mean(self, linear: Floats) -> Floats:
        return self.evaluate(linear, linear > 0)[0]

    def evaluate(self, linear: Floats, target: Floats | Bools) -> tuple[Floats, Floats]:
        odds = np.exp(-np.abs(linear))  # One exponential serves both, and cannot overflow.
        loss = np.log1p(odds) + (np.maximum(linear, 0) - target * linear)
        return np.maximum(odds, linear > 0) / (1 + odds), loss

    def derivatives(self, mean: Floats, target: Floats | Bools) -> tuple[Floats, Floats]:
        return target - mean, mean * (1 - mean)


@dataclass(frozen=True)
class NegativeBinomial(Family):
    """A log link, with variance mean + dispersion * mean^2. It is Poisson at dispersion 0."""

    dispersion: float = 0.0

    def link(self, mean: Floats) -> Floats:
        return np.asarray(np.log(mean + 1e-300))

    def mean(self, linear: Floats) -> Floats:
        return np.exp(np.minimum(linear, MAX_LOG_MEAN))

    def evaluate(self, linear: Floats, target: Floats | Bools) -> tuple[Floats, Floats]:
        mean, alpha = self.mean(linear), self.dispersion
        cumulant = (target + 1 / alpha) * np.log1p(alpha * mean) if alpha else mean
        return mean, cumulant - target * np.minimum(linear, MAX_LOG_MEAN)

    def derivatives(self, mean: Floats, target: Floats | Bools) -> tuple[Floats, Floats]:
        inflation = 1 + self.dispersion * mean
        return (target - mean) / inflation, mean / inflation


@dataclass(frozen=True)
class Gamma(NegativeBinomial):
    """A log link, with variance mean^2."""

    def evaluate(self, linear: Floats, target: Floats | Bools) -> tuple[Floats, Floats]:
        linear = np.clip(linear, -MAX_LOG_MEAN, MAX_LOG_MEAN)
        return (mean := np.exp(linear)), target / mean + linear

    def derivatives(self, mean: Floats, target: Floats | Bools) -> tuple[Floats, Floats]:
        return target / mean - 1, np.ones_like(mean)


@dataclass(frozen=True)
class Multinomial(Family):
    """Softmax regression. Targets, means and linear predictors are [class, row].

    Every class has coefficients, and none is a reference, so the classes' order changes nothing.
    """

    def link(self, mean: Floats) -> Floats:
        logs = np.log(mean + 1e-9)
        return np.asarray(logs - logs.mean(axis=0))

    def mean(self, linear: Floats) -> Floats:
        return self.evaluate(linear, linear > 0)[0]

    def evaluate(self, linear: Floats, target: Floats | Bools) -> tuple[Floats, Floats]:
        shifted = linear - linear.max(axis=0)
        odds = np.exp(shifted)
        total = odds.sum(axis=0)
        return odds / total, np.log(total) - np.sum(target * shifted, axis=0)

    def derivatives(self, mean: Floats, target: Floats | Bools) -> tuple[Floats, Floats]:
        """The information is only the diagonal of diag(p) - p p'."""
        return target - mean, mean * (1 - mean)

    def normal_equations(
        self, design: Matrix, mean: Floats, target: Floats | Bools, weights: Floats
    ) -> tuple[Floats, Floats]:
        """The information is in the order of the flattened [coefficient, class]."""
        classes = len(mean)
        information = np.zeros((design.basis.shape[1] * classes,) * 2)
        for rows in design.blocks():
            block = design.basis.T @ design.matrix[:, rows] * np.sqrt(weights[rows])
            joint = (block[:, None] * mean[:, rows]).reshape(len(information), -1)
            information -= joint @ joint.T
            for one in range(classes):
                information[one::classes, one::classes] += block @ joint[one::classes].T
        return design.project(weights * (target - mean)), information

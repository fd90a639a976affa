"""A variable's distribution given its parents: a table of probabilities, a regression, or a
mixture of the two. Each stores the constants that its answers depend on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.errors import TooLarge, quote
from causecast_models.graphs.mechanisms.basis import Basis, Support, Values
from causecast_models.progress import checkpoint

MAX_TABLE_CELLS = 2**20  # Bounds memory.
JEFFREYS = 0.5  # The count that Jeffreys's prior adds to each cell.

Parameters = Any
"""An array or, for a mixture, those of its parts."""


@dataclass(frozen=True)
class ProbabilityTable:
    probabilities: Floats
    """[parent, ..., state]"""
    counts: Floats | None = None
    """The rows in each cell, if it was fitted to a table."""
    prior_rows: float = 0.5
    """The Dirichlet prior's equivalent sample size. A judgement."""

    @classmethod
    def of(cls, counts: Floats) -> "ProbabilityTable":
        """The posterior mean, under a Dirichlet prior centred on the variable's overall shares."""
        overall = counts.reshape(-1, counts.shape[-1]).sum(axis=0) + JEFFREYS
        weights = counts + cls.prior_rows * overall / overall.sum()
        return cls(weights / weights.sum(axis=-1, keepdims=True), counts)

    @staticmethod
    def check_size(name: str, cells: int) -> None:
        if cells > MAX_TABLE_CELLS:
            message = f"its parents have over {MAX_TABLE_CELLS:,} combinations of states."
            raise TooLarge("TABLE_TOO_LARGE", f"{quote(name)} and {message}")

    def draws(self, count: int, random: np.random.Generator) -> Floats:
        """[draw, parent, ..., state] from the posterior, or the one known table.

        Half of the draws use Jeffreys's prior, which leaves room for states that were never seen.
        Used alone, it would pull all sparse cells toward even odds, and bias a sum over them.
        """
        if self.counts is None:
            return self.probabilities[None]
        checkpoint()
        own = self.probabilities * (self.counts.sum(axis=-1, keepdims=True) + self.prior_rows)
        which = np.arange(count) % 2 if count > 1 else random.integers(2, size=1)
        gammas = random.gamma(np.stack([own, self.counts + JEFFREYS])[which]) + 1e-300
        return np.asarray(gammas / gammas.sum(axis=-1, keepdims=True))


@dataclass(frozen=True)
class Regression:
    """With x from the basis, a category has P(state k) = softmax(x'b)_k, and a number is
    x'b_0 + exp(x'b_1) e, where e is drawn from `residuals`."""

    basis: Basis
    coefficients: Floats
    """[column, output]"""
    covariance_root: Floats
    """R, where R R' is the covariance of the flattened coefficients."""
    residuals: Floats
    """The scaled residuals, sorted and averaged in equal bins. Empty for a category."""
    log_scale_limit: float = 8
    """x'b_1 is clipped to this size. A judgement, as are the two below."""
    bandwidth: float = 0.2
    """Of the kernel estimate of the residuals' density, in robust standard deviations."""
    least_bandwidth: float = 0.6
    """In steps between the variable's values, so that rounding leaves no holes in the density."""

    def draw(self, random: np.random.Generator) -> Floats:
        shift = self.covariance_root @ random.standard_normal(self.coefficients.size)
        return np.asarray(self.coefficients + shift.reshape(self.coefficients.shape))

    def density(self, value: float, mean: Floats, scale: Floats, resolution: float) -> Floats:
        """Up to a constant, by a Gaussian kernel on the residuals."""
        e = self.residuals
        robust_sd = min(e.std(), np.ptp(np.quantile(e, [0.25, 0.75])) / 1.35) or e.std()
        least = self.least_bandwidth * resolution / scale.mean()
        width = max(self.bandwidth * robust_sd + 1e-300, least)
        grid = np.unique(e[:: max(1, len(e) // 100), None] + width * np.arange(-6, 7))
        density = np.exp(-0.5 * ((grid[:, None] - e) / width) ** 2).mean(axis=1)
        return np.asarray(np.interp((value - mean) / scale, grid, density, 0, 0) / scale)


@dataclass(frozen=True)
class Mechanism:
    parents: tuple[str, ...]
    states: tuple[str, ...]
    """Empty for a number."""
    table: ProbabilityTable | None = None
    regression: Regression | None = None
    observed_range: tuple[float, ...] = ()
    resolution: float = 0
    """The median step between a number's distinct values."""
    mixture: "Mixture | None" = None
    support: Support | None = None

    @property
    def is_stated(self) -> bool:
        """Whether a file gave its probabilities, which are then taken as exact."""
        return self.table is not None and self.table.counts is None

    def parameters(self, random: np.random.Generator | None = None) -> Parameters:
        """The estimate or, given a generator, one draw from the posterior."""
        if self.mixture:
            parts = (self.mixture.component, self.mixture.continuous)
            return [part.parameters(random) for part in parts if part]
        if self.table:
            return self.table.draws(1, random)[0] if random else self.table.probabilities
        assert self.regression
        return self.regression.draw(random) if random else self.regression.coefficients

    def predict(self, values: Values, rows: int, parameters: Parameters = None) -> Floats:
        """Each row's distribution: a category's probabilities, or a number's mean and scale."""
        checkpoint()
        parameters = self.parameters() if parameters is None else parameters
        if self.mixture:
            return self.mixture.predict(values, rows, parameters)
        if self.regression is None:
            return np.broadcast_to(parameters[tuple(values)], (rows, len(self.states)))
        outputs = self.regression.basis(values, rows) @ parameters
        if self.states:
            return np.asarray(softmax(outputs, axis=1))
        limit = self.regression.log_scale_limit
        return np.column_stack([outputs[:, 0], np.exp(outputs[:, 1].clip(-limit, limit))])

    def sample(self, predicted: Floats, uniforms: Floats) -> Floats | Ints:
        """One value for each row of `predict`, by inverse transform sampling."""
        if self.mixture:
            return self.mixture.sample(predicted, uniforms)
        if self.regression and not self.states:
            (mean, scale), e = predicted.T, self.regression.residuals
            return np.asarray(mean + scale * e[(uniforms * len(e)).astype(int)])
        return np.asarray((predicted[:, :-1].cumsum(axis=1) <= uniforms[:, None]).sum(axis=1))

    def likelihood(self, predicted: Floats, value: float) -> Floats:
        """Of `value` under each row of `predict`, up to a constant."""
        if self.mixture:
            return self.mixture.likelihood(predicted, value)
        if self.regression and not self.states:
            return self.regression.density(value, predicted[:, 0], predicted[:, 1], self.resolution)
        return predicted[:, int(value)]

    def in_support(self, values: Values, rows: int) -> Bools:
        """[row]: whether it was fitted to any rows with parents like these."""
        if self.table and self.table.counts is not None:
            return np.broadcast_to(self.table.counts.sum(axis=-1)[tuple(values)] > 0, rows)
        return self.support.contains(values, rows) if self.support else np.ones(rows, bool)


@dataclass(frozen=True)
class Mixture:
    """A two-part (hurdle) model, for a count or an amount that is often exactly 0."""

    point_masses: Floats
    component: Mechanism
    """A category, with a state for each point mass and a last one for any continuous part."""
    continuous: Mechanism | None

    def predict(self, values: Values, rows: int, parameters: Parameters) -> Floats:
        """The mean, the continuous part's mean and scale, and then each component's probability."""
        weights, rest = self.component.predict(values, rows, parameters[0]), np.zeros((rows, 2))
        if part := self.continuous:
            rest[:] = part.predict(values[: len(part.parents)], rows, parameters[1])
        means = np.c_[np.tile(self.point_masses, (rows, 1)), rest[:, 0]][:, : weights.shape[1]]
        return np.column_stack([np.sum(weights * means, axis=1), rest, weights])

    def sample(self, predicted: Floats, uniforms: Floats) -> Floats:
        picks = self.component.sample(predicted[:, 3:], uniforms)
        drawn = np.append(self.point_masses, np.nan)[np.asarray(picks, int)]
        if part := self.continuous:
            within = np.minimum((1 - uniforms) / (predicted[:, -1] + 1e-300), 1 - 1e-12)
            low, high = part.observed_range
            others = np.clip(part.sample(predicted[:, 1:3], within), low, high)
            drawn = np.where(np.isnan(drawn), others, drawn)
        return np.asarray(drawn)

    def likelihood(self, predicted: Floats, value: float) -> Floats:
        if value in (masses := self.point_masses.tolist()):
            return predicted[:, 3 + masses.index(value)]
        density = self.continuous.likelihood(predicted[:, 1:3], value) if self.continuous else 0
        return np.asarray(predicted[:, -1] * density)

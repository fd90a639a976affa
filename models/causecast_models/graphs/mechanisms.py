"""How each variable follows from its parents: a table of probabilities, a regression, or a
mixture of the two."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.errors import TooLarge, quote
from causecast_models.graphs.basis import Basis, Support, Values

MOST_TABLE_CELLS = 2**20
PRIOR_ROWS = 0.5
LEAST_VARIANCE = 1e-12
WIDEST = 8
"""The log of the most that the noise's scale may differ from the usual."""

Parameters = Any
"""An array or, for a mixture, those of its parts."""


def check_table_size(name: str, cells: int) -> None:
    if cells > MOST_TABLE_CELLS:
        raise TooLarge(
            "TABLE_TOO_LARGE",
            f"{quote(name)} and its parents have over {MOST_TABLE_CELLS:,} combinations of states.",
        )


@dataclass(frozen=True)
class ProbabilityTable:
    probabilities: Floats
    """[parent, ..., state]"""
    counts: Floats | None = None
    """The rows in each cell, if it was fitted to a table."""

    @classmethod
    def of(cls, counts: Floats) -> "ProbabilityTable":
        """A case that is seldom seen leans, by half a row, on the variable's overall shares."""
        overall = counts.reshape(-1, counts.shape[-1]).sum(axis=0) + PRIOR_ROWS
        weights = counts + PRIOR_ROWS * overall / overall.sum()
        return cls(weights / weights.sum(axis=-1, keepdims=True), counts)

    def draws(self, count: int, random: np.random.Generator) -> Floats:
        """[draw, parent, ..., state], or the one known table.

        Every other draw has Jeffreys's prior, which leaves room for what was never seen. Alone
        it would pull every thin case the same way, and a sum over them off the truth.
        """
        if self.counts is None:
            return self.probabilities[None]
        own = self.probabilities * (self.counts.sum(axis=-1, keepdims=True) + PRIOR_ROWS)
        priors = np.stack([own, self.counts + 0.5])
        gammas = random.gamma(
            priors[np.arange(count) % 2 if count > 1 else random.integers(2, size=1)]
        )
        return np.asarray((gammas + 1e-300) / (gammas + 1e-300).sum(axis=-1, keepdims=True))


@dataclass(frozen=True)
class Regression:
    """Linear in the basis are a category's log odds, or a number's mean and log scale."""

    basis: Basis
    coefficients: Floats
    """[column, output]"""
    spread: Floats
    """A square root of the flattened coefficients' covariance."""
    noise: Floats
    """The scaled residuals' means in equal shares, rising. Empty for a category."""

    def draw(self, random: np.random.Generator) -> Floats:
        shift = self.spread @ random.standard_normal(len(self.spread))
        return np.asarray(self.coefficients + shift.reshape(self.coefficients.shape))


@dataclass(frozen=True)
class Mechanism:
    parents: tuple[str, ...]
    states: tuple[str, ...]
    """Empty for a number."""
    table: ProbabilityTable | None = None
    regression: Regression | None = None
    observed_range: tuple[float, ...] = ()
    grain: float = 0
    """The usual step between a number's values."""
    mixture: "Mixture | None" = None
    support: Support | None = None

    def parameters(self, random: np.random.Generator | None = None) -> Parameters:
        """The estimate or, given a generator, one draw from the posterior."""
        if self.mixture:
            return [part.parameters(random) for part in self.mixture.parts]
        if self.table:
            return self.table.draws(1, random)[0] if random else self.table.probabilities
        assert self.regression
        return self.regression.draw(random) if random else self.regression.coefficients

    def expect(self, values: Values, rows: int, parameters: Parameters) -> Floats:
        """A number's mean and scale as the first two columns, or a category's probabilities."""
        if self.mixture:
            return self.mixture.expect(values, rows, parameters)
        if self.regression is None:
            return np.broadcast_to(parameters[tuple(values)], (rows, len(self.states)))
        outputs = self.regression.basis(values, rows) @ parameters
        if self.states:
            return np.asarray(softmax(outputs, axis=1))
        return np.column_stack([outputs[:, 0], np.exp(outputs[:, 1].clip(-WIDEST, WIDEST))])

    def realise(self, expected: Floats, uniforms: Floats) -> Floats | Ints:
        if self.mixture:
            return self.mixture.realise(expected, uniforms)
        if self.regression and not self.states:
            noise = self.regression.noise
            return np.asarray(
                expected[:, 0] + expected[:, 1] * noise[(uniforms * len(noise)).astype(int)]
            )
        return np.asarray((expected[:, :-1].cumsum(axis=1) <= uniforms[:, None]).sum(axis=1))

    def likelihood(self, expected: Floats, value: float) -> Floats:
        """Up to a constant. For a number it is a kernel estimate of the noise's density."""
        if self.mixture:
            return self.mixture.likelihood(expected, value)
        if self.regression and not self.states:
            noise = self.regression.noise
            quartiles = np.ptp(np.quantile(noise, [0.25, 0.75])) / 1.35
            mean, scale = expected.T
            width = 0.2 * (min(noise.std(), quartiles) or noise.std()) + 1e-300
            width = max(width, 0.6 * self.grain / scale.mean())
            grid = np.unique(noise[:: max(1, len(noise) // 100), None] + width * np.arange(-6, 7))
            density = np.exp(-0.5 * ((grid[:, None] - noise) / width) ** 2).mean(axis=1)
            return np.asarray(np.interp((value - mean) / scale, grid, density, 0, 0) / scale)
        return expected[:, int(value)]

    def has_seen(self, values: Values, rows: int) -> Bools:
        """[row]: whether the rows that it was fitted to show such a case."""
        if self.table and self.table.counts is not None:
            return np.broadcast_to(self.table.counts.sum(axis=-1)[tuple(values)] > 0, rows)
        return self.support.holds(values, rows) if self.support else np.ones(rows, bool)


@dataclass(frozen=True)
class Mixture:
    """A number that often takes a few exact values, as a count does, or an amount that may be 0."""

    values: Floats
    choice: Mechanism
    """Among those values and then, if there is one, the rest."""
    rest: Mechanism | None

    @property
    def parts(self) -> list[Mechanism]:
        return [self.choice, *filter(None, [self.rest])]

    def expect(self, values: Values, rows: int, parameters: Parameters) -> Floats:
        """The mean and the standard deviation, the rest's mean and scale, and then the chances."""
        chances = self.choice.expect(values, rows, parameters[0])
        rest: Floats = np.zeros((rows, 2))
        spread = 0
        if self.rest and self.rest.regression:
            rest = self.rest.expect(values[: len(self.rest.parents)], rows, parameters[1])
            spread = chances[:, -1] * rest[:, 1] ** 2 * self.rest.regression.noise.var()
        means = np.c_[np.tile(self.values, (rows, 1)), rest[:, 0]][:, : chances.shape[1]]
        mean = np.sum(chances * means, axis=1)
        variance = np.sum(chances * (means - mean[:, None]) ** 2, axis=1) + spread
        return np.column_stack(
            [mean, np.sqrt(variance + LEAST_VARIANCE * np.mean(means**2)), rest, chances]
        )

    def realise(self, expected: Floats, uniforms: Floats) -> Floats:
        picks = self.choice.realise(chances := expected[:, 4:], uniforms)
        drawn = np.append(self.values, np.nan)[np.asarray(picks, int)]
        if self.rest:
            within = np.minimum((1 - uniforms) / (chances[:, -1] + 1e-300), 1 - 1e-12)
            low, high = self.rest.observed_range
            others = np.clip(self.rest.realise(expected[:, 2:4], within), low, high)
            drawn = np.where(np.isnan(drawn), others, drawn)
        return np.asarray(drawn)

    def likelihood(self, expected: Floats, value: float) -> Floats:
        for index in np.flatnonzero(self.values == value):
            return expected[:, 4 + index]
        density = self.rest.likelihood(expected[:, 2:4], value) if self.rest else 0
        return np.asarray(expected[:, -1] * density)

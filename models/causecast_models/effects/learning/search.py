"""Chooses a model's terms, in the manner of adaptive regression splines (MARS, Friedman 1991).

It starts from the plain model, with a line in each input. Each round screens every product of a
term and one more factor, adds the best in turn, refits, and drops what is no longer needed. A term
must gain more than the best of as many useless ones would, so a right plain model is left alone.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.effects.learning.basis import Bins, Factor, Inputs, Term, combine
from causecast_models.effects.learning.response import JITTER, Response
from causecast_models.effects.learning.ridge import UNPENALISED, Ridge
from causecast_models.effects.learning.screening import Screen
from causecast_models.progress import checkpoint

# These bound the time. Larger values gained nothing on the tables of `benchmarks.confounded`.
MAX_ROUNDS = 10
MAX_ADDED_PER_ROUND = 15
MAX_PARENTS = 48
MAX_SCREENED = 20
MAX_CURVES = 200
MAX_CELLS = 4_000_000
MAX_FACTORS = 3
"""Besides a treatment."""
KNOT_COST = 3.0
"""In chi-squared units: Friedman charges a fitted knot three degrees of freedom."""
MOVE_COST = 4.0
"""What a change to a chosen term must gain, which is the usual test at 5%."""
MIN_SURPLUS = 6.0
"""The search ends after a round whose terms gain less than this beyond their costs."""
SCREEN_SHARE = 0.6
"""The screen understates gains, so a term is tried if it shows this share of its cost there."""
KEEP_SHARE = 0.8
"""A chosen term stays while it gains this share of its cost, so that none goes in and out."""
MIN_CURVE_SHARE = 0.05
"""A curve that is shrunk to less than this share of itself is not worth its time."""
LINES, CURVES = 1, 2
"""Groups of terms that share a prior."""


class Roles(NamedTuple):
    """The inputs are the treatments, then the scores, then the covariates."""

    treatments: int
    scores: int


@dataclass(frozen=True)
class Basis:
    """Terms, standardised."""

    terms: list[Term]
    centres: Floats
    scales: Floats

    @classmethod
    def of(cls, terms: list[Term], inputs: Inputs) -> tuple["Basis", Floats]:
        """With its values."""
        matrix = inputs.evaluate(terms)
        centres = matrix.mean(axis=1, keepdims=True) * np.array([[bool(one)] for one in terms])
        matrix -= centres
        scales = np.sqrt(np.einsum("ij,ij->i", matrix, matrix) / len(inputs))[:, None]
        scales[scales < 1e-4] = 1
        matrix /= scales
        return cls(terms, centres, scales), matrix

    def evaluate(self, inputs: Inputs) -> Floats:
        matrix = inputs.evaluate(self.terms)
        matrix -= self.centres
        matrix /= self.scales
        return matrix

    def take(self, kept: Ints) -> "Basis":
        return Basis([self.terms[one] for one in kept], self.centres[kept], self.scales[kept])

    def join(self, other: "Basis") -> "Basis":
        arrays = np.vstack([self.centres, other.centres]), np.vstack([self.scales, other.scales])
        return Basis(self.terms + other.terms, *arrays)


@dataclass(frozen=True)
class Model:
    basis: Basis
    """The plain model's terms come first."""
    plain: Ridge
    learned: Ridge
    index: Floats
    """The plain model's coefficients for the covariates alone. Their sum is one more input, and a
    curve in it fits causes that multiply rather than add."""
    index_bins: Bins

    def pieces(self, inputs: Inputs, blocks: Sequence[slice]) -> Iterator[Floats]:
        """[term, row], for each block of rows in turn. Only small tables are held whole."""
        if len(inputs) * len(self.basis.terms) <= MAX_CELLS:
            matrix = self.evaluate(inputs)
            return (matrix[:, rows] for rows in blocks)
        for factor in chain(*self.basis.terms):
            if factor.is_ranked and factor.column < len(inputs.columns):
                inputs.scores(factor.column)  # Found once, and shared by every block and pass.
        return (self.evaluate(inputs.take(rows)) for rows in blocks)

    def evaluate(self, inputs: Inputs) -> Floats:
        """[term, row]"""
        plain, added = np.split(np.arange(len(self.basis.terms)), [len(self.index)])
        matrix = self.basis.take(plain).evaluate(inputs)
        if not len(added):
            return matrix
        inputs = inputs.extend(_index(self.index, matrix), self.index_bins)
        return np.vstack([matrix, self.basis.take(added).evaluate(inputs)])


def search(
    inputs: Inputs,
    response: Response,
    roles: Roles,
    clusters: Ints | None,
    *,
    curves: bool,
    multiplying: bool,
) -> Model:
    """With `curves`, the plain model also has a shrunken curve in each numeric input, for bends
    that are too slight to be chosen one by one. With `multiplying`, its sum is one more input. A
    cluster's rows must be together."""
    curves &= sum(len(one.tops) > 2 for one in inputs.bins) <= MAX_CURVES
    groups: dict[Term, int] = {(): UNPENALISED}
    for column, bins in enumerate(inputs.bins):
        is_numeric, is_given = len(bins.tops) > 2, column < sum(roles)
        groups[(Factor(column),)] = UNPENALISED if is_given else LINES
        if is_numeric and curves:
            groups[(Factor(column, "line", True),)] = CURVES
            groups[(Factor(column, "bend", True),)] = CURVES
    basis, matrix = Basis.of(list(groups), inputs)
    plain = Ridge.start(np.array(list(groups.values())))
    plain.fit(matrix, response, steps=5)
    kept = np.flatnonzero((plain.groups != CURVES) | (plain.shares > MIN_CURVE_SHARE))
    basis, matrix, plain = basis.take(kept), matrix[kept], plain.take(kept)
    plain.fit(matrix, response, steps=1)

    index = plain.coefficients * [bool(one) and one[0].column >= sum(roles) for one in basis.terms]
    index = multiplying * index / (combine(index, matrix).std() or 1)
    values = _index(index, matrix)
    inputs = inputs.extend(values, bins := Bins.of(values))
    starts = None if clusters is None else np.flatnonzero(np.diff(clusters, prepend=-1))
    state = _Search(inputs, response, roles, starts, basis, matrix, replace(plain))
    for count in range(MAX_ROUNDS):
        checkpoint()
        if surplus := state.add(state.candidates(count)):
            state.prune()
        if surplus < MIN_SURPLUS:
            break
    return Model(state.basis, plain, state.fit, index, bins)


def _index(coefficients: Floats, matrix: Floats) -> Floats:
    """Summed term by term, so that equal rows get equal sums and fall on one side of any step."""
    total = np.zeros(matrix.shape[1], np.float32)
    for coefficient, values in zip(coefficients.tolist(), matrix, strict=True):
        total += coefficient * values
    return total


class _Search:
    def __init__(
        self,
        inputs: Inputs,
        response: Response,
        roles: Roles,
        cluster_starts: Ints | None,
        basis: Basis,
        matrix: Floats,
        fit: Ridge,
    ) -> None:
        self.inputs, self.response, self.roles = inputs, response, roles
        self.cluster_starts, self.screen = cluster_starts, Screen.of(inputs)
        self.basis, self.matrix, self.fit = basis, matrix, fit
        self.fixed = len(basis.terms)

    def candidates(self, count: int) -> dict[Term, float]:
        """Terms to try in this round, each with the gain that it must show."""
        parents, added = self._parents(), self.basis.terms[self.fixed :]
        scores, information = self.response.derivatives(combine(self.fit.coefficients, self.matrix))
        gains = self.screen.gains(self.inputs.evaluate(parents), scores, information)
        found: dict[Term, float] = {}
        costs = [self._cost((*one, Factor(len(self.inputs.bins)))) for one in parents]
        merits = gains.best / (self.fit.dispersion * np.array(costs))
        for cell in np.argsort(-merits.ravel(), kind="stable")[:MAX_SCREENED]:
            column, parent = divmod(int(cell), len(parents))
            if merits[column, parent] > SCREEN_SHARE:
                factors = self._factors(column, *gains.knots(column, parent))
                terms = [_times(parents[parent], one) for one in factors]
                found |= dict.fromkeys(terms, self._cost(terms[0]))

        for term in added:
            for factor, rest in _splits(term):
                moved = self._moves(factor, count)
                if factor.shape == "step" and rest in parents:
                    knot = gains.knots(factor.column, parents.index(rest))[0]
                    moved = [*moved, factor._replace(knot=knot)]
                found |= dict.fromkeys([rest, *(_times(rest, one) for one in moved)], MOVE_COST)
        known = set(self.basis.terms)
        return {term: cost for term, cost in found.items() if term not in known}

    def add(self, costs: dict[Term, float]) -> float:
        """Forward selection by Gram-Schmidt. Gives the chosen terms' gain beyond their costs."""
        if not costs:
            return 0
        basis, matrix = Basis.of(list(costs), self.inputs)
        scores, information = self.response.derivatives(combine(self.fit.coefficients, self.matrix))
        roots = np.sqrt(information + 1e-12).astype(np.float32)
        residuals, new = scores.astype(np.float32) / roots, matrix * roots
        # Each candidate counts for what is left of it after a ridge regression on the terms so far.
        shared = ((new * roots) @ self.matrix.T).astype(np.float64)
        if self.response.family:  # The rows' weights have moved since the last step.
            gram = self.response.normal_equations(self.matrix, self.fit.coefficients)[1]
            self.fit.covariance = np.linalg.inv(gram + np.diag(self.fit.penalties))
        slopes, floor = shared @ self.fit.covariance, 100 * JITTER * information.sum()
        sizes = np.einsum("ij,ij->i", new, new) - np.einsum("ij,ij->i", slopes, shared)
        sizes = np.maximum(sizes, 0) + floor
        pending = self.matrix @ scores.astype(np.float32)
        pending = pending - self.fit.penalties * self.fit.coefficients
        sums = new @ residuals - slopes @ pending

        limits = np.array(list(costs.values()))
        chosen: dict[int, float] = {}
        directions = np.zeros((0, len(limits)))
        dispersion, inflation = self.fit.dispersion, np.ones(len(limits))
        is_checked = np.zeros(len(limits), bool)
        while len(chosen) < MAX_ADDED_PER_ROUND:
            surplus = sums**2 / (sizes * dispersion * inflation) - limits
            if surplus[best := int(surplus.argmax())] <= 0:
                break
            if not is_checked[best]:
                is_checked[best] = True
                left = new[best] - roots * combine(slopes[best], self.matrix)
                inflation[best] = max(self._sandwich(left, residuals) / dispersion, 1)
                continue
            products = new @ new[best] - slopes @ shared[best] - directions[:, best] @ directions
            direction, step = products / np.sqrt(sizes[best]), sums[best] / np.sqrt(sizes[best])
            bound = np.sqrt(sizes)  # By Cauchy-Schwarz, which only rounding can break.
            direction = np.clip(direction, -bound, bound)
            sums, sizes = sums - step * direction, np.maximum(sizes - direction**2, floor)
            directions, limits[best] = np.vstack([directions, direction]), np.inf
            chosen[best] = surplus[best]
        if chosen:
            self.basis = self.basis.join(basis.take(np.array([*chosen])))
            self.matrix = np.vstack([self.matrix, matrix[[*chosen]]])
            self.fit = self.fit.extend(len(chosen))
            self.fit.fit(self.matrix, self.response, steps=2 if self.response.family else 1)
        return sum(chosen.values())

    def prune(self) -> None:
        """Backward elimination of the added terms."""
        kept = np.arange(len(self.basis.terms))
        costs = KEEP_SHARE * np.array([self._cost(term) for term in self.basis.terms])
        while len(kept) > self.fixed:
            surplus = (self.fit.statistics - costs[kept])[self.fixed :]
            if surplus.min() >= 0:
                break
            worst = self.fixed + int(surplus.argmin())
            self.fit, kept = self.fit.without(worst), np.delete(kept, worst)
        self.basis, self.matrix = self.basis.take(kept), self.matrix[kept]

    def _sandwich(self, term: Floats, residuals: Floats) -> float:
        """The robust residual variance for this term's slope, by the jackknife (HC3) over rows or
        clusters. So a term is not chosen for fitting a few outliers, or a few clusters' levels."""
        scores, sizes = term * residuals, term * term
        if self.cluster_starts is not None:
            scores, sizes = np.add.reduceat([scores, sizes], self.cluster_starts, axis=1)
        total = sizes.sum() + 1e-12
        deleted = (scores - sizes * (scores.sum() / total)) / (1.001 - sizes / total)
        return float(deleted @ deleted / total)

    def _cost(self, term: Term) -> float:
        """Twice the logarithm of the number of terms of its kind that are screened (the risk
        inflation criterion, Foster and George 1994)."""
        factors = {one.column for one in term if one.column >= self.roles.treatments}
        columns = len(self.inputs.bins)
        rivals = columns * (1 if len(factors) < 2 else min(columns, MAX_PARENTS))
        return 2 * math.log(rivals) + KNOT_COST + max(len(term) - 1, 0)

    def _parents(self) -> list[Term]:
        """The strongest terms, and what is left of them without one factor."""
        treatments = self.roles.treatments
        parents: dict[Term, None] = {(): None}
        for column in range(min(treatments, MAX_PARENTS // 4)):
            parents |= dict.fromkeys((one,) for one in self._factors(column, 0, 0)[:2])
        parents[(Factor(len(self.inputs.bins) - 1),)] = None
        for index in np.argsort(-self.fit.statistics, kind="stable"):
            term = self.basis.terms[index]
            if self.fit.groups[index] != CURVES:
                if sum(one.column >= treatments for one in term) < MAX_FACTORS:
                    parents[term] = None
                parents |= dict.fromkeys(rest for _, rest in _splits(term))
        return list(parents)[:MAX_PARENTS]

    def _factors(self, column: int, step: int, hinge: int) -> list[Factor]:
        """Every shape of factor, at these knots."""
        steps = [Factor(column, "step", False, step, side) for side in (1, -1)]
        if len(self.inputs.bins[column].tops) <= 2:
            return [one._replace(knot=0) for one in steps]
        lines = [Factor(column, "line", is_ranked) for is_ranked in (False, True)]
        hinges = [one._replace(shape="hinge", knot=hinge, side=s) for one in lines for s in (1, -1)]
        return [*lines, *steps, *hinges]

    def _moves(self, factor: Factor, count: int) -> list[Factor]:
        """Small changes to a factor. A knot moves by another distance in each round."""
        bins = len(self.inputs.bins[factor.column].tops)
        if factor.shape == "line":
            return [factor._replace(is_ranked=not factor.is_ranked)] if bins > 2 else []
        reach = max(bins >> (3 + count % 4), 1)
        knots = [one for one in (factor.knot - reach, factor.knot + reach) if 0 <= one < bins - 1]
        return [factor._replace(side=-factor.side), *(factor._replace(knot=one) for one in knots)]


def _times(term: Term, factor: Factor) -> Term:
    return tuple(sorted((*term, factor)))


def _splits(term: Term) -> list[tuple[Factor, Term]]:
    """Each factor, with the product of the others."""
    return [(factor, term[:place] + term[place + 1 :]) for place, factor in enumerate(term)]

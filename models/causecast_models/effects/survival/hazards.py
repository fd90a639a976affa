"""Cox's proportional hazards model, for events and for censoring alike.

It is our own because a study fits four, and needs each row's influence through the baseline hazard,
which statsmodels does not give. Its tests compare it with statsmodels.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.stats.design import Matrix

PRIOR_VARIANCE = 2.0
"""Of a row's log hazard ratio, shared among the coefficients. It steadies a model with few failures
and fades as they grow. A judgement, not tuned."""
MAX_LOG_RATIO = 50.0
"""A guard against overflow."""


@dataclass(frozen=True)
class RiskSets:
    """Who was at risk at each step, which is a time at which some row failed."""

    steps: Floats
    survived: Ints
    """[row]: how many steps it came through."""
    failures: Ints
    """The rows that failed, each at the step after those that it survived."""
    missed: Ints | None = None
    """[row]: how many of the steps that it came through were before it entered."""

    @classmethod
    def of(
        cls,
        times: Floats,
        failed: Bools,
        *,
        others_leave_first: bool = False,
        entries: Floats | None = None,
    ) -> "RiskSets":
        """`others_leave_first` says whether a row that leaves at a step for another reason is gone
        before it. By custom events come before censoring."""
        steps = np.unique(times[failed])
        survived = np.searchsorted(steps, times, "left" if others_leave_first else "right")
        missed = None if entries is None else np.searchsorted(steps, entries, "right")
        return cls(
            steps, survived - failed * (not others_leave_first), np.flatnonzero(failed), missed
        )

    def among_survivors(self, values: Floats) -> Floats:
        """[step]: the total over the rows that came through it."""
        totals = np.bincount(self.survived, values, len(self.steps) + 1)
        if self.missed is not None:
            totals -= np.bincount(self.missed, values, len(totals))
        return np.asarray(np.cumsum(totals[:0:-1])[::-1])

    def among_failures(self, values: Floats) -> Floats:
        """[step]: the total over the rows that failed at it."""
        return np.asarray(np.bincount(self.failure_steps, values[self.failures], len(self.steps)))

    def along_rows(self, if_survived: Floats, if_failed: Floats) -> Floats:
        """[row]: the total over its steps."""
        running = np.r_[0, np.cumsum(if_survived)]
        totals = running[self.survived] - (0 if self.missed is None else running[self.missed])
        totals[self.failures] += if_failed[self.failure_steps]
        return np.asarray(totals)

    @cached_property
    def failure_steps(self) -> Ints:
        return self.survived[self.failures]


class HazardModel:
    """The chance of no failure by time t is exp(-r baseline(t)), with the hazard ratio r = e^(x'b).

    At a step, d is the failures' weight, and D and S are the totals of weight times r among the
    failures and the survivors. Tied failures are taken to leave evenly over the step, as in Efron
    (1977), so the baseline rises by (d / D) log(1 + D / S). With no covariates this is exactly
    Kaplan and Meier's curve, however heavy the ties. Times run from 0 to 1.
    """

    def __init__(
        self, sets: RiskSets, design: Matrix, weights: Floats, coefficients: Floats
    ) -> None:
        self.sets, self.design, self.weights = sets, design, weights
        self.coefficients = coefficients
        logs = self._log_ratios(design)
        self.ratios = np.exp(logs)
        self._risks = weights * self.ratios
        failed, tied = sets.among_failures(weights), sets.among_failures(self._risks)
        # If none survives a step, the floor leaves a chance of 1e-15 in place of an infinite jump.
        survivors = np.maximum(sets.among_survivors(self._risks), 1e-15 * tied)
        self._failed, self._at_risk = failed, survivors + tied
        self.jumps = failed / tied * np.log1p(tied / survivors)
        self._tied_exposure = (failed - survivors * self.jumps) / tied
        self._gains = failed / (self._at_risk * survivors * self.jumps)

        self._residuals = -self._risks * sets.along_rows(self.jumps, self._tied_exposure)
        self._residuals[sets.failures] += weights[sets.failures]
        self._ridge = len(coefficients) / PRIOR_VARIANCE
        self._loss = (
            failed @ np.log(self._at_risk)
            + survivors @ self.jumps
            - weights[sets.failures] @ logs[sets.failures]
            + self._ridge * (coefficients @ coefficients) / 2
        )

    @classmethod
    def fit(cls, sets: RiskSets, design: Matrix, weights: Floats) -> "HazardModel":
        """`design` has orthonormal columns with no intercept, and may have none at all."""
        weights = weights * (weights.sum() / (weights @ weights))  # They sum to the effective size.
        start = np.zeros(len(design.matrix))
        if not (len(start) and len(sets.steps)):
            return cls(sets, design, weights, start)
        from scipy.optimize import minimize

        scale = weights[sets.failures].sum()

        def objective(coefficients: Floats) -> tuple[float, Floats]:
            model = cls(sets, design, weights, coefficients)
            gradient = model._ridge * coefficients - design.project(model._residuals)
            return float(model._loss / scale), gradient / scale

        limits = {"ftol": 1e-12, "gtol": 0.0}
        found = minimize(objective, start, jac=True, method="L-BFGS-B", options=limits)  # type: ignore[call-overload]
        return cls(sets, design, weights, found.x)

    @property
    def has_covariates(self) -> bool:
        return bool(len(self.coefficients) and len(self.jumps))

    def ratios_of(self, design: Matrix) -> Floats:
        return np.exp(self._log_ratios(design))

    def hazards(self, time: float) -> Floats:
        """[row]: the cumulative hazard by this time."""
        return np.asarray(self.ratios * self.baseline(np.array(time)))

    def baseline(self, times: Floats, *, before: bool = False) -> Floats:
        """The cumulative hazard at these times, or just before them."""
        return self._cumulative[self.sets.steps.searchsorted(times, "left" if before else "right")]

    def mean_baseline(self, starts: Floats, ends: Floats) -> Floats:
        """The cumulative hazard that gives the baseline's mean survival over each span."""
        knots, heights = np.r_[0, self.sets.steps, 1], np.exp(-self._cumulative)
        areas_after = np.r_[np.cumsum((heights * np.diff(knots))[::-1])[::-1], 0]
        areas = np.interp(starts, knots, areas_after) - np.interp(ends, knots, areas_after)
        means = np.maximum(areas / np.maximum(ends - starts, 1e-300), 1e-300)
        return np.asarray(np.clip(-np.log(means), self.baseline(starts), self.baseline(ends)))

    def add_influence(
        self, influence: Floats, jump_slopes: Iterable[Floats], coefficient_slopes: Floats
    ) -> None:
        """Adds to `influence`, [estimate, row], what each row does through this model (Lin and
        Wei 1989). The estimates' derivatives are [estimate][step] in the baseline's jumps, and
        [coefficient, estimate]."""
        inverse, means = np.linalg.inv(self._information), self._means
        for total, in_jumps, direct in zip(
            influence, jump_slopes, coefficient_slopes.T, strict=True
        ):
            # Raising a coefficient lowers each jump by its covariate's mean among those at risk.
            direction = inverse @ (direct - means @ (in_jumps * self.jumps))
            total += self._residuals * self.design.combine(direction)  # noqa: PLW2901
            total += self._martingale(in_jumps * self._gains - direction @ means)  # noqa: PLW2901

    def _martingale(self, per_step: Floats) -> Floats:
        """[row]: the sum over steps of `per_step` times its failures less their expected number."""
        sets = self.sets
        total = sets.along_rows(per_step * self.jumps, per_step * self._tied_exposure)
        total *= -self._risks
        total[sets.failures] += self.weights[sets.failures] * per_step[sets.failure_steps]
        return total

    def _log_ratios(self, design: Matrix) -> Floats:
        return np.clip(design.combine(self.coefficients), -MAX_LOG_RATIO, MAX_LOG_RATIO)

    @cached_property
    def _cumulative(self) -> Floats:
        return np.asarray(np.r_[0, np.cumsum(self.jumps)])

    @cached_property
    def _means(self) -> Floats:
        """[coefficient, step]: the covariates' means among those at risk, weighted by hazard."""
        columns = (column * self._risks for column in self.design.matrix)
        totals = [self.sets.among_survivors(one) + self.sets.among_failures(one) for one in columns]
        return np.asarray(totals / self._at_risk)

    @cached_property
    def _information(self) -> Floats:
        shares = self._failed / self._at_risk
        squares = self.design.gram(self._risks * self.sets.along_rows(shares, shares))
        ridge = self._ridge * np.eye(len(squares))
        return np.asarray(squares - (self._means * self._failed) @ self._means.T + ridge)

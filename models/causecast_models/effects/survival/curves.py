"""One arm's survival curve and restricted mean, by the augmented estimator.

For a row, let S(t) be the modelled chance of no event by t, and G(t) that of not being censored
before t. Let H(t) be 1 / S(min(t, its time)) until it has the event, and 0 from then. The estimate
(Robins and Rotnitzky 1992; Hubbard, van der Laan and Robins 2000) is

    the population's mean of S(t)  +  the arm's weighted mean of S(t) * integral to t of dH / G.

If S is right, H is a martingale and the second term vanishes whatever the weights. If the weights
and G are right, it undoes any error in S. With no covariates in S or G, the sum is exactly the
weighted Kaplan-Meier curve. G is held constant within each cell of a grid, at its mean over the
cell's events, so the work grows with rows times cells, and not with the square of the rows.

An "output" is the survival at each of `TIMES`, and last the area under the curve.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.effects.survival.hazards import HazardModel
from causecast_models.stats.design import Matrix

TIMES = np.arange(1, 21) / 20
"""Where the curve is given, as shares of the horizon."""
CENSORING_QUANTILES = np.arange(1, 10) / 10
"""Further ends of cells, so that none holds much over a tenth of the censoring."""
MAX_HAZARD = 300.0
"""A guard against overflow, on a row's cumulative hazard."""
ROWS_PER_BLOCK = 1_024
"""The arrays of a block, [cell, row], then stay in the processor's cache."""


@dataclass(frozen=True)
class Arm:
    times: Floats
    had_event: Bools
    shares: Floats
    """The weights that turn the arm into the population. They sum to 1."""
    events: HazardModel
    censoring: HazardModel

    def predict(self, population: Matrix, target: Floats, influence: Floats) -> "Term":
        """The first term. Writes the sampling of covariates to `influence`, [output, any row]."""
        term = self._empty_term()
        if not self.events.has_covariates:
            return replace(term, values=self._outputs(*self._survival(np.ones(1)))[:, 0])
        ratios = self.events.ratios_of(population)
        for rows in _blocks(len(target)):
            survival, areas = self._survival(ratios[rows])
            influence[:, rows] = self._outputs(survival, areas)
            slopes = survival * (-target[rows] * ratios[rows])
            term.event_jumps += slopes.sum(axis=1, keepdims=True)
            columns = population.matrix[:, rows].T
            term.event_coefficients += slopes * self._hazards[:, None] @ columns
        term.values = _centre(influence, target)
        return term

    def correct(self, influence: Floats) -> "Term":
        """The second term. Writes its residuals to `influence`, [output, row of the arm]."""
        term, events, cells = self._empty_term(), self.events, np.arange(len(self._ends))[:, None]
        last_cells = self._ends.searchsorted(self.times)
        last_hazards = np.minimum(events.ratios * events.baseline(self.times), MAX_HAZARD)
        last_spans = self.times - self._starts[last_cells] + self._imputed(self._ends[last_cells])
        last_heights = np.exp(last_hazards) * ~self.had_event
        for rows in _blocks(len(self.times)):
            survival, areas = self._survival(events.ratios[rows])
            stays, enters = cells < last_cells[rows], cells <= last_cells[rows]
            heights = np.where(stays, 1 / survival, last_heights[rows])
            censored = np.outer(self._censoring_hazards, self.censoring.ratios[rows])
            inverses = np.exp(np.minimum(censored, MAX_HAZARD)) * enters
            before = _shifted(heights, 1)
            steps = (heights - before) * inverses
            integrals = self._running @ steps
            spans = np.where(stays, self._widths[:, None], last_spans[rows])
            spent = _shifted(integrals, 0) * areas + inverses * (spans - before * areas)
            influence[:, rows] = self._outputs(survival * integrals, spent)

            weighted = survival * self.shares[rows]
            if self.censoring.has_covariates:
                columns = self.censoring.design.matrix[:, rows].T
                term.censoring_hazards += weighted * self.censoring.ratios[rows] @ steps.T
                through = self._running @ (steps * censored)
                term.censoring_coefficients += weighted * through @ columns
            if events.has_covariates:
                logs, columns = np.log(survival), events.design.matrix[:, rows].T
                exposed = heights * np.where(stays, 1, 0.5) * inverses - integrals
                term.event_jumps += weighted * events.ratios[rows] @ exposed.T
                raised = heights * np.minimum(-logs, last_hazards[rows])
                through = self._running @ ((raised - _shifted(raised, 0)) * inverses)
                term.event_coefficients += weighted * (through + logs * integrals) @ columns
        term.values = _centre(influence, self.shares)
        return term

    def add_model_influence(self, influence: Floats, first: "Term", second: "Term") -> None:
        """What fitting S and G adds, so that the variance holds when either is wrong."""
        mixtures, event_cells = self._mixtures, self._ends.searchsorted(self.events.sets.steps)
        if self.events.has_covariates:
            slopes = mixtures @ np.tril(first.event_jumps + second.event_jumps)
            direct = mixtures @ (first.event_coefficients + second.event_coefficients)
            self.events.add_influence(influence, (one[event_cells] for one in slopes), direct.T)
        if self.censoring.has_covariates:
            # A jump in censoring weighs on every later event.
            later = self.events.sets.steps.searchsorted(self.censoring.sets.steps, "right")
            slopes = mixtures @ np.tril(second.censoring_hazards)
            by_event = (one[event_cells] * self._shares_of_cells for one in slopes)
            by_jump = (np.r_[np.cumsum(one[::-1])[::-1], 0][later] for one in by_event)
            direct = mixtures @ second.censoring_coefficients
            self.censoring.add_influence(influence, by_jump, direct.T)

    def _survival(self, ratios: Floats) -> tuple[Floats, Floats]:
        """[cell, row]: S at the cell's end, and the area under S within the cell."""
        if not self.events.has_covariates:
            ratios = ratios[:1]
        ends, means = (
            np.exp(np.maximum(np.outer(-hazards, ratios), -MAX_HAZARD))
            for hazards in (self._hazards, self._mean_hazards)
        )
        return ends, means * self._widths[:, None]

    def _imputed(self, ends: Floats) -> Floats:
        """[row]: how long a censored row is expected to go without the event, up to its end."""
        rest = self.events.mean_baseline(self.times, ends) - self.events.baseline(self.times)
        return np.where(self.had_event, 0, (ends - self.times) * np.exp(-self.events.ratios * rest))

    def _outputs(self, at_ends: Floats, areas: Floats) -> Floats:
        return np.vstack([at_ends[self._ends.searchsorted(TIMES)], areas.sum(axis=0)])

    def _empty_term(self) -> "Term":
        cells = len(self._ends)
        widths = cells, len(self.events.coefficients), cells, len(self.censoring.coefficients)
        return Term(np.zeros(len(TIMES) + 1), *(np.zeros((cells, width)) for width in widths))

    @cached_property
    def _ends(self) -> Floats:
        censored = self.times[self.censoring.sets.failures]
        if not len(censored):
            return TIMES
        return np.union1d(TIMES, np.quantile(censored, CENSORING_QUANTILES, method="lower"))

    @cached_property
    def _starts(self) -> Floats:
        return np.asarray(np.r_[0, self._ends[:-1]])

    @cached_property
    def _widths(self) -> Floats:
        return self._ends - self._starts

    @cached_property
    def _running(self) -> Floats:
        """Gives running totals over cells, several times as fast as `cumsum` does."""
        return np.tri(len(self._ends))

    @cached_property
    def _mixtures(self) -> Floats:
        """[output, cell]: the outputs from the survival at the cells' ends, by trapezia."""
        trapezia = (self._widths + np.r_[self._widths[1:], 0]) / 2
        return self._outputs(np.eye(len(trapezia)), trapezia[None])

    @cached_property
    def _hazards(self) -> Floats:
        return self.events.baseline(self._ends)

    @cached_property
    def _mean_hazards(self) -> Floats:
        return self.events.mean_baseline(self._starts, self._ends)

    @cached_property
    def _shares_of_cells(self) -> Floats:
        """[step]: its share of its cell's events."""
        sets = self.events.sets
        cells, failed = self._ends.searchsorted(sets.steps), sets.among_failures(self.shares)
        return np.asarray(failed / np.bincount(cells, failed)[cells])

    @cached_property
    def _censoring_hazards(self) -> Floats:
        """[cell]: the baseline of G."""
        steps = self.events.sets.steps
        hazards = self.censoring.baseline(steps, before=True) * self._shares_of_cells
        return np.asarray(np.bincount(self._ends.searchsorted(steps), hazards, len(self._ends)))


@dataclass
class Term:
    """A term's outputs, and the derivatives of its survival at each cell's end, [cell, ...]."""

    values: Floats
    event_jumps: Floats
    """In a jump of S's baseline within each cell. Those of later cells are to be ignored."""
    event_coefficients: Floats
    censoring_hazards: Floats
    """In G's baseline for each cell. Likewise."""
    censoring_coefficients: Floats


def _blocks(rows: int) -> Iterator[slice]:
    return (slice(start, start + ROWS_PER_BLOCK) for start in range(0, rows, ROWS_PER_BLOCK))


def _shifted(values: Floats, first: float) -> Floats:
    """The values at the cells' starts, from those at their ends."""
    return np.concatenate([np.full((1, values.shape[1]), first), values[:-1]])


def _centre(values: Floats, shares: Floats) -> Floats:
    """Returns the weighted means of [output, row], and leaves their influences in its place."""
    means = values @ shares
    values -= means[:, None]
    values *= shares
    return np.asarray(means)

"""From stage 1's out-of-fold outputs to each treatment's effects, and their averages."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from causecast_models.arrays import Floats, Ints
from causecast_models.forecasting.effects.adjustment import Adjustment
from causecast_models.forecasting.effects.averages import (
    SUPPORT,
    Comparison,
    supported,
    time_blocks,
)
from causecast_models.forecasting.effects.estimation import fit_response
from causecast_models.forecasting.effects.modelled import lone_shifts, modelled_summaries
from causecast_models.forecasting.effects.panel import Panel
from causecast_models.forecasting.effects.patterns import (
    continuation,
    pattern_checks,
    timing_checks,
)
from causecast_models.forecasting.effects.response import Response
from causecast_models.forecasting.effects.signals import with_neighbours
from causecast_models.forecasting.effects.summary import (
    Averages,
    EffectSummary,
    summarise,
    withheld,
)
from causecast_models.forecasting.effects.support import MIN_STARTS, Support
from causecast_models.progress import Progress
from causecast_models.stats.families import Logistic
from causecast_models.stats.glm import fit_glm

# Judgements, not tuned.
MIN_ROWS_PER_ARM = 30
MIN_OUTCOMES = 5
MIN_ADJUSTED_OVERLAP = 0.5
MIN_FREE_SHARE = 0.002
"""Of an amount's variance, which the controls must leave unexplained."""


@dataclass(frozen=True)
class TreatmentEffects:
    calibration: Floats
    """The intercept and slope that correct the propensity from history."""
    is_comparable: bool
    """False if the same period's other events, or the neighbours' treatment, all but decide it."""
    summaries: tuple[EffectSummary, ...]
    """From the first lead that it can act on."""
    support: Support | None
    """None in a model stored in format 1."""
    response: Response | None
    """None if the treatment is too rare to estimate, and in models stored in formats 1 and 2."""

    @classmethod
    def fit(cls, panel: Panel, treatment: int, progress: Progress) -> "TreatmentEffects":
        progress("Estimating effects", 0)
        return _Study(panel, treatment).effects(progress)

    def propensity(self, logits: Floats) -> Floats:
        return _calibrated(logits, self.calibration)

    def has_failed(self, reason: str) -> bool:
        return any(check.reason == reason for check in self.summaries[0].checks)


class _Study:
    """Axes are [period, place], over the panel's periods."""

    def __init__(self, panel: Panel, index: int) -> None:
        self.panel, self.index, self.task = panel, index, panel.history.task
        self.treatment, self.support = self.task.treatments[index], Support.of(panel.history, index)
        self.treated = panel.history.applied[index, panel.periods]
        self.observed = np.asarray(panel.history.reported[: self.task.train_periods].any(axis=1))
        self.rows, self.leads = (
            self._rows(0),
            range(self.treatment.first_lead, self.task.horizon + 1),
        )
        logits = panel.expected.propensity[panel.periods, :, index]
        self.calibration = _calibrate(self.treated, self.rows, logits)
        self.from_history = _calibrated(logits, self.calibration)

    def effects(self, progress: Progress) -> TreatmentEffects:
        if refusal := self._too_rare() or self._too_predictable():
            times = int(self.treated[self.rows].sum())
            summaries = [withheld(self.treatment, lead, times, *refusal) for lead in self.leads]
            return TreatmentEffects(self.calibration, False, tuple(summaries), self.support, None)
        response, name = fit_response(self.adjusted), self.treatment.event_type
        progress("Estimating effects", 0.8)
        if self.treatment.is_amount or self.support.stays_on:
            found = modelled_summaries(
                self.panel, self.index, response, self.support, self.from_history
            )
            is_comparable, continuing = True, 0.0
        else:
            found, overlap = self._summaries(response), supported(self.from_history[self.rows])
            kept = np.sum(overlap & supported(self.propensity[self.rows]))
            is_comparable = bool(kept >= MIN_ADJUSTED_OVERLAP * overlap.sum())
            continuing = continuation(self.treated, self.from_history)
        timing = []
        if not self.treatment.timing:
            later = lone_shifts(response, self.task, 1, response.course.kernel.shape[1], reach=1)[
                0
            ].sum()
            timing = timing_checks(name, *self.adjusted.same_period_association(), float(later))
        summaries = []
        for step, one in enumerate(found):
            patterns = pattern_checks(name, self.support.is_joint, continuing * (step > 0))
            summaries.append(replace(one, checks=(*timing, *patterns, *one.checks)))
        is_comparable &= not self.support.is_joint
        return TreatmentEffects(
            self.calibration, is_comparable, tuple(summaries), self.support, response
        )

    @cached_property
    def adjusted(self) -> Adjustment:
        return Adjustment(self.panel, self.index, is_joint=self.support.is_joint)

    @cached_property
    def propensity(self) -> Floats:
        """Given all of the controls."""
        chance = np.clip(self.adjusted.chance, 1e-6, 1 - 1e-6)
        expected = self.adjusted.projection.held_out(self.adjusted.doses[:1])[0]
        given = Logistic().link(chance), expected - chance
        return _calibrated(given[0], _calibrate(self.treated, self.rows, *given), given[1])

    def _rows(self, lead: int) -> Ints:
        """Those whose period was observed, and whose outcome at `lead` was too."""
        periods = self.panel.periods[self.panel.periods + lead < self.task.train_periods]
        return np.flatnonzero(self.observed[periods] & self.observed[periods + lead])

    def _too_rare(self) -> tuple[str, str] | None:
        """The reason why no effect can be estimated, and its explanation, if none can."""
        if self.treatment.is_amount or self.support.stays_on:
            if (starts := self.support.starts) >= MIN_STARTS:
                return None
            needed = f"in {starts} periods, and {MIN_STARTS} are needed"
            if self.treatment.is_amount:
                return "TOO_RARE", f"it changed {needed}"
            return "TOO_RARE", f"it stays on, and began {needed}. impact measures what it did"
        treated = self.treated[self._rows(self.task.horizon)]
        if min(times := int(treated.sum()), treated.size - times) < MIN_ROWS_PER_ARM:
            applied = f"it was applied in {times:,} of {treated.size:,} place-periods"
            return "TOO_RARE", f"{applied}, and each side needs {MIN_ROWS_PER_ARM}"
        return None

    def _too_predictable(self) -> tuple[str, str] | None:
        why = "NO_OVERLAP", "history and the same period's events decide when it is applied"
        if self.treatment.is_amount or self.support.stays_on:
            doses = self.adjusted.doses[0]
            free = self.adjusted.residuals[0].var() / doses.var(axis=0).mean()
            return why if free < MIN_FREE_SHARE else None
        comparable = self.treated[self.rows] & (self.propensity[self.rows] <= SUPPORT[1])
        if comparable.sum() < MIN_ROWS_PER_ARM:
            return why
        risk = expit(self.panel.expected.outcomes[self.panel.periods[self.rows], :, 1, 0])
        if risk[comparable].sum() < MIN_OUTCOMES:
            return "TOO_RARE", "where it is applied, the outcome almost never follows"
        return None

    def _summaries(self, response: Response) -> Iterator[EffectSummary]:
        """Doubly robust averages, with the response for their outcome model."""
        panel, hurdle, first = self.panel, response.layer.hurdle, self.treatment.first_lead
        shifts = lone_shifts(response, self.task, 1, len(self.leads))
        risk = panel.risk(first)[:, None]
        varying = response.variation(self.task, risk, panel.modifiers[:, panel.periods], 1)[0][
            0, :, 0
        ]
        loadings = response.layer.loadings[0, :, None, None]
        placebo = self._unadjusted(first - 1, self.rows)
        links = np.array([panel.baseline(self.index, lead, panel.periods) for lead in self.leads])
        dates = np.minimum(np.add.outer(self.leads, panel.periods), self.task.train_periods - 1)
        expected = self.adjusted.chance
        departures = self.adjusted.doses - with_neighbours(self.task.graph, expected)
        departures[1] *= not self.support.is_joint
        corrections = self.adjusted.corrections(dates, links[..., 1], departures)
        for step, lead in enumerate(self.leads):
            rows = self._rows(lead)
            periods, chance = panel.periods[rows], self.propensity[rows]
            positions = panel.positions(links[step, rows], hurdle) + corrections[step, rows]
            shift = shifts[0, step] + response.course.shape[0, step] * varying[rows]
            moves = -expected[rows] * shift, (1 - expected[rows]) * shift, shifts[:, step].std(), 0
            off, on, nudged, usual = (
                self._measured(*hurdle.outcomes(positions + loadings * one)[::2]) for one in moves
            )
            given, blocks = (self.treated[rows], chance), time_blocks(len(rows))
            adjusted = (
                Comparison(outcomes, *given, p0, p1, blocks)
                for outcomes, p0, p1 in zip(self._outcomes(periods + lead), off, on, strict=True)
            )
            errors = abs(np.subtract(nudged, usual))
            scales = map(Averages, adjusted, self._unadjusted(lead, rows), placebo, errors)
            yield summarise(self.treatment, lead, *scales)

    def _unadjusted(self, lead: int, rows: Ints) -> list[Comparison]:
        """Of the outcome and of its count, given history alone. Lead -1 is the period before."""
        periods, blocks = self.panel.periods[rows], time_blocks(len(rows))
        links = self.panel.expected.outcomes[periods + min(lead, 0), :, max(lead, 0)]
        chance = self.from_history if self.treatment.first_lead else self.propensity
        means = self._measured(expit(links[..., 0]), np.exp(links[..., 1]))
        return [
            Comparison.from_history(outcomes, self.treated[rows], chance[rows], mean, blocks)
            for outcomes, mean in zip(self._outcomes(periods + lead), means, strict=True)
        ]

    def _outcomes(self, dates: Ints) -> tuple[np.ndarray, Floats]:
        occurred = self.panel.history.counts[0, dates] >= self.task.threshold
        return occurred, self.task.unit * self.panel.counts[dates]

    def _measured(self, chance: Floats, count: Floats) -> tuple[Floats, Floats]:
        return chance.astype(np.float64), self.task.unit * count.astype(np.float64)


def _calibrate(treated: np.ndarray, rows: Ints, logits: Floats, *others: Floats) -> Floats:
    """Corrections to the logits' intercept and slope, and the slopes of any other columns."""
    design = np.stack([np.ones_like(logits), logits, *others], axis=-1)[rows].astype(np.float64)
    design = design.reshape(-1, design.shape[-1])
    ridge = np.array([1, 0.5, 3])[: design.shape[1]] ** -2  # From their priors' SDs.
    fit = fit_glm(design, treated[rows].ravel(), Logistic(), offset=design[:, 1], ridge=ridge)
    return fit.coefficients


def _calibrated(logits: Floats, calibration: Floats, other: Floats | float = 0) -> Floats:
    linear = calibration[0] + (1 + calibration[1]) * logits.astype(np.float64)
    return np.asarray(expit(linear + calibration[-1] * other))

"""How difference in differences adjusts one cohort's comparison for the covariates.

With d the change in outcome since the base period, the doubly robust adjustment of Sant'Anna and
Zhao (2020) makes a treated unit's gap

    gap_i = (d_i - x_i'b) - sum_j w_j (d_j - x_j'b)

where b is least squares on the controls j, and w_j their odds of being in the cohort, scaled to
sum to one. By default x is not the covariates themselves, but scores that are learned from them.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.effects.binary.overlap import REFUSE_SHARE, WARN_SHARE
from causecast_models.effects.learning.arrangement import FOLDS
from causecast_models.effects.learning.nuisance import Learner
from causecast_models.effects.outcome_models import additive_residuals
from causecast_models.effects.panel.data import divide
from causecast_models.effects.panel.timing import Timing
from causecast_models.effects.sample import Sample, scores_design
from causecast_models.effects.shape import shape_notes
from causecast_models.errors import TooLarge, Unanswerable, listing
from causecast_models.notes import Note
from causecast_models.stats.design import Design, Matrix, invert
from causecast_models.stats.families import Logistic
from causecast_models.stats.glm import fit_glm

UNITS_PER_COLUMN = 5
"""The smallest cohort, for each column of the design, whose propensity is fitted. A judgement."""
LEARNED_COLUMNS = 4
"""The intercept and the three scores of `_learn`."""
BIAS_SCALE = 2
"""On `Regression.bias`, which is sized for matching. It is the factor that instruments needed."""
MAX_PROPENSITY = 0.999
"""R's did gives no estimate beyond the same bound."""
MAX_FITTED, MAX_LEARNED, FIT_OVERHEAD = 200_000_000, 4_000_000, 3_000
"""Limits on fits times units times columns, for named and learned models. A fit costs at least as
much as so many units do. benchmarks/impact_limits.py times them."""


class Cohort(NamedTuple):
    start: int
    units: slice
    bases: Ints
    """[period]: the period that it is compared with."""
    members: Floats
    """[period, member]: the weight of each one's change, or 0 if it has none."""
    controls: Floats
    """[period, unit]: the same for its controls."""

    def membership(self, period: int) -> Floats:
        """[unit]: `members` in this period, and 0 for the others."""
        after = self.controls.shape[1] - self.units.stop
        return np.pad(self.members[period], (self.units.start, after))


class Adjustment:
    def __init__(self, timing: Timing, cohorts: int) -> None:
        assert timing.panel.covariates is not None
        self._panel, self._options, self._cohorts = timing.panel, timing.options, cohorts
        self._covariates, self._learns = timing.panel.covariates, timing.options.learns
        self._learned: dict[int, tuple[Matrix, float]] = {}
        self._notes: dict[object, Note] = {}
        self._small: dict[str, None] = {}
        self._largest = np.bincount(timing.own(timing.panel.starts)).argmax()
        if self._learns:
            self._check_size(1, MAX_LEARNED, "Name an adjustment, such as 'dr'")

    @property
    def notes(self) -> tuple[Note, ...]:
        message = (
            f"The cohorts of {listing(self._small, 5)} are too small to fit a propensity score, so "
            "they are adjusted by regression alone."
        )
        return (*self._notes.values(), *[Note("SMALL_COHORT", message)] * bool(self._small))

    def compare(
        self, cohort: Cohort, outcome: Floats, changes: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """[period, unit]: the gaps, the influence on the cohort's mean gap through the controls and
        the fitted models, and the controls' weights. Periods with the same units share one fit."""
        if self._learns and cohort.start not in self._learned:
            self._learned[cohort.start] = self._learn(cohort, outcome)
        varies, alike = not self._learns and len(self._covariates) > 1, defaultdict(list)
        patterns = np.packbits(np.hstack([cohort.members > 0, cohort.controls > 0]), axis=1)
        for period, base in enumerate(cohort.bases.tolist()):
            if period != base and cohort.members[period].any():
                alike[patterns[period].tobytes(), min(period, base) * varies].append(period)
        self._check_size(len(alike), MAX_FITTED, "Use longer periods")
        gaps, influence, weights = np.zeros((3, *changes.shape))
        for (_, read_at), rows in alike.items():
            learned = self._learned.get(cohort.start)
            design = learned[0] if learned else Matrix(self._covariates[read_at])
            found = self._adjust(cohort, rows[0], changes[rows], design)
            gaps[rows], influence[rows], weights[rows] = found
        if not self._learns and cohort.start == self._largest:
            self._notes |= {note.reason: note for note in self._judge_shape(cohort, outcome)}
        return gaps, influence, weights

    def biases(self, cohort: Cohort) -> Floats:
        """[period]: the likely bias of learned models, which grows with the time since the base."""
        spans = np.arange(len(cohort.bases)) - cohort.bases
        bias = self._learned[cohort.start][1] if self._learns else 0
        return np.asarray(BIAS_SCALE * bias * spans / spans[cohort.start :].mean())

    def _learn(self, cohort: Cohort, outcome: Floats) -> tuple[Matrix, float]:
        """Scores to stand for the covariates at the base period: the logit of being in the cohort,
        and cross-fitted predictions of a control's mean change after that period and before it."""
        sample, controls, targets = self._sample(cohort, outcome)
        learner, members = Learner.of(sample), sample.treatment > 0
        logits = learner.logits(members, compared := members | controls)
        trends = [learner.regress(one, members, logits, rows=compared) for one in targets]
        scores = Matrix(scores_design(logits, *(one.predict(0) for one in trends)).matrix)

        unsupported = _outside_span(cohort, Matrix(sample.design.matrix), controls * 1.0)
        if self._method(cohort) != "regression":
            chances = fit_glm(scores, members, Logistic(), weights=1.0 * compared).mean
            unsupported |= chances[cohort.units] > MAX_PROPENSITY
        if (share := unsupported.mean()) > REFUSE_SHARE:
            raise self._no_overlap(cohort)
        if share > WARN_SHARE:
            message = (
                f"{share:.0%} of the units first treated in {self._panel.times[cohort.start]} have "
                "covariates unlike those of any control; the estimate extrapolates to them."
            )
            self._notes[cohort.start] = Note("POOR_OVERLAP", message)
        return scores, trends[0].bias

    def _judge_shape(self, cohort: Cohort, outcome: Floats) -> list[Note]:
        """For a named adjustment, whose models are linear in the covariates."""
        sample, controls, _ = self._sample(cohort, outcome)
        base, design = cohort.bases[-1], Matrix(sample.design.matrix)
        cohort = cohort._replace(controls=cohort.controls * controls)
        weights, own = self._adjust(cohort, base, sample.outcome[None], design)[2], sample.treatment
        residuals = additive_residuals(sample, own[None], own + controls)
        return shape_notes(
            sample, cohort.membership(base) / cohort.members[base].sum() - weights, residuals
        )

    def _sample(self, cohort: Cohort, outcome: Floats) -> tuple[Sample, Bools, list[Floats]]:
        """The units at the cohort's base period, and which are its controls. Last come each unit's
        mean changes from that period, net of the controls': after treatment and, if any, before."""
        panel, base, periods = self._panel, cohort.bases[-1], np.arange(len(outcome))
        is_control, members = cohort.controls > 0, cohort.membership(base) > 0
        changes, is_used = outcome - outcome[base], is_control | (members & panel.observed)
        changes -= changes.mean(axis=1, where=is_control, keepdims=True)
        means = [
            divide(np.sum(changes[span] * is_used[span], axis=0), is_used[span].sum(axis=0))
            for span in (periods >= cohort.start, periods < base)
            if span.any()
        ]
        covariates = self._covariates[min(base, len(self._covariates) - 1)]
        design = Design.of(panel.covariate_names, covariates.copy())
        controls = is_control[cohort.start]
        # Folds keep clusters whole, if the controls have enough of them to fill the folds.
        clusters = panel.clusters if panel.count_clusters(controls) >= FOLDS else None
        units = np.arange(len(members))
        sample = Sample(units, members * 1.0, means[0], design, np.ones(len(units)), clusters)
        return sample, controls, means

    def _method(self, cohort: Cohort) -> str:
        columns = LEARNED_COLUMNS if self._learns else self._covariates.shape[1]
        is_small = cohort.members.shape[1] < UNITS_PER_COLUMN * columns
        if is_small and self._options.adjustment != "regression":
            self._small[self._panel.times[cohort.start]] = None
        return "regression" if is_small else self._options.adjustment

    def _adjust(
        self, cohort: Cohort, period: int, changes: Floats, design: Matrix
    ) -> tuple[Floats, Floats, Floats]:
        """`compare`, for changes that the same units have as in this period."""
        method, columns = self._method(cohort), design.matrix
        members, controls = cohort.membership(period), cohort.controls[period]
        odds, gaps = controls, changes
        is_strict = not self._learns  # As R's did is. `_learn` judges overlap by its share.
        if method != "regression":
            both = members + controls
            logit = fit_glm(design, 1.0 * (members > 0), Logistic(), weights=both, tolerance=1e-16)
            if is_strict and logit.mean[members > 0].max() > MAX_PROPENSITY:
                raise self._no_overlap(cohort)
            odds = controls * np.exp(logit.linear * (controls > 0))
        odds = weights = odds / odds.sum()
        if method != "ipw":
            if is_strict and cohort.members[period, _outside_span(cohort, design, controls)].any():
                raise self._no_overlap(cohort)
            projection = invert(design.gram(controls)) @ columns * controls
            gaps = changes - changes @ projection.T @ columns
            weights = odds + columns @ (members / members.sum() - odds) @ projection
        centred = gaps - (gaps @ odds)[:, None]
        influence = -centred * odds - gaps * (weights - odds)
        if method != "regression":
            scores = columns * (members - both * logit.mean)
            influence -= (centred * odds) @ columns.T @ invert(logit.information) @ scores
        return centred, influence, weights

    def _check_size(self, fits: int, limit: int, advice: str) -> None:
        _, columns, units = self._covariates.shape
        if self._cohorts * fits * (units + FIT_OVERHEAD) * columns > limit:
            raise TooLarge(
                "PANEL_TOO_LARGE",
                f"Adjusting for the covariates takes {self._cohorts * fits:,} fits to {units:,} "
                f"units and {columns - 1:,} columns, which is too many. {advice}, or give fewer "
                "covariates.",
                field="covariates",
            )

    def _no_overlap(self, cohort: Cohort) -> Unanswerable:
        return Unanswerable(
            "NO_OVERLAP",
            f"Some units first treated in {self._panel.times[cohort.start]} have covariates unlike "
            "those of any control. Leave out the covariate or category that sets them apart, or "
            "those units.",
            field="covariates",
        )


def _outside_span(cohort: Cohort, design: Matrix, controls: Floats) -> Bools:
    """The cohort's units that no regression on the controls predicts, as with a level they lack."""
    gram, own = design.gram(controls), design.matrix[:, cohort.units]
    return np.asarray(np.abs(gram @ invert(gram) @ own - own).max(axis=0) > 1e-6)

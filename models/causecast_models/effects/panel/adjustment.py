"""How difference in differences adjusts one cohort's comparison for the covariates.

With d the change in outcome since the base period, the doubly robust adjustment of Sant'Anna and
Zhao (2020) makes a treated unit's gap

    gap_i = (d_i - x_i'b) - sum_j w_j (d_j - x_j'b)

where b is least squares on the controls j, and w_j their odds of being in the cohort, scaled to
sum to one. By default x is not the covariates themselves, but scores that are learned from them.
"""

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.effects.binary.overlap import REFUSE_SHARE, WARN_SHARE
from causecast_models.effects.learning.arrangement import FOLDS
from causecast_models.effects.learning.nuisance import Learner
from causecast_models.effects.panel.timing import Group, Timing
from causecast_models.effects.residuals import additive_residuals
from causecast_models.effects.sample import Sample, scores_design
from causecast_models.effects.shape import shape_notes
from causecast_models.errors import Unanswerable
from causecast_models.notes import Note
from causecast_models.stats.design import Design, Matrix, invert
from causecast_models.stats.families import Logistic
from causecast_models.stats.glm import fit_glm

UNITS_PER_COLUMN = 5
"""The smallest cohort, for each column of the design, whose propensity is fitted. A judgement."""
LEARNED_COLUMNS = 4
"""The intercept and the three scores of `learn`."""
BIAS_SCALE = 2
"""On `Regression.bias`, which is sized for matching. It is the factor that instruments needed."""
MAX_PROPENSITY = 0.999
"""R's did gives no estimate beyond the same bound."""


def is_too_small(timing: Timing, cohort: Group) -> bool:
    covariates = timing.panel.covariates
    if covariates is None or timing.options.adjustment == "regression":
        return False
    columns = LEARNED_COLUMNS if timing.options.learns else covariates.shape[1]
    return bool(cohort.size < UNITS_PER_COLUMN * columns)


def learn(timing: Timing, cohort: Group, notes: list[Note]) -> tuple[Matrix, Floats]:
    """Scores to stand for the covariates at the base period: the logit of being in the cohort, and
    cross-fitted predictions of a control's mean change after that period and before it.

    With them comes the likely bias of each period's gap, which grows with the time since its base.
    """
    sample, controls, targets = _cohort_sample(timing, cohort)
    learner, members = Learner.of(sample), sample.treatment > 0
    logits = learner.logits(members, compared := members | controls)
    trends = [learner.regress(one, members, logits, rows=compared) for one in targets]
    scores = Matrix(scores_design(logits, *(one.predict(0) for one in trends)).matrix)

    unsupported = _outside_span(cohort, Matrix(sample.design.matrix), controls * 1.0)
    if not is_too_small(timing, cohort):
        chances = fit_glm(scores, members, Logistic(), weights=1.0 * compared).mean
        unsupported |= chances[cohort.units] > MAX_PROPENSITY
    if (share := unsupported.mean()) > REFUSE_SHARE:
        raise _no_overlap(timing, cohort)
    if share > WARN_SHARE:
        message = (
            f"{share:.0%} of the units first treated in {timing.panel.times[cohort.start]} have "
            "covariates unlike those of any control; the estimate extrapolates to them."
        )
        notes.append(Note("POOR_OVERLAP", message))
    spans = np.arange(len(timing.panel.times)) - timing.bases(cohort)
    return scores, BIAS_SCALE * trends[0].bias * spans / spans[cohort.start :].mean()


def judge_shape(timing: Timing, cohort: Group) -> list[Note]:
    """For a named adjustment, whose models are linear in the covariates."""
    sample, controls, _ = _cohort_sample(timing, cohort)
    design, members = Matrix(sample.design.matrix), sample.treatment
    weights = adjust(timing, cohort, sample.outcome[None], controls * 1.0, design)[2]
    residuals = additive_residuals(sample, members[None], members + controls)
    return shape_notes(sample, members / cohort.size - weights, residuals)


def _cohort_sample(timing: Timing, cohort: Group) -> tuple[Sample, Bools, list[Floats]]:
    """The units at the cohort's base period, and which are its controls. Last come each unit's
    mean changes from that period, net of the controls': after treatment and, if any, before."""
    panel, base = timing.panel, cohort.start - 1 - timing.options.anticipation
    assert panel.covariates is not None
    periods, units = np.arange(len(panel.times)), np.arange(len(panel.units))
    members = (units >= cohort.units.start) & (units < cohort.units.stop)
    is_control = (units >= timing.first_controls(np.maximum(periods, base))[:, None]) & ~members
    changes, is_used = panel.outcome - panel.outcome[base], is_control | members
    changes -= changes.mean(axis=1, where=is_control, keepdims=True)
    means = [
        np.sum(changes[span] * is_used[span], axis=0) / np.maximum(is_used[span].sum(axis=0), 1)
        for span in (periods >= cohort.start, periods < base)
        if span.any()
    ]
    covariates = panel.covariates[min(base, len(panel.covariates) - 1)]
    design = Design.of(panel.covariate_names, covariates.copy())
    # Folds keep clusters whole, if the controls have enough of them to fill the folds.
    clusters = panel.clusters if panel.count_clusters(is_control[cohort.start]) >= FOLDS else None
    sample = Sample(units, members * 1.0, means[0], design, np.ones(len(units)), clusters)
    return sample, is_control[cohort.start], means


def adjust(
    timing: Timing, cohort: Group, changes: Floats, controls: Floats, design: Matrix
) -> tuple[Floats, Floats, Floats]:
    """The gaps, influence and weights of a `Comparison` with covariates."""
    adjustment = "regression" if is_too_small(timing, cohort) else timing.options.adjustment
    columns, target = design.matrix, design.matrix[:, cohort.units].mean(axis=1)
    odds, gaps = controls, changes
    is_strict = not timing.options.learns  # As R's did is. `learn` judges overlap by its share.
    if adjustment != "regression":
        members = np.zeros(len(controls))
        members[cohort.units] = 1
        logit = fit_glm(design, members, Logistic(), weights=members + controls, tolerance=1e-16)
        if is_strict and logit.mean[cohort.units].max() > MAX_PROPENSITY:
            raise _no_overlap(timing, cohort)
        odds = controls * np.exp(logit.linear * controls)
    odds = weights = odds / odds.sum()
    if adjustment != "ipw":
        if is_strict and _outside_span(cohort, design, controls).any():
            raise _no_overlap(timing, cohort)
        projection = invert(design.gram(controls)) @ columns * controls
        gaps = changes - changes @ projection.T @ columns
        weights = odds + (target - columns @ odds) @ projection
    centred = gaps - (gaps @ odds)[:, None]
    influence = -centred * odds - gaps * (weights - odds)
    if adjustment != "regression":
        scores = (members + controls) * (members - logit.mean)
        influence -= (centred * odds) @ columns.T @ invert(logit.information) @ (columns * scores)
    return centred, influence, weights


def _outside_span(cohort: Group, design: Matrix, controls: Floats) -> Bools:
    """The cohort's units that no regression on the controls predicts, as with a level they lack."""
    gram, own = design.gram(controls), design.matrix[:, cohort.units]
    return np.asarray(np.abs(gram @ invert(gram) @ own - own).max(axis=0) > 1e-6)


def _no_overlap(timing: Timing, cohort: Group) -> Unanswerable:
    return Unanswerable(
        "NO_OVERLAP",
        f"Some units first treated in {timing.panel.times[cohort.start]} have covariates unlike "
        "those of any control. Leave out the covariate or category that sets them apart, or "
        "those units.",
        field="covariates",
    )

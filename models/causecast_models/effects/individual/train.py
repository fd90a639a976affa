"""Training an effect model, from the table to the stored model and its report."""

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.effects.binary.estimands import target_weights
from causecast_models.effects.binary.options import Columns
from causecast_models.effects.binary.other_designs import pointing_to_other_designs
from causecast_models.effects.binary.overlap import WARN_SHARE, judge_overlap
from causecast_models.effects.binary.propensity import fit_propensity
from causecast_models.effects.binary.sample import BinarySample, read_sample, select_columns
from causecast_models.effects.individual.drivers import MAX_PREDICTIONS, Driver, find_drivers
from causecast_models.effects.individual.evaluation import row_keys, sketch
from causecast_models.effects.individual.fitting import fit_ensemble
from causecast_models.effects.individual.gaps import DRAWS, MAX_DONORS, Filler
from causecast_models.effects.individual.heterogeneity import Heterogeneity, Residuals
from causecast_models.effects.individual.model import EffectModel
from causecast_models.effects.individual.policy import Gains
from causecast_models.effects.inference import sample_clusters
from causecast_models.effects.learning.folds import FOLDS, Folds
from causecast_models.effects.sample import Reading, Selection
from causecast_models.errors import Unanswerable, invalid_option
from causecast_models.notes import Note
from causecast_models.progress import Progress, portion, silent
from causecast_models.stats.folds import make_folds
from causecast_models.tables import Table

# These are judgements, not tuned.
SUPPORT = (0.02, 0.98)
RANGE_MARGIN = 0.25
MIN_ARM_ROWS = 50
MAX_CALIBRATION_ROWS = 2_000
MIN_SUPPORTED = 0.1


def train_effect_model(table: Table, columns: Columns, progress: Progress = silent) -> EffectModel:
    for option in ("outcome", "covariates"):
        if not getattr(columns, option):
            raise invalid_option(option, "must be given")
    selection = select_columns(table, columns, fill="impute")
    reading = read_sample(next(selection.imputations()), columns)
    sample = reading.sample
    sample_clusters(sample, sample.sampling)
    inflation = selection.audit.variance_inflation
    if (fewest := min(arm.sum() for arm in sample.arms)) < MIN_ARM_ROWS:
        message = f"One arm has {fewest} rows, and individual effects need {MIN_ARM_ROWS} in each."
        raise Unanswerable("TOO_FEW_ROWS", f"{message} Estimate the average effect instead.")
    logistic = fit_propensity(sample, portion(progress, 0, 0.02))
    with pointing_to_other_designs(reading):
        judge_overlap(sample, logistic, target_weights(sample, logistic.scores, "ato"), "ato")

    folds = Folds.of(sample, logistic.logits)
    ensemble, residuals = fit_ensemble(folds, portion(progress, 0.02, 0.65))
    support = _judge_support(folds.treatment - residuals.treatment)
    outcome = folds.spread * residuals.outcome
    residuals = Residuals(residuals.treatment, outcome, folds.clusters, inflation)
    report, gains, drivers = _report(reading, folds, residuals, portion(progress, 0.65, 1))
    standardised = sample.design.matrix[1:]
    covariates = [n for n in reading.encoding.columns if n not in selection.audit.indicators]
    variances = ensemble.estimate(folds.features[:MAX_CALIBRATION_ROWS])[-1]
    return EffectModel(
        treatment=columns.treatment,
        treated_level=columns.treated_level,
        outcome=columns.outcome,
        event_level=columns.event_level,
        is_binary=sample.has_binary_outcome,
        encoding=reading.encoding,
        centres=sample.design.centres,
        spreads=sample.design.spreads,
        ranges=np.array([standardised.min(axis=1), standardised.max(axis=1)]),
        shares_treated=_shares_treated(sample),
        layout=folds.layout,
        outcome_centre=folds.centre,
        outcome_spread=folds.spread,
        ensemble=ensemble,
        filler=_filler(selection, reading, columns, folds.order),
        median_variance=inflation * float(np.median(variances)),
        average_variance=(report.average_std_error / folds.spread) ** 2 / 2,
        support=SUPPORT,
        range_margin=RANGE_MARGIN,
        heterogeneity=report,
        gains=gains,
        drivers=drivers,
        sketch=sketch(row_keys(reading.table, covariates, columns.outcome)),
        rows=len(sample.rows),
        notes=(*report.notes, *support, *reading.notes),
    )


def _report(
    reading: Reading[BinarySample], folds: Folds, residuals: Residuals, progress: Progress
) -> tuple[Heterogeneity, Gains, tuple[Driver, ...]]:
    """Judge a second ensemble, fitted on half of the rows, on the other half.

    Cross-fitted predictions would make the folds' tests dependent, since each fold's model is
    trained on the others' rows. A constant effect would then be called varied one time in five.
    """
    is_training = make_folds(len(folds.arm), 2, strata=folds.arm, groups=folds.clusters) == 1
    half, _ = fit_ensemble(folds.take(is_training), portion(progress, 0, 0.8))
    blocks = np.array_split(folds.features[~is_training], FOLDS)
    predicted = folds.spread * np.concatenate([half.estimate(block)[2] for block in blocks])
    held_out, encoding = residuals.take(~is_training), reading.encoding
    drivers = find_drivers(
        lambda columns: half.estimate(folds.layout.arrange(columns))[2],
        reading.sample.design.matrix[1:, folds.order[~is_training][:MAX_PREDICTIONS]],
        {name: np.array([name in one for one in encoding.sources]) for name in encoding.columns},
        held_out,
        portion(progress, 0.8, 1),
    )
    gains = Gains.of(predicted, folds.treatment[~is_training], held_out, SUPPORT)
    return Heterogeneity.of(predicted, held_out), gains, drivers


def _filler(
    selection: Selection, reading: Reading[BinarySample], columns: Columns, shuffled: Ints
) -> Filler:
    table, standardised = reading.table, reading.sample.design.matrix[1:]
    codes = {table.resolve(name): tuple(map(str, one)) for name, one in columns.na_values.items()}
    marks = dict(selection.audit.marks)
    marked = [standardised[:, table.numbers(mark) == 1].mean(axis=1) for mark in marks.values()]
    return Filler(
        na_values={name: one for name, one in codes.items() if name in reading.encoding.columns},
        marks=marks,
        marked=np.reshape(marked, (len(marks), len(standardised))),
        donors=standardised.take(shuffled[:MAX_DONORS], axis=1),
        draws=DRAWS,
    )


def _shares_treated(sample: BinarySample) -> Floats:
    design = sample.design
    shares = np.full((2, len(design.names)), 0.5)
    for index in np.flatnonzero(design.is_binary & (design.spreads > 0)):
        is_high = design.matrix[1 + index] > 0
        shares[:, index] = sample.treated[~is_high].mean(), sample.treated[is_high].mean()
    return shares


def _judge_support(scores: Floats) -> list[Note]:
    share = float(np.mean((scores < SUPPORT[0]) | (scores > SUPPORT[1])))
    finding = f"For {share:.0%} of the rows the covariates all but decide the treatment"
    if share > 1 - MIN_SUPPORTED:
        raise Unanswerable("NO_OVERLAP", f"{finding}. Keep only rows that could have had either.")
    note = Note("POOR_OVERLAP", f"{finding}; such rows get no effect.")
    return [note] if share > WARN_SHARE else []

"""Judging a stored effect model on a table that it has not seen."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit

from causecast_models.arrays import Floats
from causecast_models.effects.binary.options import Columns
from causecast_models.effects.binary.propensity import fit_propensity
from causecast_models.effects.binary.sample import read_sample, select_columns
from causecast_models.effects.individual.heterogeneity import Heterogeneity, Residuals
from causecast_models.effects.individual.model import EffectModel
from causecast_models.effects.individual.policy import Gains
from causecast_models.effects.learning.boosting import boost_propensity, boost_regression
from causecast_models.effects.learning.folds import Folds
from causecast_models.errors import Unanswerable
from causecast_models.notes import Note
from causecast_models.progress import Progress, portion, silent
from causecast_models.tables import Table
from causecast_models.tables.audit import TableOptions

# Judgements, not tuned.
SKETCH_ROWS, MIN_DISTINCT, MAX_SHARED = 512, 0.95, 0.3
MIN_ROWS = 100


@dataclass(frozen=True)
class Evaluation:
    rows: int
    heterogeneity: Heterogeneity
    gains: Gains
    notes: tuple[Note, ...]


def evaluate(
    model: EffectModel, table: Table, options: TableOptions, progress: Progress = silent
) -> Evaluation:
    """The table's own propensity and mean outcome are fitted afresh, as it may be a trial."""
    categorical = (*options.categorical, *(set(model.encoding.levels) & set(model.columns)))
    codes = {**model.filler.na_values, **options.na_values}
    columns = Columns(
        **vars(replace(options, categorical=categorical, na_values=codes)),
        treatment=model.treatment,
        treated_level=model.treated_level,
        outcome=model.outcome,
        event_level=model.event_level,
        covariates=tuple(model.columns),
    )
    selection = select_columns(table, columns, fill="impute")
    reading = read_sample(next(selection.imputations()), columns)
    sample = reading.sample
    _refuse_training_rows(model, row_keys(reading.table, model.columns, model.outcome))
    answer = model.predict(selection.table, progress=portion(progress, 0, 0.4))
    folds = Folds.of(sample, fit_propensity(sample, silent).logits)
    _, logits = folds.cross_fit(boost_propensity, folds.treatment, portion(progress, 0.4, 0.7))
    _, means = folds.cross_fit(boost_regression, folds.outcome, portion(progress, 0.7, 1))

    predicted = np.asarray(answer["effect"].to_numpy(), float)[folds.order]
    if (kept := ~np.isnan(predicted)).sum() < MIN_ROWS:
        message = f"The model gives an effect for {kept.sum()} rows, and this needs {MIN_ROWS}."
        raise Unanswerable("TOO_FEW_ROWS", message)
    errors = folds.treatment - expit(logits), folds.spread * (folds.outcome - means)
    residuals = Residuals(*errors, folds.clusters, selection.audit.variance_inflation).take(kept)
    report = Heterogeneity.of(predicted[kept], residuals)
    gains = Gains.of(predicted[kept], folds.treatment[kept], residuals, model.support)
    message = f"{np.sum(~kept):,} rows are unlike those in training, and were left out."
    left_out = [] if kept.all() else [Note("UNSUPPORTED_ROWS", message)]
    return Evaluation(int(kept.sum()), report, gains, (*report.notes, *left_out, *reading.notes))


def row_keys(table: Table, covariates: list[str], outcome: str) -> Floats:
    """A hash of each row's numbers, in single precision so that a file's rounding leaves it."""
    names = [name for name in sorted([*covariates, outcome]) if not table.is_categorical(name)]
    if not names:
        return np.zeros(len(table))
    numbers = pd.DataFrame({name: table.numbers(name).astype(np.float32) for name in names})
    return np.asarray(pd.util.hash_pandas_object(numbers, index=False), float)


def sketch(keys: Floats) -> Floats:
    """A bottom-k sketch, to recognise training rows by. It is empty if rows repeat by chance."""
    distinct = np.unique(keys)
    return distinct[: SKETCH_ROWS * (len(distinct) >= MIN_DISTINCT * len(keys))]


def _refuse_training_rows(model: EffectModel, keys: Floats) -> None:
    if model.sketch.size and (comparable := keys[keys <= model.sketch[-1]]).size:
        shared = np.isin(comparable, model.sketch).mean()
        if shared > MAX_SHARED:
            message = (
                f"About {shared:.0%} of these rows trained the model, which would flatter it. Give "
                "other rows, or read the held-out figures that the model already has."
            )
            raise Unanswerable("TRAINING_ROWS", message, field="table")

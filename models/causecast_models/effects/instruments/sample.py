"""The treatment and its instruments, with what the covariates predict of them taken out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.effects.binary.sample import read_treatment
from causecast_models.effects.encoding import Encoding
from causecast_models.effects.instruments.options import InstrumentOptions
from causecast_models.effects.sample import Sample, Selection, read_amounts
from causecast_models.effects.terms import Factor, Term, parse_term
from causecast_models.errors import (
    InvalidInput,
    TooLarge,
    Unanswerable,
    invalid_option,
    listing,
    quote,
)
from causecast_models.stats.design import Design, invert
from causecast_models.tables import Table

MAX_INSTRUMENTS = 200
MAX_CELLS = 50_000_000
"""Of instruments by rows. Each costs about 40 bytes."""
MIN_RESIDUAL_SHARE = 1e-9
"""A column with less of its variance left than this is collinear, but for rounding."""


@dataclass(frozen=True)
class Problem:
    sample: Sample
    instruments: Design
    """Only those that add something to the covariates and to each other."""
    residuals: Floats
    """[2 + instrument, row]: the outcome, the treatment and the instruments, each less its
    regression on the covariates, and times the root of the row's weight."""

    @property
    def is_encouraged(self) -> Bools:
        """The rows at the higher value of a binary instrument."""
        return np.asarray(self.instruments.matrix[1] > 0)

    @property
    def has_one_binary_instrument(self) -> bool:
        return list(self.instruments.is_binary) == [True]


def parse_instruments(table: Table, options: InstrumentOptions) -> list[Term]:
    if not options.instruments:
        raise invalid_option("instruments", "must be given, or a graph that finds them")
    try:
        terms = {parse_term(text, table): text for text in options.instruments}
    except InvalidInput as error:
        raise InvalidInput(error.reason, str(error), field="instruments") from None
    for covariate in options.covariates:
        if both := terms.get(parse_term(covariate, table)):
            raise invalid_option("instruments", f"and covariates both name {quote(both)}")
    return list(terms)


def read_problem(
    selection: Selection, terms: Sequence[Term], options: InstrumentOptions
) -> Problem:
    table = selection.table
    treatment = read_amount_or_arm(table, options.treatment, options.treated_level)
    sample = options.read(selection, Sample, treatment=treatment)
    encoding = Encoding.of(table, terms, selection.audit.categorical)
    given = Design.of(*encoding.encode(table))
    # Each category has a column for every level, of which one adds nothing.
    count = len(given.names) - sum((Factor(name),) in terms for name in encoding.levels)
    if count > MAX_INSTRUMENTS or count * len(table) > MAX_CELLS:
        raise TooLarge(
            "TOO_MANY_COLUMNS",
            f"The instruments make {count:,} columns of {len(table):,} rows. The limits are "
            f"{MAX_INSTRUMENTS} columns and {MAX_CELLS:,} cells.",
            field="instruments",
        )

    residuals = residualise(sample, given)
    columns = (sample.outcome, treatment, *given.matrix[1:])
    totals = np.array([sample.sampling @ (one - one.mean()) ** 2 for one in columns])
    squares = residuals @ residuals.T
    floors = MIN_RESIDUAL_SHARE * totals
    for index, name in enumerate((options.outcome, options.treatment)):
        if squares[index, index] <= floors[index]:
            message = f"{quote(name)} does not vary among rows with the same covariates."
            raise Unanswerable("NO_VARIATION", message, field=("outcome", "treatment")[index])
    if not (kept := _independent(squares[2:, 2:], floors[2:])):
        raise Unanswerable(
            "NO_VARIATION",
            f"{listing(options.instruments)} does not vary among rows with the same covariates, so "
            "it cannot be an instrument.",
            field="instruments",
        )
    instruments = Design(
        given.matrix[[0, *(1 + index for index in kept)]],
        tuple(given.names[index] for index in kept),
        given.centres[kept],
        given.spreads[kept],
        given.is_binary[kept],
    )
    residuals = residuals[[0, 1, *(2 + index for index in kept)]]
    return Problem(sample, instruments, residuals)


def residualise(sample: Sample, instruments: Design) -> Floats:
    """A `Problem`'s residuals."""
    residuals = np.vstack([sample.outcome, sample.treatment, instruments.matrix[1:]])
    residuals -= residuals.mean(axis=1, keepdims=True)
    design = sample.design
    gram: Floats = len(sample.rows) * np.eye(design.basis.shape[1])
    if np.ptp(sample.sampling):  # Otherwise the basis is orthonormal already.
        gram = design.gram(sample.sampling)
    residuals -= design.combine(invert(gram) @ design.project(residuals * sample.sampling))
    residuals *= np.sqrt(sample.sampling)
    return residuals


def read_amount_or_arm(table: Table, name: str, treated_level: str) -> Floats:
    """A treatment that is a number, or has two levels."""
    if treated_level or table.is_categorical(name):
        return read_treatment(table, name, treated_level) * 1.0
    return read_amounts(table, name)


def _independent(squares: Floats, floors: Floats) -> list[int]:
    """Columns that span the rest, by Gaussian elimination from the last, so that a category's
    first level is its reference."""
    kept: list[int] = []
    for index in reversed(range(len(squares))):
        if (left := squares[index, index]) > floors[index]:
            kept.insert(0, index)
            squares = squares - np.outer(squares[index], squares[index]) / left
    return kept

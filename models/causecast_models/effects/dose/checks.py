"""What is wrong with a dose or its curve, and how far the weights balance the covariates."""

from collections.abc import Iterator, Sequence

import numpy as np

from causecast_models.arrays import Z_95, Floats
from causecast_models.effects.binary.balance import POOR_BALANCE
from causecast_models.effects.binary.overlap import WARN_SHARE
from causecast_models.effects.dose.results import Curve, Point
from causecast_models.effects.dose.support import Doses
from causecast_models.effects.results import Imbalance
from causecast_models.effects.sample import Sample, read_amounts
from causecast_models.errors import InvalidInput, Unanswerable, quote
from causecast_models.notes import Note
from causecast_models.stats.design import Matrix, invert
from causecast_models.tables import Table

MIN_ROWS = 50
"""Ten for each knot of the smallest default spline."""


def read_doses(table: Table, name: str) -> tuple[Floats, Doses]:
    if table.is_categorical(name):
        message = f"{quote(name)} holds categories, and a dose is a number. Use estimate_arms."
        raise InvalidInput("NOT_A_NUMBER", message, field="treatment")
    values = read_amounts(table, name)
    if len(values) < MIN_ROWS:
        message = f"A curve needs {MIN_ROWS} rows, and there are {len(values)}."
        raise Unanswerable("TOO_FEW_ROWS", message, field="treatment")
    doses = Doses.of(values)
    low, high = doses.limits
    if not np.any((values > low) & (values < high)):
        message = f"Nearly all of {quote(name)} is one of two values. Use estimate_effect."
        raise Unanswerable("TOO_FEW_DOSES", message, field="treatment")
    return values, doses


def rare_event_variances(sample: Sample, curve: Curve) -> Floats:
    """[knot]: the variance to add. Where an outcome of 0 and 1 has hardly any events, its residuals
    hide its variance. So an interval reaches at least 3 / n (the rule of three), for the n rows
    that the height is worth."""
    if not sample.has_binary_outcome:
        return np.zeros(len(curve.coefficients.names))
    spline = Matrix(curve.basis(sample.treatment).T)
    smoother = invert(spline.gram(curve.weights))
    rows = 1 / np.diag(smoother @ spline.gram(curve.weights**2) @ smoother)
    return np.asarray(np.maximum((3 / Z_95 / rows) ** 2 - curve.coefficients.std_errors**2, 0))


def measure_balance(sample: Sample, weights: Floats) -> tuple[Imbalance, ...]:
    """The size of each covariate's correlation with the dose, among the rows that have weight."""
    both, correlations = (sample.sampling * (weights > 0), weights), []
    for shares in (one / one.sum() for one in both):
        dose = sample.treatment - shares @ sample.treatment
        covariances = sample.design.matrix[1:] @ (shares * dose)
        correlations.append((np.abs(covariances) / np.sqrt(shares @ dose**2 + 1e-300)).tolist())
    return tuple(map(Imbalance, sample.design.names, *correlations))


def judge_curve(
    points: Sequence[Point], balance: Sequence[Imbalance], method: str, neighbours: int
) -> Iterator[Note]:
    if lacking := [point for point in points if not point.supported]:
        shown = ", ".join(f"{one.dose:.4g}" for one in lacking[:5]) + ", ..." * bool(lacking[5:])
        result = "There is no number" if lacking[0].estimate is None else "The curve is a guess"
        yield Note(
            "UNSUPPORTED_DOSES",
            f"{result} for {len(lacking)} of {len(points)} doses ({shown}), which many rows like "
            "these hardly ever get. For those doses, study only the rows that could get them.",
        )
    # Twice a binary study's limit, since only the rows near a dose can span the population,
    # plus twice the standard error of a share that rests on so few.
    limit = 2 * WARN_SHARE + 2 * np.sqrt(2 * WARN_SHARE * (1 - 2 * WARN_SHARE) / neighbours)
    if thin := [one for one in points if one.supported and one.unsupported_share > limit]:
        worst = max(thin, key=lambda point: point.unsupported_share)
        yield Note(
            "POOR_OVERLAP",
            f"At a dose of {worst.dose:.4g}, {worst.unsupported_share:.0%} of the rows have no "
            "comparable row; the curve extrapolates to them.",
        )
    if method == "ipw" and (poor := [row for row in balance if row.after > POOR_BALANCE]):
        row = max(poor, key=lambda row: row.after)
        yield Note(
            "POOR_BALANCE",
            f"After weighting, the dose still goes with {quote(row.covariate)} (a correlation of "
            f"{row.after:.2f}). Leave out method: the default allows for that.",
        )

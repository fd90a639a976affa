"""A dose-response study, from the table to the curve and the evidence for trusting it."""

from dataclasses import dataclass, replace

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.effects.designs import figures
from causecast_models.effects.dose import checks
from causecast_models.effects.dose.augmented import fit_augmented
from causecast_models.effects.dose.options import DoseOptions
from causecast_models.effects.dose.results import Coefficient, Curve, DoseStudy, Point
from causecast_models.effects.dose.support import Doses
from causecast_models.effects.dose.weighting import fit_weighted, in_raw_powers
from causecast_models.effects.inference import effective_size, sample_clusters
from causecast_models.effects.sample import Sample, select_rows
from causecast_models.errors import Unanswerable, listing, quote
from causecast_models.progress import Progress, silent
from causecast_models.stats.influence import Estimates
from causecast_models.tables import Table


@dataclass(frozen=True)
class Layout:
    """Where the curve is wanted."""

    doses: Floats
    supported: Bools
    unsupported_shares: Floats
    shown: Floats
    """The doses that get a number."""
    ends: Floats
    """The two doses that the study's own estimate compares."""
    tested: Floats
    """The supported doses of the default grid, over which flatness is tested."""


def estimate_dose_response(
    table: Table, options: DoseOptions, progress: Progress = silent
) -> DoseStudy:
    progress("Reading the table", 0)
    roles = {"treatment": options.treatment, "outcome": options.outcome}
    selection = select_rows(table, options, roles, {"weights": (options.weights,)})
    values, doses = checks.read_doses(selection.table, options.treatment)
    layout, imputations = None, []
    for one in selection.imputations():
        reading = one.read(
            Sample, outcome=options.outcome, weights=options.weights, treatment=values
        )
        sample = reading.sample
        if options.method == "ipw":
            curve = fit_weighted(sample, options)
        else:
            curve = fit_augmented(sample, doses, options, progress)
        layout = layout or _lay_out(sample, curve, doses, options)
        imputations.append(_summaries(sample, curve, layout, options))
    assert layout

    heights, changes, overall, departures, powers = map(
        Estimates.pool, zip(*imputations, strict=True)
    )
    points = _points(layout, heights, changes, options.level, is_risk=sample.has_binary_outcome)
    balance = checks.measure_balance(sample, curve.weights)
    flatness = {"p_value": min(float(departures.adjusted_p_values.min()), 1)}
    return DoseStudy(
        treatment=options.treatment,
        outcome=options.outcome,
        event_level=options.event_level,
        method=options.method,
        randomized=options.randomized,
        binary_outcome=sample.has_binary_outcome,
        level=options.level,
        curve=points,
        low_dose=float(layout.ends[0]),
        high_dose=float(layout.ends[1]),
        **figures(overall, options.level)[0] | flatness,
        knots=0 if options.method == "ipw" else len(curve.coefficients.names),
        coefficients=tuple(
            Coefficient(power, **one) for power, one in enumerate(figures(powers, options.level))
        ),
        rows=len(values),
        effective_rows=effective_size(curve.weights),
        dropped_rows=len(table) - len(values),
        balance=balance,
        added_terms=curve.added_terms,
        histogram=doses.histogram(),
        warnings=(
            *curve.notes,
            *checks.judge_curve(points, balance, options.method),
            *reading.notes,
        ),
    )


def _lay_out(sample: Sample, curve: Curve, doses: Doses, options: DoseOptions) -> Layout:
    grid = doses.grid()
    supported, shares = doses.support(grid, curve.index, sample.sampling)
    tested = grid[supported | options.extrapolate]
    if len(tested) < 2:
        balance = sorted(checks.measure_balance(sample, sample.sampling), key=lambda b: -b.before)
        raise Unanswerable(
            "NO_OVERLAP",
            f"No two doses are had by rows of every kind: {quote(options.treatment)} goes most "
            f"with {listing(row.covariate for row in balance[:2])}. Study a narrower group of "
            "rows, or leave out a covariate that is no confounder.",
            field="covariates",
        )
    if options.doses:
        grid = np.array(list(dict.fromkeys(options.doses)), float)
        supported, shares = doses.support(grid, curve.index, sample.sampling)
    shown = grid[supported | options.extrapolate]
    compared = shown if len(shown) > 1 else tested
    return Layout(grid, supported, shares, shown, np.sort(compared)[[0, -1]], tested)


def _summaries(
    sample: Sample, curve: Curve, layout: Layout, options: DoseOptions
) -> list[Estimates]:
    """The curve's heights, their changes from the lower end, that of the higher end, the
    departures from flatness, and a polynomial's coefficients."""
    heights, ends, tested = map(curve.basis, (layout.shown, layout.ends, layout.tested))
    is_polynomial = options.method == "ipw"
    powers = in_raw_powers(sample.treatment, options.degree) if is_polynomial else ends[:0]
    parts = [heights, heights - ends[0], ends[1:] - ends[0], tested - tested.mean(axis=0), powers]
    weights = np.vstack(parts)
    estimates = curve.coefficients.clustered(sample_clusters(sample, curve.weights))
    joint = estimates.condensed(tuple(map(str, range(len(weights)))), weights)
    if not is_polynomial:
        hidden = weights * np.sqrt(checks.rare_event_variances(sample, curve))
        joint = replace(joint, influence=np.hstack([joint.influence, hidden]))
    names = np.split(np.arange(len(weights)), np.cumsum([len(part) for part in parts])[:-1])
    return [joint.select(*map(str, part)) for part in names]


def _points(
    layout: Layout, heights: Estimates, changes: Estimates, level: float, *, is_risk: bool
) -> tuple[Point, ...]:
    numbers = {}
    if heights.names:
        limits = np.array([heights.values, *heights.interval(level), *heights.band(level)])
        value, *others = np.clip(limits, 0, 1) if is_risk else limits
        columns = value, heights.std_errors, *others, changes.values, *changes.interval(level)
        numbers = dict(zip(layout.shown.tolist(), np.array(columns).T.tolist(), strict=True))
    about = (one.tolist() for one in (layout.doses, layout.supported, layout.unsupported_shares))
    return tuple(Point(*row, *numbers.get(row[0], ())) for row in zip(*about, strict=True))

"""A dose-response study, from the table to the curve and the evidence for trusting it."""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.effects.dose import checks
from causecast_models.effects.dose.augmented import fit_augmented
from causecast_models.effects.dose.options import DoseOptions
from causecast_models.effects.dose.results import Coefficient, Curve, DoseStudy, Point
from causecast_models.effects.dose.support import Doses
from causecast_models.effects.dose.weighting import fit_weighted, in_raw_powers
from causecast_models.effects.inference import effective_size, sample_clusters
from causecast_models.effects.results import Effect, Imbalance
from causecast_models.effects.sample import Sample, Selection
from causecast_models.effects.study import Analysis, StudyDesign
from causecast_models.effects.trials.drift import judge_drift
from causecast_models.errors import Unanswerable, listing, quote
from causecast_models.progress import Progress
from causecast_models.stats.influence import Estimates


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


@dataclass(frozen=True)
class Diagnostics:
    knots: int
    effective_rows: float
    balance: tuple[Imbalance, ...]


class DoseDesign(StudyDesign[DoseOptions, Sample, Diagnostics, DoseStudy]):
    Options = DoseOptions
    _layout: Layout | None = None
    """The first imputation's, so that all give the curve at the same doses."""

    def select(self) -> Selection:
        selection = self.options.select_rows(self.table)
        self._values, self._doses = checks.read_doses(selection.table, self.options.treatment)
        return selection

    def read(self, completed: Selection) -> Sample:
        sample = self.options.read(completed, Sample, treatment=self._values)
        if self.options.randomized:
            self.notes += judge_drift(completed, sample, self._values)
        return sample

    def analyse(self, sample: Sample, progress: Progress) -> Analysis[Diagnostics]:
        options = self.options
        if options.method == "ipw":
            curve, knots = fit_weighted(sample, options), 0
        else:
            curve = fit_augmented(sample, self._doses, options, progress)
            knots = len(curve.coefficients.names)
        self._layout = self._layout or _lay_out(sample, curve, self._doses, options)
        balance = checks.measure_balance(sample, curve.weights)
        found = Diagnostics(knots, effective_size(curve.weights), balance)
        return Analysis(_summaries(sample, curve, self._layout, options), found, curve.notes)

    def conclude(self, pooled: Analysis[Diagnostics], sample: Sample) -> DoseStudy:
        assert self._layout
        heights, changes, overall, departures, powers = pooled.estimates.values()
        layout, level, is_risk = self._layout, self.options.level, sample.has_binary_outcome
        points = _points(layout, heights, changes, level, is_risk=is_risk)
        balance, method = pooled.diagnostics.balance, self.options.method
        flatness = {"p_value": min(float(departures.adjusted_p_values.min()), 1)}
        return self.result(
            DoseStudy,
            **vars(pooled.diagnostics),
            **vars(Effect.each(overall, level)[0]) | flatness,
            binary_outcome=is_risk,
            curve=points,
            low_dose=float(layout.ends[0]),
            high_dose=float(layout.ends[1]),
            coefficients=tuple(
                Coefficient(**vars(one), power=n)
                for n, one in enumerate(Effect.each(powers, level))
            ),
            rows=len(sample.rows),
            histogram=self._doses.histogram(),
            warnings=tuple(checks.judge_curve(points, balance, method, self._doses.neighbours)),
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
) -> dict[str, Estimates]:
    """The curve's heights, their changes from the lower end, that of the higher end, the
    departures from flatness, and a polynomial's coefficients."""
    heights, ends, tested = map(curve.basis, (layout.shown, layout.ends, layout.tested))
    is_polynomial = options.method == "ipw"
    powers = in_raw_powers(sample.treatment, options.degree) if is_polynomial else ends[:0]
    parts = {
        "heights": heights,
        "changes": heights - ends[0],
        "overall": ends[1:] - ends[0],
        "departures": tested - tested.mean(axis=0),
        "powers": powers,
    }
    weights = np.vstack(list(parts.values()))
    estimates = curve.coefficients.clustered(sample_clusters(sample, curve.weights))
    joint = estimates.condensed(tuple(map(str, range(len(weights)))), weights)
    if not is_polynomial:
        hidden = weights * np.sqrt(checks.rare_event_variances(sample, curve))
        joint = replace(joint, influence=np.hstack([joint.influence, hidden]))
    names = iter(joint.names)
    return {name: joint.select(*islice(names, len(part))) for name, part in parts.items()}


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

"""Which units and periods a method can compare. Whatever is left out is said in a note."""

from dataclasses import replace

import numpy as np

from causecast_models.arrays import Bools
from causecast_models.effects.panel.data import Panel
from causecast_models.effects.panel.did import as_cross_sections
from causecast_models.effects.panel.options import IMPUTING, ImpactOptions
from causecast_models.effects.panel.timing import Timing
from causecast_models.errors import InvalidInput, Unanswerable, quote
from causecast_models.notes import Note

MIN_CONTROLS = 2
"""One control shows nothing of how controls vary."""


def settle_gaps(panel: Panel, options: ImpactOptions, notes: list[Note]) -> Panel:
    incomplete = np.asarray(~panel.observed.all(axis=0))
    if (
        not incomplete.any()
        or options.unbalanced == "keep"
        or (not options.unit and options.unbalanced == "refuse")
    ):
        return panel
    if options.unbalanced == "drop" and not incomplete.all():
        message = f"Left out for lacking some period: {panel.describe(incomplete)}."
        notes.append(Note("UNITS_WITH_GAPS", message))
        return panel.without(incomplete)
    period, unit = np.argwhere(~panel.observed)[0]
    dropping = "" if incomplete.all() else ", unbalanced='drop' to leave those units out"
    raise InvalidInput(
        "GAPS_IN_PANEL",
        f"The outcome is absent in some period for {panel.describe(incomplete)}, first for "
        f"{quote(panel.units[unit])} in {panel.times[period]}. Pass unbalanced='keep' to use "
        f"the periods that each unit has{dropping} or, if an absent row means none, add it with "
        "a 0.",
        field="unbalanced",
    )


def refuse_untreatable(panel: Panel, options: ImpactOptions) -> None:
    name = quote(options.treatment)
    if not panel.treated.any() and panel.amounts is None:
        message = f"No unit is ever treated: {name} is 0 throughout."
        raise Unanswerable("NO_TREATED", message, field="treatment")
    given = panel.treated if panel.amounts is None else panel.amounts
    if (given == given[0]).all():
        raise Unanswerable(
            "NO_PERIOD_BEFORE",
            f"{name} never changes within a unit, so nothing shows when treatment began. If it "
            "marks the treated group, give a column that is 1 only from the start of treatment.",
            field="treatment",
        )
    if np.ptp(panel.outcome[panel.observed]) == 0:
        message = f"{quote(options.outcome)} has the same value in every row."
        raise Unanswerable("CONSTANT_OUTCOME", message, field="outcome")


def comparable(panel: Panel, method: str, options: ImpactOptions, notes: list[Note]) -> Panel:
    if method in IMPUTING:
        panel = _linked_cells(panel, options, notes)
    else:
        panel = _staggered(panel, method, options, notes)
    if not (panel.treated & panel.observed).any():
        raise Unanswerable(
            "TOO_FEW_CONTROLS",
            "No treated period can be compared. That takes an untreated period of the same unit, "
            f"and at least {MIN_CONTROLS} {'clusters' if options.cluster else 'units'} that "
            "were untreated at the time. Add such units or periods to the table or, if all were "
            "treated together, total them for each period and leave out unit.",
        )
    return panel


def _staggered(panel: Panel, method: str, options: ImpactOptions, notes: list[Note]) -> Panel:
    if panel.stops.any():
        raise Unanswerable(
            "TREATMENT_ENDS",
            f"Treatment ends in {panel.describe(panel.stops)}, and method {method!r} needs it to "
            "stay on. Use method 'counts' or 'imputation' or, if the column marks only the period "
            "of the start, set it to 1 in the later periods too.",
            field="method",
        )
    is_paired = method == "did" and (options.method == "auto" or bool(options.group))
    if not (panel.observed.all() or is_paired or (method == "did" and not options.covariates)):
        raise InvalidInput(
            "GAPS_IN_PANEL",
            f"Method {method!r}{' with covariates' * (method == 'did')} needs every unit in every "
            "period. Pass unbalanced='drop', or leave out the method.",
            field="unbalanced",
        )
    bases = panel.starts - 1 - options.anticipation
    lacks_base = is_paired & ~panel.observed[bases.clip(0), np.arange(len(bases))]
    panel = _without_history(panel, panel.is_ever_treated & (lacks_base | (bases < 0)), notes)
    if not (panel.observed.all() or is_paired):
        message = (
            "As in R's did, the periods are taken as repeated cross-sections, so units that come "
            "or go shift the means. Leave out the method to compare each unit only with itself."
        )
        notes.append(Note("AS_CROSS_SECTIONS", message))
        panel = as_cross_sections(panel)
    for start in np.unique(panel.starts)[::-1].tolist():
        if panel.count_clusters(panel.starts >= start) >= MIN_CONTROLS:
            break
    else:
        return panel.during(slice(0))
    if start == len(panel.times):
        return panel
    end = start - options.anticipation
    message = (
        f"Too few units were never treated, so the last to be treated serve as controls: "
        f"{panel.describe(panel.starts >= start)}. Periods from {panel.times[end]} are left out."
    )
    notes.append(Note("LAST_COHORT_AS_CONTROL", message))
    return replace(panel, treated=panel.treated & (panel.starts < start)).during(slice(end))


def _without_history(panel: Panel, units: Bools, notes: list[Note]) -> Panel:
    if units.any():
        message = (
            f"Left out for having no untreated period to compare with: {panel.describe(units)}."
        )
        notes.append(Note("ALWAYS_TREATED", message))
    return panel.without(units)


def _linked_cells(panel: Panel, options: ImpactOptions, notes: list[Note]) -> Panel:
    """A treated cell can be imputed only if untreated cells link its unit to its period."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    untreated = Timing.untreated_cells(panel, options)
    controls = np.count_nonzero(panel.sum_by_cluster(untreated), axis=1)
    untreated[controls < MIN_CONTROLS] = False
    # A run of untreated cells needs only one link to its unit, and links between its periods.
    runs = np.flatnonzero((untreated[:-1] & untreated[1:]).any(axis=1))
    periods, units = np.nonzero(untreated & np.diff(untreated, axis=0, prepend=False))
    ends = np.r_[periods, runs], np.r_[len(panel.times) + units, runs + 1]
    links = (np.ones(len(ends[0]), bool), ends)
    _, parts = connected_components(coo_array(links, shape=(sum(untreated.shape),) * 2))
    is_linked = parts[: len(panel.times), None] == parts[len(panel.times) :]
    is_absent = untreated.sum(axis=0) == 0
    if lost := int((panel.treated & panel.observed & ~is_linked & ~is_absent).sum()):
        message = (
            f"{lost:,} treated unit-periods are left out, because too few other units were "
            "untreated at the time."
        )
        notes.append(Note("PERIODS_WITHOUT_CONTROLS", message))
    return _without_history(replace(panel, observed=panel.observed & is_linked), is_absent, notes)

"""Which method suits the shape of a panel, and why. The thresholds are judgements, not tuned."""

import numpy as np

from causecast_models.effects.panel.comparable import MIN_CONTROLS
from causecast_models.effects.panel.cross_sections import are_beyond_rows
from causecast_models.effects.panel.data import Panel
from causecast_models.effects.panel.did import MAX_COMPARED
from causecast_models.effects.panel.options import ImpactOptions
from causecast_models.effects.panel.scale import Scale
from causecast_models.effects.panel.synthetic import MAX_DONORS

FEW_TREATED = 5
LONG_HISTORY = 5
ENOUGH_DONORS = 10
SERIES_HISTORY = 20
"""With so many periods before treatment, a few units show how they drift apart by themselves."""


def choose_method(panel: Panel, options: ImpactOptions, scale: Scale) -> tuple[str, str]:
    """The method, and a sentence that says why. It names any option that decided."""
    imputing = "counts" if scale.is_proportional else "imputation"
    if options.is_series:
        return "series", "There is one series, so its own past gives the comparison."
    if options.method != "auto":
        return imputing if options.method == "imputation" else options.method, "It was asked for."
    history = int(panel.starts.min()) - options.anticipation
    if is_pair(panel) and panel.variances is not None:
        past = panel.observed.all(axis=1) & (np.arange(len(panel.times)) < history)
        gaps, variances = np.diff(panel.outcome[past]), panel.variances[past].sum(axis=1)
        if history < SERIES_HISTORY or not are_beyond_rows(gaps, variances):
            return "did", "There are two groups, and their past does not show how they drift apart."
    if given := options.did_options or ["covariates"] * (panel.covariates is not None):
        return "did", f"It is the method that has the option {given[0]}."
    treated, donors = int(panel.is_ever_treated.sum()), int((~panel.is_ever_treated).sum())
    is_alone = treated == 1 and donors < ENOUGH_DONORS and history >= SERIES_HISTORY
    if is_pair(panel) or (is_alone and donors and panel.observed.all() and not options.cluster):
        return "series", "So few controls show little of how units vary, but their past does."
    if lacks_untreated(panel):
        return "regression", "The amount moves up and down, or too few units keep theirs."
    if panel.stops.any() or not panel.observed.all():
        irregularity = "treatment ends in some units" if panel.stops.any() else "the panel has gaps"
        return imputing, f"It uses every untreated period, and {irregularity}."
    is_case_study = treated <= FEW_TREATED and ENOUGH_DONORS <= donors <= MAX_DONORS
    is_sparse = scale.is_proportional and panel.outcome[:history].min(initial=1) <= 0
    aside = ""
    if is_case_study and history >= LONG_HISTORY and not is_sparse:
        if not options.cluster:
            return "sdid", (
                f"With {treated} treated unit{'s' * (treated > 1)} and {history:,} earlier "
                f"periods, the {donors:,} controls can be weighted to follow the same course."
            )
        aside = " Without the option cluster, it would be 'sdid'."
    if scale.is_proportional or len(np.unique(panel.starts)) * panel.outcome.size > MAX_COMPARED:
        return imputing, f"It fits each unit's level to all of its untreated periods.{aside}"
    return "did", f"Treatment stays on, and each cohort is compared by itself.{aside}"


def is_pair(panel: Panel) -> bool:
    """Whether there is one treated unit and one control."""
    return len(panel.units) == 2 and panel.is_ever_treated.sum() == 1


def lacks_untreated(panel: Panel) -> bool:
    """Whether an amount has no one direction, or most of its cells no untreated ones to go by."""
    if panel.amounts is None:
        return False
    untreated, treated = panel.observed & ~panel.treated, panel.observed & panel.treated
    is_usable = untreated.any(axis=0) & (untreated.sum(axis=1, keepdims=True) >= MIN_CONTROLS)
    return bool(panel.has_mixed_amounts or 2 * np.sum(is_usable & treated) < treated.sum())

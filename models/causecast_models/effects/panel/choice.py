"""Which method suits the shape of a panel, and why. The thresholds are judgements, not tuned."""

import numpy as np

from causecast_models.effects.panel.data import Panel
from causecast_models.effects.panel.imputation import fit_additive, fit_multiplicative
from causecast_models.effects.panel.options import ImpactOptions
from causecast_models.effects.panel.synthetic import MAX_DONORS

FEW_TREATED = 5
LONG_HISTORY = 5
ENOUGH_DONORS = 10
UNEQUAL_SIZES = 2.0
"""The ratio of a large unit's usual count to a small one's: the 90th and 10th percentiles."""
CLEARLY_BETTER = 0.9
"""A ratio of squared errors."""


def choose_method(panel: Panel, options: ImpactOptions) -> tuple[str, str]:
    """The method, and a sentence that says why."""
    if options.method != "auto":
        return options.method, "It was asked for."
    if options.did_options:
        return "did", f"It is the method that has the option {options.did_options[0]}."
    is_irregular = panel.stops.any() or not panel.observed.all()
    irregularity = "treatment ends in some units" if panel.stops.any() else "the panel has gaps"
    if _is_count(panel) and (_grows_in_proportion(panel, needs_unequal_sizes=not is_irregular)):
        also = f"and {irregularity}" if is_irregular else "in units of unequal size"
        return "counts", f"The outcome is a count, {also}."
    if is_irregular:
        return "imputation", f"It uses every untreated period, and {irregularity}."
    treated, donors = int(panel.is_ever_treated.sum()), int((~panel.is_ever_treated).sum())
    history = int(panel.starts.min()) - options.anticipation
    is_case_study = treated <= FEW_TREATED and ENOUGH_DONORS <= donors <= MAX_DONORS
    if is_case_study and history >= LONG_HISTORY and not options.cluster:
        return "sdid", (
            f"With {treated} treated unit{'s' * (treated > 1)} and {history:,} earlier periods, "
            f"the {donors:,} controls can be weighted to follow the same course."
        )
    return "did", "Treatment stays on once it starts, and each cohort is compared by itself."


def _is_count(panel: Panel) -> bool:
    outcome = panel.outcome
    return bool(outcome.min() >= 0 and outcome.max() > 1 and (outcome == outcome.round()).all())


def _grows_in_proportion(panel: Panel, *, needs_unequal_sizes: bool) -> bool:
    """Scores and prices may be whole numbers too, and yet move by the same amount in every unit.
    So the untreated cells must not clearly favour additive effects of units and periods."""
    untreated = panel.observed & ~panel.treated
    sizes = np.sum(panel.outcome * untreated, axis=0) / np.maximum(untreated.sum(axis=0), 1)
    if not sizes.any():
        return False
    small, large = np.quantile(sizes[sizes > 0], [0.1, 0.9])
    if needs_unequal_sizes and large < UNEQUAL_SIZES * small:
        return False
    weights = untreated / np.where(sizes > 0, sizes, np.inf)
    additive, multiplicative = (
        np.sum(weights * (panel.outcome - fitted) ** 2)
        for fitted in (
            fit_additive(panel.outcome, weights),
            fit_multiplicative(panel.outcome, untreated)[0],
        )
    )
    return bool(additive >= CLEARLY_BETTER * multiplicative)

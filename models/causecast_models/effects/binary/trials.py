"""Whether a trial's two arms are what randomisation would give."""

import numpy as np

from causecast_models.effects.binary.options import StudyOptions
from causecast_models.effects.binary.results import Randomization
from causecast_models.effects.binary.sample import BinarySample
from causecast_models.effects.trials.assignment import Assignment, usual_share
from causecast_models.effects.trials.balance import balance_p_value, judge_balance_test
from causecast_models.effects.trials.drift import ALARM
from causecast_models.notes import Note
from causecast_models.stats.influence import p_value


def check_randomization(sample: BinarySample, options: StudyOptions) -> Randomization:
    """Where the strata's shares differ, and no plan is given, nothing says what they should be."""
    trial = sample.trial or Assignment.simple(len(sample.rows))
    treated, units, chances = sample.treated, trial.units, trial.chances(sample.arms)[1]
    if sample.clusters is not None:
        _, first, codes = np.unique(sample.clusters, return_index=True, return_inverse=True)
        if (treated == treated[first][codes]).all():  # Whole clusters were assigned.
            treated, units, chances = treated[first], np.ones(len(first)), chances[first]
    share = float(units @ treated / units.sum())
    if options.treated_share or trial.propensity is None:
        guess = share if trial.strata.any() else usual_share(share)
        chances = np.full(len(units), options.treated_share or guess)
    gap = max(abs(units @ (treated - chances)) - 0.5, 0)
    return Randomization(
        treated_share=share,
        planned_share=float(np.average(chances, weights=units).round(12)),
        size_p_value=p_value(gap / np.sqrt(units @ (chances * (1 - chances)))),
        balance_p_value=balance_p_value(sample),
        strata=int(trial.strata.max()) + 1 if trial.strata.any() else 0,
        known_chances=trial.propensity is not None,
    )


def judge_randomization(found: Randomization, options: StudyOptions) -> list[Note]:
    notes = judge_balance_test(found.balance_p_value)
    if found.size_p_value >= ALARM:
        return notes
    is_stated = options.treated_share or options.propensity
    plan = "the planned" if is_stated else "the nearest usual split,"
    advice = "State the plan with treated_share or, if it changed, with strata."
    if options.propensity:
        advice = "Check too that propensity is each row's chance of treatment."
    message = (
        f"The treated are {found.treated_share:.1%} of the trial, too far from {plan} "
        f"{found.planned_share:.1%} to be chance (p = {found.size_p_value:.1g}). Rows may have "
        f"been lost from one arm, which biases the estimate. {advice}"
    )
    return [Note("SAMPLE_RATIO_MISMATCH", message), *notes]

"""Warnings in a decision-maker's words. The analyst gets each in full, with its advice."""

from collections.abc import Iterable

from causecast.wording import in_units, sentences

PLAIN = {
    "POOR_BALANCE": "Even after adjustment, the groups being compared differ in ways that could "
    "explain part of the result.",
    "UNEQUAL_SPREAD": "After adjustment the groups look alike on average, but not in their "
    "extremes, which could explain part of the result.",
    "MISSING_TERMS": "The chosen method misses a pattern in the data, which biases the result.",
    "POOR_OVERLAP": "Some cases have nothing like them to be compared with, so part of the result "
    "rests on the model and not on the data.",
    "NO_OVERLAP": "In many places or times a treatment is nearly always, or nearly never, used. "
    "Its effect is known only where it was sometimes used and sometimes not.",
    "ESTIMAND_CHANGED": "Some cases were left out, so the result is for the rest and not for all.",
    "FEW_EFFECTIVE_ROWS": "The result leans on only a few cases, so even its range is unsure.",
    "UNEVEN_CLUSTERS": "The result leans on only a few groups, so its range is very wide.",
    "NO_COVARIATES": "Nothing was adjusted for, so this is an effect only if chance alone decided "
    "who was treated.",
    "NOT_RANDOMIZED": "The groups differ more than chance would explain, so the treatment may not "
    "have been assigned at random.",
    "SAMPLE_RATIO_MISMATCH": "The groups are not the sizes that were planned, so some cases may "
    "have been lost.",
    "SHARE_CHANGES": "The share that was treated seems to have changed over time, which could "
    "explain part of the result.",
    "STRATIFIED_BY_TIME": "The share that was treated changed over time, which was allowed for.",
    "PLACEBO_FAILED": "A check that should find no effect found one, so something other than the "
    "treatment may be at work.",
    "ESTIMATES_DISAGREE": "Two sound ways of estimating an effect disagree. The ranges allow for "
    "that.",
    "PRE_TREND": "The treated were already drifting away from their comparison before treatment "
    "began, which could explain part of the result.",
    "POOR_FIT": "The comparison did not track the treated well even before treatment began.",
    "TWO_GROUPS": "With only two groups, anything else that moved one of them counts as the "
    "effect, so the range may be far too narrow.",
    "CARRYOVER": "The effect seems to linger after treatment ends, which the result leaves out.",
    "WEAK_INSTRUMENT": "What nudged the treatment barely changed it, so rely on the range and not "
    "on the single figure.",
    "NO_GAIN": "In at least one of its tests, a simple rule forecast just as well.",
    "LOW_COVERAGE": "What happened fell outside the forecast's ranges too often.",
    "OUTCOME_ALMOST_CERTAIN": "",  # A page then leads with counts, and needs no caution.
    "TIMING_UNKNOWN": "The data cannot tell whether a treatment moves the outcome at once or only "
    "responds to it, so it has no total until you say when it is decided.",
    "COUNTS_LEFT_OUT": "Some past counts are unknown, and were left out of its training.",
    "SKEWED_DOSE": "The chosen method does not suit these doses, so the curve may be wrong.",
    "SMALL_COHORT": "Some groups began too few at a time to be adjusted as fully as the others.",
    "NO_HETEROGENEITY": "It could not reliably tell who gains more, so do not rank by it.",
    "NO_NEIGHBOURS": "The model has no map of the places, so effects next door are unknown.",
    "AS_CROSS_SECTIONS": "Some of those compared come or go over time, which can shift the result.",
    "POOR_SIMULATION": "The model is weak at totals far ahead, so trust a plan's change in percent "
    "more than its counts.",
    "TREATMENT_CONTINUES": "Once begun, a treatment tends to go on, and its later effects include "
    "that.",
    "APPLIED_JOINTLY": "A treatment has only ever been used in neighbouring places together, so "
    "the data cannot say what it does in one place alone.",
}
WHOLE = ("PLAN_UNSUPPORTED", "LONGER_THAN_SEEN", "OUTSIDE_RANGE")
"""Their later sentences are part of the finding, and not advice."""


def plain_words(warnings: Iterable[str], period: str = "") -> list[str]:
    """A warning that is not listed begins with its finding, and that sentence is plain already."""
    reasons = ((getattr(one, "reason", ""), one) for one in warnings)
    findings = (PLAIN.get(r, one if r in WHOLE else sentences(one)[0]) for r, one in reasons)
    return [in_units(one, period) for one in dict.fromkeys(findings) if one]

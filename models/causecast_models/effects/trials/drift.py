"""A trial whose arms' shares changed over time, as when a launch is ramped up.

Pooling its periods confounds the treatment with time (Simpson's paradox). But a table does not say
which of its columns came before the assignment, and comparing within a later one would bias the
estimate. So a covariate is used, and any other column is named to the user.
"""

import re
from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.effects.sample import Sample, Selection, read_days
from causecast_models.effects.terms import columns_of
from causecast_models.effects.trials.assignment import Assignment
from causecast_models.errors import InvalidInput, Unanswerable, quote
from causecast_models.notes import Note
from causecast_models.stats.clusters import design_effect
from causecast_models.stats.influence import p_value
from causecast_models.tables import Table

ALARM = 0.001
"""Stricter than 0.05, since nearly all trials are sound and every one is tested. A judgement."""
MIN_BIAS = 0.5
"""In standard errors. A 95% interval then covers 92% of the time."""
MIN_PERIOD_ROWS, SPANS = 20, 30
"""Times with fewer rows on average are merged into at most this many spans. Judgements."""
MIN_WITHIN_SHARE = 0.05
"""A column that leaves less of the treatment's variance is another name for the arms."""
ENTRY_TIME = re.compile(
    r"((sign ?up|enrol+(ment|ed)?|assign(ment|ed)?|expos(ure|ed)|entry|start|created|join(ed)?"
    r"|randomi[sz](ation|ed)|test|experiment|trial|study) ?)?"
    r"(day|date|week|month|quarter|year|hour|period|wave|batch|cohort|phase|stage|ramp|timestamp"
    r"|datetime|ds|dt|ts|(?(1)(at|on|time)|(?!)))( ?(id|index|number|no))?"
)
"""The names that people give to the time at which a row entered a trial."""


@dataclass(frozen=True)
class Drift:
    column: str
    periods: Ints
    is_covariate: bool
    p_value: float

    @property
    def finding(self) -> str:
        return f"The treatment's chances change with {quote(self.column)}"

    def judge(self, remedy: str, *, is_planned: bool = False) -> Note:
        """Refuses, unless the column may well follow the assignment or the plan was one share."""
        message = (
            f"{self.finding}, as does the outcome, so pooling all rows confounds the two. If it "
            f"was settled before the assignment, say {remedy}. If after, leave it out of the table."
        )
        if _names_entry(self.column) and not is_planned:
            raise Unanswerable("SHARE_CHANGES", message, field="randomized")
        return Note("SHARE_CHANGES", message)


def find_drift(
    selection: Selection, sample: Sample, treatment: Floats, trial: Assignment | None = None
) -> Drift | None:
    """`treatment` is [column, row]: each arm's indicator but the control's, or a dose."""
    table, found = selection.table, []
    trial = trial or Assignment.simple(len(table))
    covariates = set(columns_of(selection.terms))
    for name in sorted(set(table.names) - selection.roles):
        if (periods := _periods(table, name)) is not None:
            tests = [_test(sample, one, trial, periods) for one in treatment]
            matters = name in covariates or max(bias for _, bias in tests) > MIN_BIAS
            if matters and (least := min(p for p, _ in tests) * len(tests)) < ALARM:
                found.append(Drift(name, periods, name in covariates, least))
    return min(
        found,
        key=lambda one: (not one.is_covariate, not _names_entry(one.column), one.p_value),
        default=None,
    )


def judge_drift(selection: Selection, sample: Sample, treatment: Floats) -> list[Note]:
    """For a design that has no strata, and adjusts for its covariates."""
    drift = find_drift(selection, sample, treatment[None])
    if drift is None or drift.is_covariate:
        return []
    return [drift.judge(f"covariates=[{quote(drift.column)}]")]


def _names_entry(name: str) -> bool:
    return bool(ENTRY_TIME.fullmatch(re.sub(r"[\W_]+", " ", name.casefold()).strip()))


def _periods(table: Table, name: str) -> Ints | None:
    """A code for each of the column's times, or for spans of them if they are too many."""
    try:
        if (times := _times(table, name)) is None:
            return None
    except InvalidInput:
        return None  # A column with gaps is no time of entry.
    _, codes, counts = np.unique(times, return_inverse=True, return_counts=True)
    if len(counts) * MIN_PERIOD_ROWS > len(codes):
        spans = min(SPANS, len(codes) // MIN_PERIOD_ROWS)
        merged = (np.cumsum(counts) - 1) * spans // len(codes)
        codes = np.unique(merged, return_inverse=True)[1][codes]
    return codes if codes.any() else None


def _times(table: Table, name: str) -> Floats | Ints | None:
    """If the column could be a time: by its dates or its name, or as whole numbers that fill their
    range evenly, which counts of later events do not."""
    if (days := read_days(table, name)) is not None:
        return days
    if _names_entry(name):
        return table.labels(name).codes if table.is_categorical(name) else table.numbers(name)
    first = Table(table.data.select([name])[:1_000])
    if first.is_categorical(name) or (first.numbers(name) % 1).any():
        return None
    values = table.numbers(name)
    shares = np.unique(values, return_counts=True)[1] / len(values)
    return values if 1 / (shares @ shares) > 0.8 * max(float(np.ptp(values)) + 1, 6) else None


def _test(
    sample: Sample, treatment: Floats, trial: Assignment, periods: Ints
) -> tuple[float, float]:
    """The p-value against one chance in all periods, and the bias in standard errors.

    Of two tests, Pearson's finds any change. The other finds one that follows the outcome's level
    in each period, which is the kind that biases the estimate.
    """
    from scipy.special import chdtrc

    units, by_period = trial.units, Assignment(periods, trial.units)
    treatment, outcome = (one - trial.stratum_means(one) for one in (treatment, sample.outcome))
    shares = by_period.stratum_means(treatment)
    whole, within = units @ treatment**2, units @ (treatment - shares) ** 2
    if within <= MIN_WITHIN_SHARE * whole:
        return 1.0, 0.0
    residuals = outcome - treatment * (units @ ((treatment - shares) * outcome) / within)
    levels, variance = by_period.stratum_means(residuals), whole / units.sum()
    if sample.clusters is not None:
        variance *= design_effect(units * treatment, sample.clusters, float(whole))
    bias = abs(units @ (treatment * levels)) / np.sqrt(variance)
    along = p_value(bias / np.sqrt(units @ levels**2 + 1e-300))
    pearson = float(chdtrc(periods.max(), (whole - within) / variance))
    return 2 * min(pearson, along), float(bias / np.sqrt(units @ residuals**2 + 1e-300))

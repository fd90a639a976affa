"""A trial whose arms' shares changed over time, as when a launch is ramped up.

Pooling its periods confounds the treatment with time (Simpson's paradox). But a table does not say
which of its columns came before the assignment, and comparing within a later one would bias the
estimate. So a covariate is used, and any other column is named to the user.
"""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from causecast_models.arrays import Floats, Ints
from causecast_models.effects.sample import Sample, Selection, read_days
from causecast_models.effects.terms import columns_of
from causecast_models.effects.trials.assignment import Assignment, usual_share
from causecast_models.errors import InvalidInput, Unanswerable, quote
from causecast_models.notes import Note
from causecast_models.stats.clusters import design_effect
from causecast_models.stats.influence import p_value
from causecast_models.tables import Table, cells
from causecast_models.tables.audit.categories import MAX_LEVELS
from causecast_models.tables.audit.columns import Column

ALARM = 0.001
"""Stricter than 0.05, since nearly all trials are sound and every one is tested. A judgement."""
MIN_BIAS = 0.5
"""In standard errors. A 95% interval then covers 92% of the time."""
MIN_PERIOD_ROWS, SPANS = 20, 30
"""Times with fewer rows on average are merged into at most this many spans. Judgements."""
MIN_WITHIN_SHARE = 0.05
"""A column that leaves less of the treatment's variance is another name for the arms."""
MIN_END_SHARE = 0.005
"""Of the rows, in each outer tenth of a time's range. A normal sample of 2,000 has 0.003."""
MAX_UNEVENNESS = 0.06
"""Kolmogorov's distance of an even time from a uniform one. Chance gives 0.04 in 500 rows."""
MAX_SCALE_LEVELS = 11
"""Of a rating, such as 0 to 10, which fills its range as a time does but is often an outcome."""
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
    is_time: bool
    """Whether its name or its even spread says that it is the time of entry."""
    p_value: float
    is_split_usual: bool
    """Whether one chance for all rows would be a usual one, such as a half."""

    @property
    def finding(self) -> str:
        return f"The treatment's chances change with {quote(self.column)}"

    def judge(self, remedy: str, *, is_planned: bool = False) -> Note:
        """Refuses, unless one chance for all rows was the plan or is still a likely reading."""
        message = (
            f"{self.finding}, as does the outcome, so pooling all rows confounds the two. If it "
            f"was settled before the assignment, say {remedy}. If after, leave it out of the table."
        )
        if (self.is_time or not self.is_split_usual) and not is_planned:
            raise Unanswerable("SHARE_CHANGES", message, field="randomized")
        return Note("SHARE_CHANGES", message)


def find_drift(
    selection: Selection, sample: Sample, treatment: Floats, trial: Assignment | None = None
) -> Drift | None:
    """`treatment` is [column, row]: each arm's indicator but the control's, or a dose."""
    table, covariates, found = selection.table, set(columns_of(selection.terms)), []
    trial = trial or Assignment.simple(len(table))
    is_usual = _is_split_usual(sample, treatment, trial)
    for name in sorted(set(table.names) - selection.roles):
        times, is_time = _read_times(table, name, MAX_SCALE_LEVELS if is_usual else 2)
        if times is None or (name in covariates and not is_time):
            continue
        rows = np.flatnonzero(~np.isnan(times))
        if (periods := spans(times[rows])).any() and not _numbers_arms(times, sample):
            part = trial if len(rows) == len(times) else trial.take(rows)
            tests = [_test(sample, rows, one[rows], part, periods) for one in treatment]
            matters = name in covariates or max(bias for _, bias in tests) > MIN_BIAS
            if matters and (least := min(p for p, _ in tests) * len(tests)) < ALARM:
                found.append(Drift(name, periods, name in covariates, is_time, least, is_usual))
    found.sort(key=lambda one: (not _names_entry(one.column), not one.is_time, one.p_value))
    return max(found, key=lambda one: one.is_covariate, default=None)


def judge_drift(selection: Selection, sample: Sample, treatment: Floats) -> list[Note]:
    """For a design that has no strata, and adjusts for its covariates."""
    drift = find_drift(selection, sample, treatment[None])
    if drift is None or drift.is_covariate:
        return []
    return [drift.judge(f"covariates=[{quote(drift.column)}]")]


def spans(times: Floats) -> Ints:
    """A code for each time, or for spans of them if they have too few rows each."""
    _, codes, counts = np.unique(times, return_inverse=True, return_counts=True)
    if len(counts) * MIN_PERIOD_ROWS <= len(codes):
        return codes
    merged = (np.cumsum(counts) - 1) * min(SPANS, len(codes) // MIN_PERIOD_ROWS) // len(codes)
    return np.unique(merged, return_inverse=True)[1][codes]


def _is_split_usual(sample: Sample, treatment: Floats, trial: Assignment) -> bool:
    """Only two arms have usual splits, and only where single rows were drawn with no strata."""
    if sample.treatment.dtype != bool or sample.clusters is not None or trial.strata.any():
        return True
    share = float(np.average(treatment[0], weights=trial.units))
    error = np.sqrt(share * (1 - share) / trial.units.sum())
    return p_value((share - usual_share(share)) / error) >= ALARM


def _names_entry(name: str) -> bool:
    return bool(ENTRY_TIME.fullmatch(re.sub(r"[\W_]+", " ", name.casefold()).strip()))


def _read_times(table: Table, name: str, too_few: int) -> tuple[Floats | None, bool]:
    """The column, with NaN for a gap, if it could be a time, and whether it clearly is one. Any
    that is no date and not clearly a time needs more than `too_few` levels."""
    with suppress(InvalidInput):
        alone, is_named = Table(table.data.select([name])), _names_entry(name)
        days = read_days(alone, name)
        if days is None and not is_named and alone.is_categorical(name):
            levels = pc.count_distinct(cells.sample(alone.values(name))).as_py()
            could_be = too_few < levels <= MAX_LEVELS
            return Column.read(alone, name).values if could_be else None, False
        column = Column.read(alone, name) if days is None else Column(name, days)
        if len(column.known) and (is_named or days is not None or _fills_range(column.known)):
            is_time = is_named or _is_even(column)
            if is_time or days is not None or len(column.distinct[1]) > too_few:
                return column.values, is_time
    return None, False


def _fills_range(values: Floats) -> bool:
    """A trial starts and stops, so a time has rows right up to both ends of its range, where the
    counts and amounts that follow a treatment thin out."""
    low, high = np.array([[0.9, 0.1], [0.1, 0.9]]) @ [values.min(), values.max()]
    ends = min(np.count_nonzero(values <= low), np.count_nonzero(values >= high))
    return bool(ends >= max(MIN_END_SHARE * len(values), MIN_PERIOD_ROWS / 2))


def _is_even(column: Column) -> bool:
    """Rows' numbers do not count, as they may have been given out by arm."""
    values, counts = np.unique(column.known, return_counts=True)
    numbers_rows = counts.max() == 1 and column.is_whole and np.ptp(values) < 2 * len(values)
    if len(values) < 4 or numbers_rows:
        return False
    step = np.ptp(values) / (len(values) - 1)
    places = (values - values[0] + step / 2) / (np.ptp(values) + step)
    shares = (counts.cumsum() - counts / 2) / counts.sum()
    return bool(np.abs(shares - places).max() < MAX_UNEVENNESS)


def _numbers_arms(times: Floats, sample: Sample) -> bool:
    """Whether it numbers the rows of one arm and then those of the next, as an id may."""
    arms = (times[arm] for arm in sample.arms)
    ends = np.array(sorted((one.min(), one.max()) for one in arms)).ravel()
    return len(ends) > 2 and bool((np.diff(ends) > 0).all())


def _test(
    sample: Sample, rows: Ints, treatment: Floats, trial: Assignment, periods: Ints
) -> tuple[float, float]:
    """The p-value against one chance in all periods, and the bias in standard errors.

    Of two tests, Pearson's finds any change. The other finds one that follows the outcome's level
    in each period, which is the kind that biases the estimate.
    """
    from scipy.special import chdtrc

    units, by_period = trial.units, Assignment(periods, trial.units)
    treatment = treatment - trial.stratum_means(treatment)
    outcome = sample.outcome[rows] - trial.stratum_means(sample.outcome[rows])
    shares = by_period.stratum_means(treatment)
    whole, within = units @ treatment**2, units @ (treatment - shares) ** 2
    if within <= MIN_WITHIN_SHARE * whole:
        return 1.0, 0.0
    residuals = outcome - treatment * (units @ ((treatment - shares) * outcome) / within)
    levels, variance = by_period.stratum_means(residuals), whole / units.sum()
    if sample.clusters is not None:
        variance *= design_effect(units * treatment, sample.clusters[rows], float(whole))
    bias = abs(units @ (treatment * levels)) / np.sqrt(variance)
    along = p_value(bias / np.sqrt(units @ levels**2 + 1e-300))
    pearson = float(chdtrc(periods.max(), (whole - within) / variance))
    return 2 * min(pearson, along), float(bias / np.sqrt(units @ residuals**2 + 1e-300))

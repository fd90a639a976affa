"""The variances that R's packages report. All take the score as known."""

from collections.abc import Callable

import numpy as np

from causecast_models.effects.binary.matching.runs import Runs, nearest_runs
from causecast_models.effects.binary.matching.sets import Matching
from causecast_models.effects.binary.options import StudyOptions
from causecast_models.effects.binary.sample import BinarySample
from causecast_models.errors import invalid_option


def _abadie_imbens(
    sample: BinarySample, matching: Matching, effect: float, options: StudyOptions
) -> float:
    """Abadie and Imbens (2006), as `Matching::Match` gives it at `Var.calc` 0 and 1."""
    if not matching.runs or options.bias_correction:
        raise _needs(options, "matching on the score with replacement, and no bias correction")
    outcome, rows = sample.outcome - sample.outcome.mean(), matching.target.sum()
    by_row = by_pair = 0.0
    reuse = matching.weights**2 - matching.target
    for run in matching.runs:
        gap = outcome[run.rows] - np.where(sample.treated[run.rows], effect, -effect)
        matched = run.mean(outcome)
        by_row += np.sum((gap - matched) ** 2)
        by_pair += np.sum(gap**2 - 2 * gap * matched + run.mean(outcome**2))
        reuse[run.pool] -= run.uses(power=2)
    if options.variance == "known_score":
        noise = reuse.sum() * by_pair / (2 * rows)
    else:
        noise = sum(
            reuse[run.pool] @ _local_variances(run, outcome, options) for run in matching.runs
        )
    return max(float(by_row + noise) / rows**2, 0)


def _local_variances(run: Runs, outcome: np.ndarray, options: StudyOptions) -> np.ndarray:
    """The outcome's variance over each row of the pool and its nearest others in that arm."""
    order = np.arange(len(run.pool))
    near = nearest_runs(run.positions, order, order, 2, options.tie_tolerance, np.inf)
    values = outcome[run.pool]
    variances = near.mean(values**2) - near.mean(values) ** 2
    return np.asarray(variances * near.sizes / (near.sizes - 1))


def _matched_sets(
    sample: BinarySample, matching: Matching, effect: float, options: StudyOptions
) -> float:
    """A regression on the treatment with HC1 errors clustered by set, as MatchIt advises."""
    if options.replace or options.bias_correction or (pairs := matching.pairs()) is None:
        raise _needs(options, "matching without replacement, and no bias correction")
    _, sets = np.unique(pairs.rows, return_inverse=True)
    differences = sample.outcome[pairs.rows] - sample.outcome[pairs.matches]
    gaps = np.bincount(sets, pairs.shares * differences)
    rows = len(gaps) + len(sets)
    return float(gaps.var(ddof=1) / len(gaps) * (rows - 1) / (rows - 2))


def _hc3(sample: BinarySample, matching: Matching, effect: float, options: StudyOptions) -> float:
    """The same regression with HC3 errors, which MatchIt advises with replacement."""
    if options.bias_correction:
        raise _needs(options, "no bias correction")
    variance = 0.0
    for arm in sample.arms:
        shares, outcome = matching.weights[arm] / matching.weights[arm].sum(), sample.outcome[arm]
        left_out = shares * (outcome - shares @ outcome) / np.maximum(1 - shares, 1e-9)
        variance += np.sum(left_out**2)
    return variance


def _needs(options: StudyOptions, what: str) -> Exception:
    return invalid_option("variance", f"'{options.variance}' needs {what}")


R_VARIANCES: dict[str, Callable[[BinarySample, Matching, float, StudyOptions], float]] = {
    "known_score": _abadie_imbens,
    "known_score_robust": _abadie_imbens,
    "matched_sets": _matched_sets,
    "fixed_weights": _hc3,
}

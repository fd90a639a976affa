"""From the options to one of the ways of matching."""

from functools import partial

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.effects.binary.matching.greedy import (
    greedy_pairs,
    nearest_free_by_score,
    share_equally,
)
from causecast_models.effects.binary.matching.mahalanobis import (
    Whitened,
    nearest_free_by_distance,
    nearest_groups,
    row_pairs,
)
from causecast_models.effects.binary.matching.runs import Runs, nearest_runs
from causecast_models.effects.binary.matching.sets import MAX_PAIRS, Matching, Pairs, expand
from causecast_models.effects.binary.options import StudyOptions
from causecast_models.effects.binary.propensity import Propensity
from causecast_models.effects.binary.sample import MIN_PER_ARM, BinarySample
from causecast_models.effects.ordering import shuffled_order, tie_groups
from causecast_models.errors import Unanswerable, invalid_option
from causecast_models.progress import Progress
from causecast_models.tables.names import find


def match(
    sample: BinarySample, propensity: Propensity, options: StudyOptions, progress: Progress
) -> Matching:
    if not options.replace and options.estimand == "ate":
        complaint = "must be true for the ATE, in which every row needs a match"
        raise invalid_option("replace", complaint)
    positions, caliper = _score_positions(sample, propensity, options)
    whitened = None
    if options.distance == "mahalanobis" or options.calipers:
        whitened = Whitened.of(sample, positions, caliper, _covariate_calipers(sample, options))
        if options.distance != "mahalanobis":
            whitened = whitened.on_score()
    if not options.replace:
        matching = _without_replacement(
            sample, propensity, options, positions, caliper, whitened, progress
        )
    elif whitened:
        directions = _directions(sample, np.arange(len(positions)), options)
        matching = _by_mahalanobis(whitened, directions, options, progress)
    else:
        directions = _directions(sample, np.argsort(positions), options)
        runs = (
            nearest_runs(positions, *pair, options.k or 1, options.tie_tolerance, caliper)
            for pair in directions
        )
        matching = _from_runs(tuple(runs), len(positions))
    if (matched := matching.target.sum()) < MIN_PER_ARM:
        raise Unanswerable(
            "NO_OVERLAP",
            f"Only {matched:.0f} rows found a match. Widen the caliper, or match "
            "exactly on fewer columns.",
            field="caliper" if options.caliper else "calipers" if options.calipers else "exact",
        )
    return _under_weights(matching, sample.sampling) if options.weights else matching


def _score_positions(
    sample: BinarySample, propensity: Propensity, options: StudyOptions
) -> tuple[Floats, float]:
    """Standardised scores, and the caliper in their units. Strata are shifted far apart, and the
    caliper is cut to one stratum's width, so that one sorted search also matches exactly."""
    values = propensity.logits if options.distance == "logit" else propensity.scores
    spread = float(values.std(ddof=1))
    spread = spread if spread > 1e-9 else np.inf
    positions = values / spread
    width = float(np.ptp(positions)) + 1
    unit = spread if options.caliper_scale == "raw" and options.caliper else 1
    caliper = (options.caliper or np.inf) / unit
    return positions + 3 * width * sample.strata, min(caliper, width)


def _covariate_calipers(sample: BinarySample, options: StudyOptions) -> dict[int, float]:
    """By column of the design, in its standardised units. R's standard deviation divides by n -
    1."""
    design, rows, widths = sample.design, len(sample.rows), {}
    for name, width in options.calipers.items():
        column = find(name, design.names, "numeric covariate", field="calipers")
        is_raw = options.caliper_scale == "raw"
        unit = (design.spreads[column] or 1) if is_raw else np.sqrt(1 - 1 / rows)
        widths[column] = width / unit
    return widths


def _directions(
    sample: BinarySample, order: Ints, options: StudyOptions
) -> list[tuple[Ints, Ints]]:
    """Each set of rows that seeks matches, with its pool."""
    is_treated = sample.treated[order]
    arms = order[is_treated], order[~is_treated]
    return {"att": [arms], "atc": [arms[::-1]], "ate": [arms, arms[::-1]]}[options.estimand]


def _from_runs(runs: tuple[Runs, ...], rows: int) -> Matching:
    target, uses = np.zeros((2, rows))
    for run in runs:
        target[run.rows], uses[run.pool] = 1, run.uses()

    def pairs() -> Pairs | None:
        if sum(run.sizes.sum() for run in runs) > MAX_PAIRS:
            return None
        parts = []
        for run in runs:
            own, shares = np.repeat(run.rows, run.sizes), np.repeat(1 / run.sizes, run.sizes)
            parts.append(Pairs(own, run.pool[expand(run.starts, run.sizes)], shares))
        return Pairs.join(parts)

    return Matching(target, target + uses, pairs, runs)


def _under_weights(matching: Matching, sampling: Floats) -> Matching:
    """A row shares its sampling weight among its matches, in proportion to theirs."""
    uses: Floats
    if pairs := matching.pairs():
        shares = pairs.shares * sampling[pairs.matches]
        pairs = pairs._replace(shares=shares / np.bincount(pairs.rows, shares)[pairs.rows])
        target = sampling * (np.bincount(pairs.rows, minlength=len(sampling)) > 0)
        weights = pairs.shares * sampling[pairs.rows]
        uses = np.asarray(np.bincount(pairs.matches, weights, len(target)))
    elif matching.runs:
        target, uses = sampling * matching.target, np.zeros(len(sampling))
        for run in matching.runs:
            uses[run.pool] = run.weighted_uses(sampling)
    else:
        raise invalid_option("weights", "need fewer tied matches; match on the score alone")
    return Matching(target, target + uses, lambda: pairs)


def _by_mahalanobis(
    whitened: Whitened,
    directions: list[tuple[Ints, Ints]],
    options: StudyOptions,
    progress: Progress,
) -> Matching:
    parts = [
        nearest_groups(whitened, *pair, options.k or 1, options.tie_tolerance, progress)
        for pair in directions
    ]
    pairs, groups = Pairs.join(parts), whitened.groups
    sizes = np.bincount(groups)
    target = np.isin(np.arange(len(sizes)), pairs.rows) * 1.0
    uses = np.bincount(pairs.matches, pairs.shares * sizes[pairs.rows], len(sizes))
    return Matching(target[groups], (target + uses)[groups], partial(row_pairs, whitened, pairs))


def _without_replacement(
    sample: BinarySample,
    propensity: Propensity,
    options: StudyOptions,
    positions: Floats,
    caliper: float,
    whitened: Whitened | None,
    progress: Progress,
) -> Matching:
    """The rows that are hardest to match choose first or, as an option, the first in the table."""
    ties, shuffled = tie_groups(positions), shuffled_order(sample, propensity.logits)
    ranked = shuffled[np.argsort(ties[shuffled], kind="stable")]
    ((rows, pool),) = _directions(sample, ranked, options)
    rows = rows[::-1] if options.estimand == "att" else rows
    rows = np.sort(rows) if options.order == "data" else rows
    if whitened:
        take, groups = nearest_free_by_distance(whitened, rows, pool), whitened.groups
    else:
        # Equal scores that rounding set apart are made equal again, so that the pool is in order.
        equalised = np.empty(ties.max() + 1)
        equalised[ties] = positions
        take = nearest_free_by_score(equalised[ties], rows, pool, caliper)
        groups = np.unique(2 * ties + sample.treated, return_inverse=True)[1]
    return share_equally(greedy_pairs(rows, take, options.k or 1, progress), groups)

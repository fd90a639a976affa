"""From the options to one of the ways of matching."""

from functools import partial

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.effects.binary.matching.greedy import (
    greedy_pairs,
    share_equally,
    taker_on_a_line,
)
from causecast_models.effects.binary.matching.mahalanobis import (
    Space,
    nearest_groups,
    row_pairs,
    taker_in_space,
)
from causecast_models.effects.binary.matching.runs import Runs, nearest_runs
from causecast_models.effects.binary.matching.sets import MOST_PAIRS, Matching, Pairs, expand
from causecast_models.effects.binary.options import StudyOptions
from causecast_models.effects.binary.ordering import shuffled_order, tie_groups
from causecast_models.effects.binary.propensity import Propensity
from causecast_models.effects.binary.sample import FEWEST_PER_ARM, Sample
from causecast_models.errors import Unanswerable, invalid_option
from causecast_models.progress import Progress


def match(
    sample: Sample, propensity: Propensity, options: StudyOptions, progress: Progress
) -> Matching:
    if not options.replace and options.estimand == "ate":
        raise invalid_option(
            "replace", "must be true for the ATE, in which every row needs a match"
        )
    positions, caliper = _line(sample, propensity, options)
    space = Space.of(sample, positions, caliper) if options.distance == "mahalanobis" else None
    if not options.replace:
        matching = _without_replacement(
            sample, propensity, options, positions, caliper, space, progress
        )
    elif space:
        matching = _in_space(
            space, _directions(sample, np.arange(len(positions)), options), options, progress
        )
    else:
        directions = _directions(sample, np.argsort(positions), options)
        runs = (
            nearest_runs(positions, *pair, options.k, options.tie_tolerance, caliper)
            for pair in directions
        )
        matching = _from_runs(tuple(runs), len(positions))
    if matching.target.sum() < FEWEST_PER_ARM:
        raise Unanswerable(
            "NO_OVERLAP",
            f"Only {matching.target.sum():.0f} rows found a match. Widen the caliper, or match "
            "exactly on fewer columns.",
            field="caliper" if options.caliper else "exact",
        )
    return matching


def _line(sample: Sample, propensity: Propensity, options: StudyOptions) -> tuple[Floats, float]:
    """Standardised scores with the strata laid end to end, and a caliper that cannot span two."""
    values = propensity.logits if options.distance == "logit" else propensity.scores
    spread = float(values.std(ddof=1))
    spread = spread if spread > 1e-9 else np.inf
    positions = values / spread
    width = float(np.ptp(positions)) + 1
    caliper = (options.caliper or np.inf) / (
        spread if options.caliper_scale == "raw" and options.caliper else 1
    )
    return positions + 3 * width * sample.strata, min(caliper, width)


def _directions(sample: Sample, order: Ints, options: StudyOptions) -> list[tuple[Ints, Ints]]:
    """Each set of rows that seeks matches, with its pool."""
    is_treated = sample.treated[order]
    arms = order[is_treated], order[~is_treated]
    return {"att": [arms], "atc": [arms[::-1]], "ate": [arms, arms[::-1]]}[options.estimand]


def _from_runs(runs: tuple[Runs, ...], rows: int) -> Matching:
    target, uses = np.zeros((2, rows))
    for run in runs:
        target[run.rows], uses[run.pool] = 1, run.uses()

    def pairs() -> Pairs | None:
        if sum(run.sizes.sum() for run in runs) > MOST_PAIRS:
            return None
        parts = [
            (
                np.repeat(r.rows, r.sizes),
                r.pool[expand(r.starts, r.sizes)],
                np.repeat(1 / r.sizes, r.sizes),
            )
            for r in runs
        ]
        return Pairs(*map(np.concatenate, zip(*parts, strict=True)))

    return Matching(target, target + uses, pairs, runs)


def _in_space(
    space: Space, directions: list[tuple[Ints, Ints]], options: StudyOptions, progress: Progress
) -> Matching:
    parts = [
        nearest_groups(space, *pair, options.k, options.tie_tolerance, progress)
        for pair in directions
    ]
    pairs, sizes = Pairs(*map(np.concatenate, zip(*parts, strict=True))), np.bincount(space.groups)
    target = np.isin(np.arange(len(sizes)), pairs.rows) * 1.0
    uses = np.bincount(pairs.matches, pairs.shares * sizes[pairs.rows], len(sizes))
    return Matching(
        target[space.groups], (target + uses)[space.groups], partial(row_pairs, space, pairs)
    )


def _without_replacement(
    sample: Sample,
    propensity: Propensity,
    options: StudyOptions,
    positions: Floats,
    caliper: float,
    space: Space | None,
    progress: Progress,
) -> Matching:
    """The rows that are hardest to match choose first."""
    ties, shuffled = tie_groups(positions), shuffled_order(sample, propensity.logits)
    ((rows, pool),) = _directions(
        sample, shuffled[np.argsort(ties[shuffled], kind="stable")], options
    )
    rows = rows[::-1] if options.estimand == "att" else rows
    if space:
        take, groups = taker_in_space(space, rows, pool), space.groups
    else:
        # Equal scores that rounding set apart are made equal again, so that the pool is in order.
        level = np.empty(ties.max() + 1)
        level[ties] = positions
        take = taker_on_a_line(level[ties], rows, pool, caliper)
        groups = np.unique(2 * ties + sample.treated, return_inverse=True)[1]
    return share_equally(greedy_pairs(rows, take, options.k, progress), groups)

"""Approximate inference by likelihood weighting, for graphs with numbers in them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from causecast_models.arrays import Floats
from causecast_models.errors import Unanswerable
from causecast_models.graphs.inference.sampling import in_causal_order
from causecast_models.graphs.mechanisms.mechanism import Mechanism
from causecast_models.progress import Progress
from causecast_models.stats.encoding import indicators

# Judgements that trade time for Monte Carlo error, which the intervals include.
PARTICLES, PARTICLES_PER_DRAW, SIMULATED_DRAWS = 100_000, 2_000, 100
MIN_EFFECTIVE_PARTICLES, BLOCKS = 500, 10


def by_likelihood_weighting(
    needed: Mapping[str, Mechanism],
    target: str,
    seen: Mapping[str, float],
    arms: Sequence[Mapping[str, float]],
    progress: Progress,
) -> tuple[Floats, Floats]:
    """E[target | seen] = sum w y / sum w, where a particle's w is the likelihood of `seen`.

    Returns that estimate [arm, state] under each intervention, and [arm, draw, state] under draws
    of the parameters. Arms and draws use common random numbers, and the estimate's own Monte
    Carlo error is then added to the draws.
    """
    answers = []
    for forced in arms:
        random = np.random.default_rng(BLOCKS)
        answers.append(_weigh(needed, target, seen, forced, random, progress))
    best, draws, blocks = map(np.array, zip(*answers, strict=True))
    # A later arm's Monte Carlo error is the first arm's plus that of their difference.
    normals = random.standard_normal((len(arms), SIMULATED_DRAWS, 1))
    blocks[1:] -= blocks[0]
    errors = blocks.std(axis=1, ddof=1, keepdims=True) / np.sqrt(BLOCKS) * normals
    errors[1:] += errors[0]
    draws += errors
    return best, draws.clip(0, 1) if needed[target].states else draws


def _weigh(
    needed: Mapping[str, Mechanism],
    target: str,
    seen: Mapping[str, float],
    forced: Mapping[str, float],
    drawing: np.random.Generator,
    progress: Progress,
) -> tuple[Floats, Floats, Floats]:
    """The estimate, its draws, and the estimates from independent blocks of particles."""
    fixed = {**seen, **forced}
    # An observed variable whose parents are all fixed gives every particle the same weight.
    order = [(n, m) for n, m in in_causal_order(needed) if not {n, *m.parents} <= set(fixed)]
    has_children = any(target in one.parents for one in needed.values())

    def simulate(rows: int, seed: int, drawn: np.random.Generator | None) -> tuple[Floats, Floats]:
        random, weights = np.random.default_rng(seed), np.ones(rows)
        values: dict[str, NDArray[Any]] = {name: np.full(rows, v) for name, v in fixed.items()}
        for name, one in order:
            progress("Simulating", 0)
            predicted = one.predict([values[p] for p in one.parents], rows, one.parameters(drawn))
            if name in seen:
                weights = weights * one.likelihood(predicted, seen[name])
            elif name == target and not has_children:
                values[name] = predicted if one.states else predicted[:, 0]
            else:
                values[name] = one.sample(predicted, stratified(random, rows))
        if has_children and (states := needed[target].states):
            return weights, indicators(values[target], len(states)).astype(float)
        return weights, values[target].reshape(rows, -1)

    blocks = [simulate(PARTICLES // BLOCKS, seed, None) for seed in range(BLOCKS)]
    weights, results = (np.concatenate(part) for part in zip(*blocks, strict=True))
    rows, best = particles_per_draw(weights), weighted_mean(weights, results)
    draws = np.array([weighted_mean(*simulate(rows, 0, drawing)) for _ in range(SIMULATED_DRAWS)])
    draws += best - weighted_mean(*simulate(rows, 0, None))
    return best, draws, np.array([weighted_mean(*block) for block in blocks])


def stratified(random: np.random.Generator, rows: int) -> Floats:
    """Uniform numbers, one from each of so many equal intervals."""
    return np.minimum((random.permutation(rows) + random.random(rows)) / rows, 1 - 1e-12)


def weighted_mean(weights: Floats, results: Floats) -> Floats:
    return np.asarray(weights @ results / (weights.sum() + 1e-300))


def particles_per_draw(weights: Floats) -> int:
    """Rare evidence lowers the estimate's effective sample size, so its draws need more."""
    if (effective := weights.sum() ** 2 / (weights @ weights + 1e-300)) < MIN_EFFECTIVE_PARTICLES:
        message = "What is given is too rare in this graph to simulate. Condition on less."
        raise Unanswerable("RARE_EVIDENCE", message, field="given")
    return int(min(PARTICLES_PER_DRAW * PARTICLES / effective, PARTICLES // 5))


def unsupported_share(needed: Mapping[str, Mechanism], forced: Mapping[str, float]) -> float:
    """The share of particles in which a child of a forced variable is outside its support."""
    random, unseen = np.random.default_rng(0), np.zeros(rows := PARTICLES_PER_DRAW, bool)
    values: dict[str, NDArray[Any]] = {name: np.full(rows, v) for name, v in forced.items()}
    for name, one in in_causal_order(needed):
        parents = [values[parent] for parent in one.parents]
        values[name] = one.sample(one.predict(parents, rows), random.random(rows))
        if forced.keys() & set(one.parents):
            unseen |= ~one.in_support(parents, rows)
    return float(unseen.mean())

"""The effect of treating each place alone. Places that lie far apart share one evaluation."""

from functools import lru_cache

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from causecast_models.arrays import Floats, Ints
from causecast_models.forecasting.serving.engine import Engine

NEAR = 3
"""Places within so many edges are never treated together. An effect crosses one edge a period, so
a place's own figures are exact for three leads, and nearly so after."""


def each_alone(
    engine: Engine, treatment: int, doses: Floats, places: Ints
) -> tuple[Floats, Floats]:
    """Give each of these places by itself two arms' doses, [2, origin, period, place].

    Returns its own outcomes, [draw, chance or count, arm, origin, lead, place], and the summed
    change at all others, which has no axis of arms. That counts toward the nearest treated place.
    """
    graph, apart = engine.live.task.graph, min(NEAR, len(engine.steps) + 1)
    links = np.stack(graph.links).astype(np.int64).tobytes()
    groups = far_apart(links, len(graph.places), tuple(places.tolist()), apart)
    own, elsewhere, step = [], [], max(engine.arms_at_once // 2, 1)
    for batch in (groups[first : first + step] for first in range(0, len(groups), step)):
        arms = np.full((len(batch), *doses.shape), np.nan, np.float32)
        for pair, (group, _) in zip(arms, batch, strict=True):
            pair[..., group] = doses[..., group]
        outcomes = engine.evaluate({treatment: arms.reshape(-1, *doses.shape[1:])})
        pairs = np.split(outcomes, len(batch), axis=2)
        for pair, (group, nearest) in zip(pairs, batch, strict=True):
            changes = (pair[:, :, 1] - pair[:, :, 0]).reshape(-1, len(graph.places))
            own.append(pair[..., group])
            elsewhere.append((nearest @ changes.T).T.reshape(own[-1][:, :, 0].shape))
    evaluated = np.concatenate([group for group, _ in groups])
    order = np.argsort(evaluated)[np.argsort(np.argsort(places))]
    return np.concatenate(own, -1)[..., order], np.concatenate(elsewhere, -1)[..., order]


@lru_cache(16)
def far_apart(
    links: bytes, size: int, places: tuple[int, ...], edges: int
) -> list[tuple[Ints, csr_array]]:
    """Groups with no two places within so many edges, by greedy colouring. Each has a matrix that
    sums every other place into its nearest member. `links` are bytes, to key the cache."""
    ends, chosen = np.frombuffer(links, np.int64).reshape(2, -1), np.array(places)
    graph = csr_array((np.ones(ends.shape[1]), (ends[0], ends[1])), shape=(size, size))
    colours = np.full(len(chosen), -1)
    for at, distances in enumerate(dijkstra(graph, indices=chosen, limit=edges)[:, chosen]):
        colours[at] = np.setdiff1d(np.arange(colours.max() + 2), colours[np.isfinite(distances)])[0]
    groups = []
    for group in (chosen[colours == colour] for colour in range(colours.max() + 1)):
        nearest = dijkstra(graph, indices=group, return_predecessors=True, min_only=True)[2]
        nearest[group] = -1
        groups.append((group, csr_array(group[:, None] == nearest, dtype=np.float32)))
    return groups

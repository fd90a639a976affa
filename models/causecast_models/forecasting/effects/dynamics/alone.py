"""The effect of treating each place alone. Places that lie far apart share one simulation."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.sparse.csgraph import dijkstra

from causecast_models.arrays import Floats, Ints
from causecast_models.forecasting.data.graph import PlaceGraph
from causecast_models.forecasting.effects.dynamics.simulate import FREE
from causecast_models.forecasting.inputs.task import Task

NEAR = 3
"""Places within so many edges are never treated together. An effect crosses one edge a period, so
a place's own figures are exact for three leads, and nearly so after."""


def each_alone(
    task: Task, run: Callable[[Ints], Floats], treatment: int, places: Ints, periods: int
) -> tuple[Floats, Floats]:
    """Withhold, and apply, the treatment at each of these places for so many periods.

    `run` takes arms, [arm, period, treatment, place], to outcomes, [..., arm, lead, place]. Returns
    each place's own outcomes, [..., 2, lead, place], and the summed change at all other places,
    [..., lead, place]. A change counts toward the nearest treated place.
    """
    own, elsewhere, order = [], [], []
    for group in far_apart(task.graph, places, NEAR):
        arms = np.full((2, periods, len(task.treatments), len(task.places)), FREE)
        arms[0, :, treatment, group], arms[1, :, treatment, group] = 0, 1
        outcomes = run(arms)
        nearest = dijkstra(task.graph.adjacency, True, group, True, min_only=True)[2]
        nearest[group] = -1
        own.append(outcomes[..., group])
        elsewhere.append(np.diff(outcomes, axis=-3)[..., 0, :, :] @ (nearest[:, None] == group))
        order += group.tolist()
    wanted = np.argsort(order)[np.argsort(np.argsort(places))]
    return np.concatenate(own, -1)[..., wanted], np.concatenate(elsewhere, -1)[..., wanted]


def far_apart(graph: PlaceGraph, places: Ints, edges: int) -> Iterator[Ints]:
    """Groups with no two places within so many edges, by greedy colouring."""
    near = np.isfinite(dijkstra(graph.adjacency, indices=places, limit=edges)[:, places])
    colours = np.full(len(places), -1)
    for place, conflicts in enumerate(near):
        colours[place] = np.setdiff1d(np.arange(colours.max() + 2), colours[conflicts])[0]
    return (places[colours == colour] for colour in range(colours.max() + 1))

"""A graph as a soft prior: between CASTLE, which knows nothing, and injection, which is certain.

Each input's first-layer weights have a prior scale, and the penalty on them is its inverse. The
scale grows with the input's affinity to the variable in a diffusion embedding of the graph.
"""

from collections.abc import Sequence

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.graphs.graph import Graph

# Chosen on `benchmarks.network_prior --development`.
SURE, ABSENT = 0.1, 4.0
"""The penalty on a certain edge, and on none, as multiples of CASTLE's."""
REVERSED, TWO_STEPS = 0.5, 0.25
"""The affinities, beside a parent's 1, of a child, and of a grandparent or a child's parent."""


def penalty_factors(graph: Graph, names: Sequence[str]) -> Floats:
    """[input, variable]. A variable that the graph does not mention keeps CASTLE's penalty."""
    confidences = np.zeros((len(graph.nodes),) * 2)
    for source, target, confidence in (arc for edge in graph.edges for arc in edge.arcs):
        confidences[graph.find(source), graph.find(target)] = confidence
    two_steps = np.minimum(confidences @ confidences + confidences @ confidences.T, 1)
    affinity = np.max([confidences, REVERSED * confidences.T, TWO_STEPS * two_steps], axis=0)

    known = [at for at, name in enumerate(names) if graph.has(name)]
    nodes = [graph.find(names[at]) for at in known]
    factors = np.ones((len(names), len(names)), np.float32)
    factors[np.ix_(known, known)] = ABSENT * (SURE / ABSENT) ** affinity[np.ix_(nodes, nodes)]
    return factors

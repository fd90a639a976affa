"""d-separation in many DAGs at once."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator

import numpy as np

from causecast_models.arrays import Bools
from causecast_models.graphs.graph import Dag
from causecast_models.progress import checkpoint

UP, DOWN = 0, 1


class Dags:
    """DAGs over the same nodes that share most of their arcs. Each arc is kept once, with a bit
    mask of the DAGs that have it, so 512 of them cost little more than one."""

    def __init__(self, shared: Bools, dags: Iterable[Bools], latent: int = 0) -> None:
        """Each of `dags` has the `shared` arcs. `latent` more nodes are numbered last."""
        self._count, self._every = 0, 0
        nodes = range(len(shared) + latent)
        self._arcs: tuple[list[dict[int, int]], ...] = ([{} for _ in nodes], [{} for _ in nodes])
        """[UP or DOWN][node]: each parent or child, with its mask."""
        for dag in dags:
            checkpoint()
            self._add(_pairs(dag > shared), 1 << self._count)
            self._count, self._every = self._count + 1, self._every << 1 | 1
        self.add_arcs(_pairs(shared))

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Dag]:
        return map(self.__getitem__, range(self._count))

    def __getitem__(self, number: int) -> Dag:
        checkpoint()
        dag, children = Dag(), self._arcs[DOWN]
        dag.add_nodes_from(range(len(children)))
        dag.add_edges_from(
            (a, b) for a, own in enumerate(children) for b in sorted(own) if own[b] >> number & 1
        )
        return dag

    def add_arcs(self, arcs: Iterable[tuple[int, int]]) -> None:
        self._add(arcs, self._every)

    def remove_arcs(self, arcs: Iterable[tuple[int, int]]) -> None:
        for source, target in arcs:
            self._arcs[DOWN][source].pop(target, None)
            self._arcs[UP][target].pop(source, None)

    def parents(self, nodes: Iterable[int]) -> set[int]:
        """In any of the DAGs."""
        return {parent for node in nodes for parent in self._arcs[UP][node]}

    def ancestors(self, nodes: Iterable[int]) -> set[int]:
        """The nodes, and their ancestors in any of the DAGs."""
        return {node for node, mask in enumerate(self._ball(nodes, ())[UP]) if mask}

    def separate(self, x: int, y: int, given: Collection[int]) -> bool:
        """Whether x and y are d-separated in all of them."""
        return not self.connecting(x, y, given)

    def connecting(self, x: int, y: int, given: Collection[int]) -> list[int]:
        """The numbers of the DAGs in which x and y are d-connected."""
        up, down = self._ball([x], given)
        return [number for number in range(self._count) if (up[y] | down[y]) >> number & 1]

    def _ball(self, starts: Iterable[int], given: Collection[int]) -> list[list[int]]:
        """Bayes ball (Shachter 1998). [UP or DOWN][node]: the DAGs in which it arrives that way."""
        checkpoint()
        arrived = [[0] * len(self._arcs[UP]) for _ in (UP, DOWN)]
        sent, waiting = [masks.copy() for masks in arrived], deque(starts)
        for start in waiting:
            arrived[UP][start] = self._every
        while waiting:
            node = waiting.popleft()
            up, down = arrived[UP][node], arrived[DOWN][node]
            for way, mask in enumerate((down, 0) if node in given else (up, up | down)):
                if mask != sent[way][node]:
                    sent[way][node], masks = mask, arrived[way]
                    for other, holders in self._arcs[way][node].items():
                        if (grown := masks[other] | mask & holders) != masks[other]:
                            masks[other] = grown
                            waiting.append(other)
        return arrived

    def _add(self, arcs: Iterable[tuple[int, int]], mask: int) -> None:
        for source, target in arcs:
            children = self._arcs[DOWN][source]
            children[target] = self._arcs[UP][target][source] = children.get(target, 0) | mask


def _pairs(arcs: Bools) -> Iterator[tuple[int, int]]:
    return (divmod(cell, len(arcs)) for cell in np.flatnonzero(arcs).tolist())

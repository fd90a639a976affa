"""How near learned graphs come to random ones over numbers, with straight or curved relations."""

import argparse
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from causecast_models.graphs.evaluation.comparison import compare_graphs
from causecast_models.graphs.graph import Edge, Graph
from causecast_models.graphs.learning.learn import learn_graph
from causecast_models.tables import Table

CURVES = (
    lambda x: x,
    lambda x: x**2,
    np.abs,
    lambda x: np.tanh(2 * x),
    lambda x: np.sin(2 * x),
    lambda x: np.maximum(x, 0),
    lambda x: np.exp(x.clip(max=3) * 0.7),
)
KINDS = ("straight", "straight, skewed noise", "curved", "curved, some logs", "mixed")


def random_world(kind: str, seed: int, rows: int, count: int = 20) -> tuple[pd.DataFrame, Graph]:
    """About 1.5 edges for each node, each with a standardised effect of 0.4 to 1.2. With logs, a
    third of the columns hold exp of their value. If mixed, a quarter are yes or no."""
    random = np.random.default_rng(seed)
    names = [f"v{node:02}" for node in random.permutation(count)]
    arcs = np.triu(random.random((count, count)) < 3 / (count - 1), 1)
    values, frame = np.zeros((count, rows)), {}
    for child, name in enumerate(names):
        total = random.exponential(size=rows) if "skewed" in kind else random.normal(size=rows)
        for parent in np.flatnonzero(arcs[:, child]):
            term = CURVES[0 if "straight" in kind else random.integers(len(CURVES))](values[parent])
            weight = random.uniform(0.4, 1.2) * random.choice([-1, 1])
            total += weight * (term - term.mean()) / (term.std() or 1)
        values[child] = frame[name] = (total - total.mean()) / total.std()
        if "logs" in kind and random.random() < 1 / 3:
            frame[name] = np.exp(values[child])
        if kind == "mixed" and random.random() < 1 / 4:
            values[child] = frame[name] = (values[child] > 0) * 1.0
    edges = [Edge(names[a], names[b]) for a, b in np.argwhere(arcs)]
    return pd.DataFrame(frame)[sorted(names)], Graph.of(edges, names)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=KINDS)
    parser.add_argument("--seeds", type=int, nargs=2, default=(7000, 7020), metavar=("FROM", "TO"))
    parser.add_argument("--rows", type=int, default=1000)
    arguments = parser.parse_args()
    for kind in arguments.kinds:
        results = []
        for seed in range(*arguments.seeds):
            frame, truth = random_world(kind, seed, arguments.rows)
            started = time.process_time()
            found = replace(learn_graph(Table(pa.table(frame))).graph, nodes=truth.nodes)
            seconds = time.process_time() - started
            results.append((compare_graphs(found, truth).shd, len(truth.edges), seconds))
        shd, edges, seconds = (pd.Series(one) for one in zip(*results, strict=True))
        print(
            f"{kind}: SHD {shd.mean():.1f} (se {shd.sem():.1f}) of {edges.mean():.0f} edges, "
            f"{seconds.median():.1f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()

"""A graph as a soft prior, against CASTLE, and the coverage of predictions' intervals."""

import argparse

import numpy as np
import pandas as pd
import pyarrow as pa
import torch

from benchmarks.network_injection import Edges, random_edges, simulate
from causecast_models.graphs.graph import Edge, Graph
from causecast_models.graphs.stored import StoredGraph
from causecast_models.networks.options import NetworkOptions
from causecast_models.networks.train import train_network
from causecast_models.tables import Table

VARIABLES, TEST_ROWS = 20, 4_000
DEVELOPMENT, REPORTED = range(100, 110), range(200, 220)


def mostly_right(edges: Edges, random: np.random.Generator) -> Edges:
    """A tenth of the edges are lost, and as many false ones added."""
    lost = len(edges) // 10
    false = [edge for edge in random_edges(random, VARIABLES) if edge not in edges]
    return [
        *map(tuple, random.permutation(edges)[lost:]),
        *map(tuple, random.permutation(false)[:lost]),
    ]


def predictions(train: pd.DataFrame, test: pd.DataFrame, edges: Edges | None) -> pd.DataFrame:
    kept = [Edge(*map(str, edge)) for edge in edges or () if set(edge) <= set(train)]
    prior = StoredGraph(Graph.of(kept, train.columns)) if edges else None
    model = train_network(Table(pa.table(train)), NetworkOptions("y"), prior=prior)
    return model.predict(Table(pa.table(test))).to_pandas()


def measure(seed: int, rows: int) -> dict[str, float]:
    """With 200 rows the prior is mostly right. With more it is another world's graph."""
    random = np.random.default_rng(seed)
    edges = random_edges(random, VARIABLES)
    frame = simulate(edges, rows + TEST_ROWS, random)
    driver = frame[next(source for source, target in edges if target == "y")]
    loudness = np.exp(0.7 * ((driver - driver.mean()) / driver.std()).clip(-2, 2)) * (seed % 2)
    frame["y"] += loudness * random.normal(size=len(frame))
    train, test = frame[:rows], frame[rows:].reset_index(drop=True)
    prior = mostly_right(edges, random) if rows <= 200 else random_edges(random, VARIABLES)
    plain, guided = (predictions(train, test, one) for one in (None, prior))
    errors = [np.mean((one.prediction - test.y) ** 2) for one in (plain, guided)]
    covered, loud = (
        test.y.between(guided.low, guided.high),
        (driver[rows:] > driver.quantile(0.75)).to_numpy(),
    )
    kind = "uneven" if seed % 2 else "even"
    return {
        "mse_ratio": errors[1] / errors[0],
        "rmse_ratio": np.sqrt(errors[1] / errors[0]),
        f"covered_{kind}": covered.mean(),
        f"covered_{kind}_top_quarter": covered[loud].mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--development", action="store_true", help="the worlds that set the method")
    parser.add_argument("rows", nargs="*", type=int, default=[200, 5_000])
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    for rows in arguments.rows:
        seeds = DEVELOPMENT if arguments.development else REPORTED
        results = pd.DataFrame([measure(seed, rows) for seed in seeds])
        print(f"{rows:,} rows", results.agg(["mean", "sem"]).round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()

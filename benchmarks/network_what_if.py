"""How often a network's what-if interval holds each row's true effect, in random worlds."""

import argparse

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit

from causecast_models.graphs.graph import Edge, Graph
from causecast_models.graphs.stored import StoredGraph
from causecast_models.networks.options import NetworkOptions
from causecast_models.networks.train import train_network
from causecast_models.networks.what_if import what_if
from causecast_models.tables import Table

GRAPH = StoredGraph(Graph.of(Edge(*pair) for pair in ("za", "zy", "am", "ay", "my", "yc")))
SHAPES = (np.positive, np.tanh, np.sin, np.abs, lambda x: x**2 / 3)
WORLDS, TEST_ROWS = 20, 500


def simulate(seed: int, rows: int, classify: bool, a: float | None = None) -> pd.DataFrame:
    """One seed keeps the mechanisms and each row's noise, so setting `a` is a counterfactual."""
    random = np.random.default_rng(seed)

    def link(cause: np.ndarray) -> np.ndarray:
        shape = SHAPES[random.integers(len(SHAPES))]
        return random.choice([-1, 1]) * random.uniform(0.5, 1.2) * shape(cause)

    z, *noise = random.normal(size=(5, rows))
    usual = link(z) + noise[0]
    cause = usual if a is None else np.full(rows, a)
    m = link(cause) + noise[1]
    mean = link(z) + link(cause) + link(m)
    y = 1.0 * (random.random(rows) < expit(mean)) if classify else mean + noise[2]
    truth = expit(mean) if classify else mean
    return pd.DataFrame({"z": z, "a": cause, "m": m, "y": y, "c": y + noise[3], "truth": truth})


def measure(seed: int, rows: int, classify: bool) -> dict[str, float]:
    facts, other = (simulate(seed, rows + TEST_ROWS, classify, a) for a in (None, 0.5))
    model = train_network(Table(pa.table(facts[:rows])), NetworkOptions("y"), GRAPH)
    answer = what_if(model, Table(pa.table(facts[rows:])), {"a": "0.5"}).to_pandas()
    answer = answer.assign(truth=(other.truth - facts.truth)[rows:].to_numpy()).query("supported")
    return {
        "coverage": answer.truth.between(answer.ci_low, answer.ci_high).mean(),
        "width": (answer.ci_high - answer.ci_low).mean(),
        "error": np.sqrt(np.mean((answer.effect - answer.truth) ** 2)),
        "size of effects": np.sqrt(np.mean(answer.truth**2)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=0)
    first = parser.parse_args().first_seed
    for classify in (False, True):
        for rows in (200, 2_000, 20_000):
            worlds = [measure(seed, rows, classify) for seed in range(first, first + WORLDS)]
            means = pd.DataFrame(worlds).mean().round(3).to_dict()
            print(f"{'Two classes' if classify else 'A number'}, {rows} rows: {means}", flush=True)


if __name__ == "__main__":
    main()

"""How near learned graphs come to the truth: clean, under noise, and on Sachs's cells.

Needs Rscript with bnlearn on the PATH, for example from conda-forge's r-bnlearn.
"""

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.bayesian_networks import bnlearn, disguised, ours
from benchmarks.panels import DATA
from causecast_models.graphs.evaluation.comparison import compare_graphs
from causecast_models.graphs.graph import Edge, Graph
from causecast_models.graphs.inference.sampling import Noise
from causecast_models.graphs.learning.options import ALGORITHMS

SEEDS = {"alarm": (1, 2, 3), "child": (1, 2, 3), "insurance": (1, 2, 3), "andes": (1,)}
NOISES = {
    "10% missing": Noise(missing=0.1),
    "5% wrong": Noise(wrong=0.05),
    "10% merged": Noise(merged=0.1),
    "10% hidden": Noise(hidden=0.1),
    "5% of each": Noise(0.05, 0.05, 0.05, 0.05),
}


def summary(pairs: list[tuple[Graph, Graph]]) -> str:
    scores = [compare_graphs(*pair) for pair in pairs]
    shd, f1, bsf = (np.mean([getattr(s, name) for s in scores]) for name in ("shd", "f1", "bsf"))
    return f"SHD {shd:.1f} {[s.shd for s in scores]}, F1 {f1:.2f}, BSF {bsf:.2f}"


def main() -> None:
    for network, seeds in SEEDS.items():
        samples = [disguised(network, 10_000, seed) for seed in seeds]
        for algorithm in ALGORITHMS[:-1]:
            pairs = [(ours(table, algorithm=algorithm)[0], truth) for table, truth in samples]
            print(f"{network}, {algorithm}: {summary(pairs)}", flush=True)
        pairs = [(bnlearn(table, "tabu")[0], truth) for table, truth in samples]
        print(f"{network}, bnlearn's TABU: {summary(pairs)}", flush=True)

    for label, noise in NOISES.items():
        samples = [disguised("alarm", 10_000, seed, noise) for seed in SEEDS["alarm"]]
        for algorithm in ("order", "fci") if noise == Noise(hidden=0.1) else ("order",):
            pairs = [(ours(table, algorithm=algorithm)[0], truth) for table, truth in samples]
            print(f"alarm, {label}, {algorithm}: {summary(pairs)}", flush=True)

    cells = pd.read_csv(DATA / "graphs" / "sachs" / "sachs_continuous.csv.gz")
    edges = pd.read_csv(DATA / "graphs" / "sachs" / "sachs_graph.csv").query("in_bnlearn17 == 1")
    truth = Graph.of(map(Edge, edges.source, edges.target))
    for label, rows in (("observational", cells.query("condition == 'cd3_cd28'")), ("all", cells)):
        table = pa.table(np.log(rows.drop(columns="condition")).reset_index(drop=True))
        for algorithm in ("order", "pc"):
            found = ours(table, algorithm=algorithm)[0]
            print(f"Sachs, {label}, {algorithm}: {summary([(found, truth)])}")


if __name__ == "__main__":
    main()

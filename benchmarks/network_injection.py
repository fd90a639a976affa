"""CASTLE and the injected network, against a plain MLP of the same size and training."""

import argparse
import time

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from scipy.special import expit
from torch import nn

from benchmarks.panels import DATA
from causecast_models.graphs.graph import Edge, Graph
from causecast_models.graphs.stored import StoredGraph
from causecast_models.graphs.variables import Variable
from causecast_models.networks.castle import HIDDEN_WIDTH
from causecast_models.networks.layout import Column, Layout
from causecast_models.networks.options import NetworkOptions
from causecast_models.networks.rows import split_rows
from causecast_models.networks.train import train_network
from causecast_models.networks.trainer import schedule_for
from causecast_models.progress import silent
from causecast_models.tables import Table
from causecast_models.training import fit, seeded

TOY = "x1 x2, x1 x3, x1 x4, x2 x5, x2 y, x3 y, x3 x6, x3 x7, x6 x9, y x8, y x9"
SHIFT = 3
"""Each variable that is neither the target nor its parent moves by so many standard deviations."""

Edges = list[tuple[str, str]]


def random_edges(random: np.random.Generator, count: int = 12) -> Edges:
    """About two parents for each node. The target is in the middle, with two of each at least."""
    middle = count // 2
    arcs = np.triu(random.random((count, count)) < 3 / count, 1)
    arcs[random.choice(middle, 2, replace=False), middle] = True
    arcs[middle, middle + 1 + random.choice(count - middle - 1, 2, replace=False)] = True
    names = [f"x{node}" if node != middle else "y" for node in range(count)]
    return [(names[a], names[b]) for a, b in np.argwhere(arcs)]


def simulate(edges: Edges, rows: int, random: np.random.Generator) -> pd.DataFrame:
    """Normal noise plus, for each parent, its square or its sigmoid.

    A parent is standardised and held within 4 deviations first, or squares of squares overflow.
    """
    values: dict[str, np.ndarray] = {}

    def value(node: str) -> np.ndarray:
        if node not in values:
            total = random.normal(size=rows)
            for parent in (value(a) for a, b in edges if b == node):
                x = np.clip((parent - parent.mean()) / parent.std(), -4, 4)
                total += x**2 if random.random() < 0.5 else 4 * expit(2 * x)
            values[node] = total
        return values[node]

    return pd.DataFrame({node: value(node) for node in sorted({n for e in edges for n in e})})


def ours(train: pd.DataFrame, target: str, edges: Edges | None, **options: object):
    graph = StoredGraph(Graph.of(Edge(*edge) for edge in edges)) if edges else None
    model = train_network(Table(pa.table(train)), NetworkOptions(target, **options), graph)
    return lambda rows: model.predict(Table(pa.table(rows)))["prediction"].to_numpy()


def mlp(train: pd.DataFrame, target: str):
    """It holds out the same rows as the others."""
    variables = [Variable(name, train[name].to_numpy()) for name in sorted(train)]
    layout, at = Layout(tuple(map(Column.of, variables))), sorted(train).index(target)
    encoded = layout.encode([v.values for v in variables])
    seen, held = (encoded[part] for part in split_rows(encoded, variables[at], 0))

    def predict(network: nn.Module, rows: np.ndarray) -> torch.Tensor:
        return network(torch.from_numpy(np.delete(rows, at, axis=1)))[:, 0]

    def error(network: nn.Module, rows: np.ndarray) -> torch.Tensor:
        return (predict(network, rows) - torch.from_numpy(rows[:, at])).square().mean()

    with seeded(0):
        width = HIDDEN_WIDTH
        layers = nn.Linear(len(variables) - 1, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU()
        network = fit(
            nn.Sequential(*layers, nn.Linear(width, 1)),
            lambda network, batch: error(network, seen[batch]),
            np.arange(len(seen)),
            schedule_for(len(seen)),
            lambda network: float(error(network, held)),
            stage="",
            progress=silent,
        ).network

    def answer(rows: pd.DataFrame) -> np.ndarray:
        outputs = predict(network, layout.encode([rows[name].to_numpy() for name in layout.names]))
        return outputs.numpy() * layout.columns[at].sd + layout.columns[at].mean

    return answer


def errors(edges: Edges, rows: int, random: np.random.Generator) -> dict[str, float]:
    frame = simulate(edges, rows + 5_000, random)
    train, test = frame[:rows], frame[rows:].reset_index(drop=True)
    others = frame.columns.difference(["y", *(a for a, b in edges if b == "y")])
    shifted = test.assign(
        **{n: test[n] + SHIFT * test[n].std() * random.choice([-1, 1]) for n in others}
    )
    models = {
        "mlp": mlp(train, "y"),
        "castle": ours(train, "y", None),
        "injected": ours(train, "y", edges),
    }
    return {
        f"{name}{suffix}": float(np.mean((predict(rows) - test.y) ** 2))
        for suffix, rows in (("", test), (" shifted", shifted))
        for name, predict in models.items()
    }


def sachs() -> None:
    cells = pd.read_csv(DATA / "graphs" / "sachs" / "sachs_continuous.csv.gz")
    known = pd.read_csv(DATA / "graphs" / "sachs" / "sachs_graph.csv").query("in_bnlearn17 == 1")
    edges, logs = (
        list(zip(known.source, known.target, strict=True)),
        np.log(cells.drop(columns="condition")),
    )
    seen, results = logs[cells.condition == "cd3_cd28"], []
    elsewhere = logs[cells.condition != "cd3_cd28"].reset_index(drop=True)
    for seed in range(10):
        rows = seen.sample(frac=1, random_state=seed).reset_index(drop=True)
        train, test = rows[:200], rows[200:]
        for target in ("erk", "akt"):
            models = {
                "mlp": mlp(train, target),
                "castle": ours(train, target, None),
                "injected": ours(train, target, edges),
                "augmented": ours(train, target, edges, augment=True),
            }
            results += [
                {
                    "target": target,
                    "on": label,
                    "model": name,
                    "mse": np.mean((predict(part) - part[target]) ** 2),
                }
                for label, part in (("the same condition", test), ("the other eight", elsewhere))
                for name, predict in models.items()
            ]
    print(pd.DataFrame(results).pivot_table("mse", ["target", "on"], "model").round(3).to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["simulated", "sachs", "speed"])
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 10), metavar=("FROM", "TO"))
    arguments = parser.parse_args()
    for world in ("toy", "random") if "simulated" in arguments.parts else ():
        for rows in (200, 2_000):
            results = []
            for random in map(np.random.default_rng, range(*arguments.seeds)):
                toy = [tuple(edge.split()) for edge in TOY.split(",")]
                results.append(
                    errors(toy if world == "toy" else random_edges(random), rows, random)
                )
            print(
                f"{world}, {rows} rows: {pd.DataFrame(results).mean().round(2).to_dict()}",
                flush=True,
            )
    if "sachs" in arguments.parts:
        sachs()
    if "speed" in arguments.parts:
        random = np.random.default_rng(0)
        frame = simulate(edges := random_edges(random, 25), 10_000, random)
        frame = frame.assign(
            **{f"noise{n}": random.normal(size=10_000) for n in range(25 - frame.shape[1])}
        )
        for label, train in (
            ("CASTLE", lambda: ours(frame, "y", None)),
            ("With its graph, and refits", lambda: ours(frame, "y", edges)),
            ("One MLP", lambda: mlp(frame, "y")),
        ):
            started = time.perf_counter()
            train()
            print(f"{label} on 10,000 rows of 25 columns: {time.perf_counter() - started:.0f} s")


if __name__ == "__main__":
    main()

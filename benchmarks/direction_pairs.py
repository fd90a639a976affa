"""Causal direction on the Tuebingen pairs, each turned round at random."""

import gzip
import json

import numpy as np

from benchmarks.panels import DATA
from causecast_models.networks.direction.bivariate import regression_error
from causecast_models.networks.direction.blocks import leading_components
from causecast_models.networks.direction.judge import causal_direction, ncinet_probabilities


def served(x: np.ndarray, y: np.ndarray) -> float:
    chances = causal_direction(x, y, subsets=1).probabilities
    return chances["x->y"] - chances["y->x"]


def ncinet(x: np.ndarray, y: np.ndarray) -> float:
    forward, backward, _ = ncinet_probabilities(leading_components(x), leading_components(y))
    return float(forward - backward)


def baseline(x: np.ndarray, y: np.ndarray) -> float:
    return regression_error(y[:, 0], x[:, 0]) - regression_error(x[:, 0], y[:, 0])


def main() -> None:
    with gzip.open(DATA / "graphs" / "tuebingen_pairs.jsonl.gz") as file:
        pairs = [pair for pair in map(json.loads, file) if pair["x_dim"] == pair["y_dim"] == 1]
    turns = np.random.default_rng(0).choice([-1, 1], len(pairs))
    truths = turns * [1 if pair["direction"] == "x->y" else -1 for pair in pairs]
    blocks = [
        [np.array(pair[end], float)[:, None] for end in "xy"][::turn]
        for pair, turn in zip(pairs, turns, strict=True)
    ]
    for method in (served, ncinet, baseline):
        is_right = (1 + np.sign([method(*both) for both in blocks]) * truths) / 2
        accuracy = np.average(is_right, weights=[pair["weight"] for pair in pairs])
        print(f"{method.__name__}: {accuracy:.3f} weighted, on {len(pairs)} pairs")


if __name__ == "__main__":
    main()

"""NCINet on a family of mechanisms that it never saw, beside a forest on ridge regressions."""

import numpy as np
import torch
from sklearn.ensemble import RandomForestClassifier

from causecast_models.networks.direction.examples import (
    CLEAN,
    FAMILIES,
    VARIED,
    Examples,
    draw_examples,
)
from causecast_models.networks.direction.ncinet import Sizes
from causecast_models.networks.direction.train import train_ncinet

STEPS = 3_000


def ridge_features(examples: Examples) -> np.ndarray:
    """Each way's error and their ratio, on the columns and on those with their squares."""

    def error(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        x = x - x.mean(axis=1, keepdims=True)
        slopes = np.linalg.solve(x.mT @ x + Sizes.ridge * x.shape[1] * np.eye(x.shape[2]), x.mT @ y)
        return np.sum((y - x @ slopes) ** 2, axis=(1, 2)) / np.sum(y**2, axis=(1, 2))

    features, x, y = [], examples.x, examples.y
    for expand in (lambda v: v, lambda v: np.concatenate([v, v**2], axis=-1)):
        pair = error(expand(x), y), error(expand(y), x)
        features += [*pair, np.minimum(*pair) / np.maximum(*pair)]
    return np.column_stack(features)


def main() -> None:
    scores = []
    for family in FAMILIES:
        others, random = [one for one in FAMILIES if one != family], np.random.default_rng(1)
        network, row = train_ncinet(others, STEPS), []
        for conditions in (CLEAN, VARIED):
            seen, test = (
                draw_examples(n, f, [conditions], random)
                for n, f in ((800, others), (200, [family]))
            )
            forest = RandomForestClassifier(200, random_state=0).fit(
                ridge_features(seen), seen.labels
            )
            answers = network.probabilities(torch.from_numpy(test.x), torch.from_numpy(test.y))
            row += [np.mean(answers.numpy().argmax(axis=1) == test.labels)]
            row += [forest.score(ridge_features(test), test.labels)]
        scores.append(row)
        print(f"{family}: NCINet and forest, clean and then varied: {np.round(row, 3)}", flush=True)
    print(f"mean: {np.mean(scores, axis=0).round(3)}")


if __name__ == "__main__":
    main()

"""How often each design's 95% intervals cover the truth, in seeded simulations."""

import argparse
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.designs.cases import find


def measure(case: Callable[[np.random.Generator], Any], seeds: range) -> str:
    results = [case(np.random.default_rng(seed)) for seed in seeds]
    rows = [
        one if isinstance(one, Mapping) else {"covered": one} for one in results if one is not None
    ]
    means = pd.DataFrame(rows, dtype=float).mean()
    refused = f"; {len(results) - len(rows)} refused" * (len(rows) < len(results))
    return ", ".join(f"{name} {mean:.3f}" for name, mean in means.items()) + refused


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=1_000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("cases", nargs="*", help="Parts of the names of the cases to run.")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.simulations)
    for name, case in find("COVERAGE", arguments.cases).items():
        print(f"{name:44}", measure(case, seeds), flush=True)


if __name__ == "__main__":
    main()

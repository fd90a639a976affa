"""Learning graphs, against bnlearn and causal-learn in the same run.

Needs Rscript with bnlearn on the PATH, and `pip install causal-learn`. Each contender has one
thread, and is timed from a table of categories in memory with its code already compiled.
"""

import time

import numpy as np
from causallearn.search.ConstraintBased.PC import pc

from benchmarks.bayesian_networks import bnlearn, disguised, ours

ROUNDS = 2


def causal_learn(codes: np.ndarray) -> float:
    started = time.perf_counter()
    pc(codes, 0.05, "gsq", show_progress=False)
    return time.perf_counter() - started


def report(label: str, rounds: list[tuple[float, float]]) -> None:
    mine, theirs = np.min(rounds, axis=0)
    print(
        f"{label}: {mine:.2f} s against {theirs:.2f} s, {theirs / mine:.1f} times as fast",
        flush=True,
    )


def main() -> None:
    ours(disguised("asia", 100, 1)[0])
    for network, rows in (("alarm", 100_000), ("andes", 10_000)):
        table = disguised(network, rows, 1)[0]
        for algorithm in ("hc", "tabu"):
            rounds = [
                (
                    ours(table, algorithm=algorithm, score="bic", edge_penalty=0)[1],
                    bnlearn(table, algorithm)[1],
                )
                for _ in range(ROUNDS)
            ]
            report(f"{network}, {rows:,} rows, {algorithm} and bnlearn's", rounds)
    for rows in (10_000, 100_000):
        table = disguised("alarm", rows, 1)[0]
        codes = np.column_stack([column.combine_chunks().indices for column in table.columns])
        rounds = [(ours(table)[1], causal_learn(codes.astype(int))) for _ in range(ROUNDS)]
        report(f"alarm, {rows:,} rows, the default and causal-learn's PC", rounds)
    print(f"andes, 10,000 rows, the default: {ours(disguised('andes', 10_000, 1)[0])[1]:.0f} s")


if __name__ == "__main__":
    main()

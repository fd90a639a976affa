"""Textbook matching and the default, with errors and diagnostics, against MatchIt in the same run.

Needs Rscript with MatchIt on the PATH, for example from conda-forge's r-matchit. Each contender
runs in a process of its own on one thread, and is timed from a table in memory.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa

import causecast
from benchmarks.panels import DATA
from causecast_models.effects import StudyOptions, estimate_effect
from causecast_models.tables import Table

COVARIATES = tuple(f"x{index}" for index in range(20))
ROUNDS = 3
"""The contenders take turns and keep their best, so that one busy moment decides nothing."""

# MatchIt gets the same design, 1:1 with replacement, and is spared the errors and the balance.
MATCHIT = """
suppressMessages(library(MatchIt))
arguments <- commandArgs(TRUE); rows <- as.integer(arguments[2])
table <- as.data.frame(matrix(readBin(arguments[1], "double", 22 * rows), rows))
names(table) <- c(paste0("x", 0:19), "t", "y")
seconds <- system.time({
  weights <- matchit(reformulate(paste0("x", 0:19), "t"), table, replace = TRUE)$weights
  att <- with(table, mean(y[t == 1]) - weighted.mean(y[t == 0], weights[t == 0]))
})["elapsed"]
cat(seconds, att)
"""


def simulate(rows: int, *, ties: bool = False) -> pa.Table:
    """Twenty normal covariates, or four that take three values. About 30% are treated."""
    random = np.random.default_rng(0)
    names = COVARIATES[:4] if ties else COVARIATES
    x = {n: random.integers(-1, 2, rows) * 1.0 if ties else random.normal(size=rows) for n in names}
    index = sum(column * (-1) ** place for place, column in enumerate(x.values())) * 0.15
    treated = (random.random(rows) < 1 / (1 + np.exp(0.93 - index))) * 1.0
    return pa.table(x | {"t": treated, "y": 3 * index + treated + random.normal(size=rows)})


def in_library(rows: int, ties: bool, method: str = "matching") -> tuple[float, float, float]:
    """The best of two runs' seconds, the estimate, and the process's peak MB, input included."""
    table, times = simulate(rows, ties=ties), []
    options = StudyOptions("t", tuple(table.column_names[:-2]), "y", method=method)
    for _ in range(2):
        started = time.perf_counter()
        estimate = estimate_effect(Table(table), options).study.estimate
        times.append(time.perf_counter() - started)
    return min(times), estimate, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def in_matchit(table: pa.Table, folder: Path) -> tuple[float, float]:
    np.array([column.to_numpy() for column in table.columns]).tofile(folder / "table")
    command = ["Rscript", "-e", MATCHIT, folder / "table", str(table.num_rows)]
    seconds, estimate = subprocess.run(command, capture_output=True, check=True).stdout.split()
    return float(seconds), float(estimate)


def through_grpc(table: pa.Table, home: Path) -> float:
    roles = {"treatment": "t", "outcome": "y", "covariates": COVARIATES, "method": "matching"}
    with causecast.connect(home=home) as client:
        client.estimate_effect(table.slice(0, 1_000), **roles)
        started = time.perf_counter()
        client.estimate_effect(table, **roles)
        return time.perf_counter() - started


def cold_command(folder: Path) -> float:
    """The median of five, each with a new home and no server running."""
    command = [sys.executable, "-m", "causecast", "effect", DATA / "effects" / "lalonde.csv"]
    command += ["--treatment", "treat", "--outcome", "re78"]
    command += ["--covariates", "age,educ,race,married,nodegree,re74,re75"]
    times = []
    for run in range(5):
        started = time.perf_counter()
        home = {"CAUSECAST_HOME": str(folder / f"cold-{run}")}
        subprocess.run(command, check=True, capture_output=True, env=os.environ | home)
        times.append(time.perf_counter() - started)
    return float(np.median(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    # A spawned process would inherit the peak memory of this one.
    with (
        ProcessPoolExecutor(1, get_context("forkserver"), max_tasks_per_child=1) as pool,
        tempfile.TemporaryDirectory() as scratch,
    ):
        runs = {
            (n, ties): pool.submit(in_library, n, ties).result()
            for n, ties in ((10 * rows, False), (10 * rows, True), (rows, True))
        }
        table, rounds = simulate(rows), []
        for turn in range(ROUNDS):
            ours = pool.submit(in_library, rows, False).result()
            served = through_grpc(table, Path(scratch) / f"home-{turn}")
            learned = pool.submit(in_library, rows, False, "").result()
            rounds.append((ours, served, learned, in_matchit(table, Path(scratch))))
        bests = map(min, zip(*rounds, strict=True))
        runs[rows, False], served, learned, (theirs, their_estimate) = bests
        print(f"MatchIt: {theirs:.1f} s, ATT {their_estimate:.4f}")
        for (n, ties), (seconds, estimate, peak) in runs.items():
            size = f"{n:,} rows{', heavy ties' * ties}"
            growth = f", {seconds / runs[rows, ties][0]:.1f} times as long" * (n > rows)
            print(f"{size}: {seconds:.2f} s{growth}, {peak:,.0f} MB, ATT {estimate:.4f}")
        print(f"In the library: {theirs / runs[rows, False][0]:.1f} times MatchIt's speed")
        print("The default: {:.2f} s, ATT {:.4f}, {:,.0f} MB".format(*learned))
        print(f"The default in the library: {theirs / learned[0]:.1f} times MatchIt's speed")
        print(f"Through gRPC: {served:.2f} s, {theirs / served:.1f} times MatchIt's speed")
        print(f"A cold command on lalonde: {cold_command(Path(scratch)):.2f} s")


if __name__ == "__main__":
    main()

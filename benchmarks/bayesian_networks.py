"""Samples of the public networks with their columns disguised, and R's bnlearn as a peer."""

import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.panels import DATA
from causecast_models.graphs.formats import read_graph
from causecast_models.graphs.graph import Edge, Graph
from causecast_models.graphs.inference.sampling import CLEAN, Noise, sample
from causecast_models.graphs.learning.learn import learn_graph
from causecast_models.graphs.learning.options import LearningOptions
from causecast_models.tables import Table, read_table

BNLEARN = """
suppressMessages(library(bnlearn))
arguments <- commandArgs(TRUE)
table <- read.csv(arguments[1], colClasses = "factor", na.strings = "")
seconds <- system.time(graph <- get(arguments[2])(table, score = "bic"))["elapsed"]
cat(seconds, t(arcs(graph)))
"""


def disguised(network: str, rows: int, seed: int, noise: Noise = CLEAN) -> tuple[pa.Table, Graph]:
    """The published sample if there is one, shuffled and renamed, with the truth renamed alike."""
    truth, mechanisms = read_graph((DATA / "graphs" / "networks" / f"{network}.bif").read_bytes())
    file = DATA / "graphs" / "samples" / f"{network}_n{rows}_seed{seed}.csv.gz"
    if file.exists() and noise == CLEAN:
        table = read_table(file.read_bytes())
    else:
        table = sample(mechanisms, rows, seed, noise)
    order = np.random.default_rng(seed).permutation(truth.nodes).tolist()
    alias = {name: f"c{place:03}" for place, name in enumerate(order)}
    kept = [name for name in order if name in table.column_names]
    edges = [replace(e, source=alias[e.source], target=alias[e.target]) for e in truth.edges]
    columns = {alias[name]: table[name].dictionary_encode() for name in kept}
    return pa.table(columns), Graph.of(edges, alias.values())


def ours(table: pa.Table, **options: object) -> tuple[Graph, float]:
    """The seconds include reading the columns and fitting the parameters."""
    started = time.perf_counter()
    graph = learn_graph(Table(table), options=LearningOptions(**options)).graph
    seconds = time.perf_counter() - started
    # A column that was set aside has lost its edges, and must not count as hidden.
    return replace(graph, nodes=tuple(sorted(table.column_names))), seconds


def bnlearn(table: pa.Table, algorithm: str) -> tuple[Graph, float]:
    with tempfile.TemporaryDirectory() as folder:
        table.to_pandas().to_csv(file := Path(folder, "table.csv"), index=False)
        command = ["Rscript", "-e", BNLEARN, file, algorithm]
        seconds, *ends = subprocess.check_output(command, text=True).split()
    return Graph.of(map(Edge, ends[::2], ends[1::2]), table.column_names), float(seconds)

"""Fitted graphs for the tests of queries, mechanisms and checks."""

from functools import cache

import numpy as np
import pandas as pd

from causecast_models.graphs.inference.queries import FittedGraph
from causecast_models.graphs.mechanisms.fitting import fit_mechanisms
from causecast_models.graphs.variables import read_variables
from causecast_models.tables import Table
from tests.harness import table
from tests.models.graphs.worlds import graph_of


def variables_of(frame):
    rows = table(frame) if isinstance(frame, pd.DataFrame) else Table(frame)
    return {variable.name: variable for variable in read_variables(rows).variables}


def fitted(graph, frame):
    return FittedGraph(graph, fit_mechanisms(graph, variables_of(frame)))


@cache
def curved_rows():
    random = np.random.default_rng(0)
    z, *noise = random.normal(size=(3, 6000))
    x = z + noise[0]
    y = x**2 / 2 + 2 * z + noise[1]
    sick = np.where(random.logistic(size=6000) < y - 1, "yes", "no")
    return pd.DataFrame({"z": z, "x": x, "y": y, "sick": sick})


CURVED = graph_of("z -> x, z -> y, x -> y, y -> sick")


def covers(row, truth):
    return row.ci_low < truth < row.ci_high

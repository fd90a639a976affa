import math
from collections import Counter
from itertools import permutations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2

from causecast_models.graphs.graph import as_dag
from causecast_models.graphs.knowledge import Knowledge, Rules
from causecast_models.graphs.learning.greedy import climb
from causecast_models.graphs.learning.scores import (
    Counts,
    Covariances,
    Score,
    mask_of,
)
from causecast_models.graphs.variables import read_variables
from causecast_models.progress import silent
from tests.harness import table
from tests.models.graphs.worlds import (
    categories,
    names,
)


def test_scores_and_tests_equal_their_formulas():
    frame = categories(1, rows=3000)
    variables, cells = read_variables(table(frame)).variables, frame.astype(str)
    for parents in ([], [1], [1, 3, 4]):
        q = math.prod(len(variables[p].states) for p in parents)
        r = len(variables[0].states)
        joint = Counter(map(tuple, cells.iloc[:, [*parents, 0]].to_numpy()))
        margin = Counter(map(tuple, cells.iloc[:, parents].to_numpy()))
        bic = sum(n * math.log(n / margin[key[:-1]]) for key, n in joint.items())
        bic -= math.log(3000) / 2 * q * (r - 1)
        bdeu = sum(math.lgamma(n + 4 / q / r) - math.lgamma(4 / q / r) for n in joint.values())
        bdeu -= sum(math.lgamma(n + 4 / q) - math.lgamma(4 / q) for n in margin.values())
        for prior, expected in ((0, bic), (4, bdeu)):
            score = Score(Counts(variables, prior), np.ones(6), 0)
            assert score.family(0, mask_of(parents)) == pytest.approx(expected, abs=1e-7)

    statistic = freedom = 0
    for _, part in cells.groupby("v02"):
        seen = pd.crosstab(part.v00, part.v01).to_numpy()
        expected = np.outer(seen.sum(1), seen.sum(0)) / seen.sum()
        statistic += 2 * np.sum(seen * np.log(np.maximum(seen, 1) / expected))
        freedom += (seen.shape[0] - 1) * (seen.shape[1] - 1)
    assert Counts(variables).test(0, 1, [2]) == pytest.approx(chi2.sf(statistic, freedom))


def test_scoring_all_candidates_at_once_equals_scoring_each():
    variables = read_variables(table(categories(2, rows=3000))).variables
    columns = np.concatenate([variable.embedded() for variable in variables])
    mixed = Covariances(columns, [variable.width for variable in variables])
    for evidence in (Counts(variables), Counts(variables, 4), mixed):
        score = Score(evidence, np.ones(6), 1.5)
        for parents in (0, 0b110):
            each = [score.family(0, parents | 1 << n) - score.family(0, parents) for n in (3, 4, 5)]
            assert score.gains(0, parents)[3:] == pytest.approx(each, abs=1e-3)


@pytest.mark.parametrize("copies", [254, 255, 256, 510, 3_000])
def test_a_row_is_counted_in_full_however_often_it_repeats(copies):
    frame = categories(3, rows=40)
    once, often = (
        Counts(read_variables(table(pd.concat([frame] * times))).variables) for times in (1, copies)
    )
    assert often.fit(0, 0b10)[0] == pytest.approx(copies * once.fit(0, 0b10)[0])
    assert often.fit_with_each(0, 0b10)[0] == pytest.approx(copies * once.fit_with_each(0, 0b10)[0])


def test_hill_climbing_ends_where_no_single_move_gains():
    score = Score(Counts(read_variables(table(categories(5))).variables), np.ones(6), 0)
    start, rules = np.zeros((6, 6), bool), Rules.of(Knowledge(), names(6))
    summit = climb(score, rules, start, silent)

    def height(dag):
        return sum(score.family(n, mask_of(np.flatnonzero(dag[:, n]))) for n in range(6))

    assert height(summit) > height(start)
    for a, b in permutations(range(6), 2):
        moved = summit.copy()
        moved[a, b], moved[b, a] = not summit[a, b], False
        if nx.is_directed_acyclic_graph(as_dag(moved)):
            assert height(moved) < height(summit) + 1e-3

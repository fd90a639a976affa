"""Testing a graph against a table: each nonadjacent pair implies an independence."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import networkx as nx
import numpy as np
from scipy.special import chdtrc, fdtrc

from causecast_models.arrays import Floats, Ints
from causecast_models.errors import TooLarge, invalid_option
from causecast_models.graphs.graph import Graph
from causecast_models.graphs.identification import representatives
from causecast_models.graphs.learning import counting
from causecast_models.graphs.mechanisms.basis import Basis, row_products
from causecast_models.graphs.mechanisms.fitting import reweight_complete_cases
from causecast_models.graphs.variables import MIN_ROWS, Variable, complete_rows
from causecast_models.progress import Progress, silent
from causecast_models.stats.encoding import indicators

MAX_TESTS, PERMUTATIONS, MAX_HINGES, MAX_STEPS = 50_000, 150, 300, 300  # Judgements, for time.


@dataclass(frozen=True)
class Independence:
    x: str
    y: str
    given: tuple[str, ...]
    p_value: float
    """Adjusted for the number of tests, by Holm's method."""
    strength: float
    """From 0 to 1, like a correlation: with many rows, even a trivial dependence fails."""


@dataclass(frozen=True)
class Verdict:
    tests: int
    failures: tuple[Independence, ...]


def check_graph(
    graph: Graph,
    variables: Mapping[str, Variable],
    alpha: float = 0.05,
    progress: Progress = silent,
    clusters: Ints | None = None,
) -> Verdict:
    """Nodes that are not among `variables` are hidden. `alpha` is the familywise error rate."""
    if not 0 < alpha < 1:
        raise invalid_option("alpha", "is between 0 and 1")
    seen = [node for node, name in enumerate(graph.nodes) if name in variables]
    if (pairs := len(seen) * (len(seen) - 1) // 2) > MAX_TESTS:
        raise TooLarge("GRAPH_TOO_LARGE", f"This would take over {MAX_TESTS:,} tests.")
    results: list[Independence] = []
    random = np.random.default_rng(0)
    complete = [one for one in variables.values() if not one.missing.any()]
    for nodes in _implied(graph, seen):
        progress("Testing independences", len(results) / pairs)
        involved = [variables[graph.nodes[node]] for node in nodes]
        if (whole := complete_rows(involved)).sum() >= MIN_ROWS:
            # The clusters go along as one more variable, so that they follow any choice of rows.
            units = [] if clusters is None else [Variable("", clusters)]
            test = partial(_test, alpha=alpha / 10, random=random, is_clustered=bool(units))
            outcome = test([*involved, *units])
            # Keeping only whole rows may condition on a collider.
            if outcome[0] < alpha and not whole.all():
                outcome = max(outcome, test(reweight_complete_cases([*involved, *units], complete)))
            x, y, *given = (one.name for one in involved)
            results.append(Independence(x, y, tuple(given), *outcome))
    failures, adjusted = [], 0.0
    for rank, result in enumerate(sorted(results, key=lambda one: one.p_value)):
        if (adjusted := max(adjusted, result.p_value * (len(results) - rank))) > alpha:
            break
        failures.append(replace(result, p_value=adjusted))
    return Verdict(len(results), tuple(sorted(failures, key=lambda one: -one.strength)))


def _implied(graph: Graph, seen: Sequence[int]) -> Iterator[list[int]]:
    """Two nodes, and then a set that separates them: the later one's parents, if those are seen."""
    dags, marks, usable = representatives(graph, seen), graph.marks, set(seen)
    dag = dags[0]
    place = {node: index for index, node in enumerate(nx.topological_sort(dag))}
    for x, y in combinations(sorted(seen, key=place.__getitem__), 2):
        if marks[x, y]:
            continue
        given: set[int] | None = set(dag.predecessors(y))
        if given and not given <= usable:
            given = nx.find_minimal_d_separator(dag, x, y, restricted=usable - {x, y})
        if given is not None and (len(dags) == 1 or dags.separate(x, y, given)):
            yield [*sorted((x, y)), *sorted(given)]


def _test(
    involved: Sequence[Variable], alpha: float, random: np.random.Generator, is_clustered: bool
) -> tuple[float, float]:
    """The p-value and the strength, for the first two given the rest. A p-value below `alpha`
    is confirmed by a slower test with fewer assumptions."""
    whole = complete_rows(involved)
    x, y, *given = involved if whole.all() else [one.take(whole) for one in involved]
    clusters = given.pop().values if is_clustered else None
    if all(one.states for one in involved):
        return _test_states(x, y, given, alpha, random)
    outcome = _test_residuals(x, y, given, clusters)
    if outcome[0] < alpha and not all(one.states for one in given):
        return max(outcome, _test_residuals(x, y, given, clusters, finely=True))
    return outcome


def _test_states(
    x: Variable, y: Variable, given: Sequence[Variable], alpha: float, random: np.random.Generator
) -> tuple[float, float]:
    """The G-squared test. Its chi-squared limit fails on sparse strata, so a rejection is checked
    against a scaled chi-squared with the mean and variance of permutations within strata."""
    codes = np.stack([one.values for one in (x, y, *given)]).view(np.uint8)
    sizes, rest = np.array([len(v.states) for v in (x, y, *given)]), np.arange(2, len(codes))
    statistic, freedom = counting.g_squared(codes, sizes, 0, 1, rest)
    p_value, null_mean = chdtrc(freedom, max(statistic, 0)) if freedom else 1.0, float(freedom)
    is_sparse = freedom > codes.shape[1] / 20
    if p_value < alpha and (is_sparse or p_value > 1e-100):
        strata = counting.cells_of(codes, sizes, rest)[0]
        codes, strata = np.ascontiguousarray(codes[:, strata.argsort()]), np.sort(strata)
        permuted = []
        for _ in range(PERMUTATIONS):
            codes[0] = codes[0][np.argsort(strata + random.random(len(strata)))]
            permuted.append(counting.g_squared(codes, sizes, 0, 1, rest)[0])
        null_mean = float(np.mean(permuted))
        scale = np.var(permuted) / 2 / null_mean + 1e-12
        p_value = max(p_value, chdtrc(null_mean / scale, statistic / scale))
    excess = max(statistic - null_mean, 0) / codes.shape[1]
    return float(p_value), float(np.sqrt(1 - np.exp(-excess)))


def _test_residuals(
    x: Variable,
    y: Variable,
    given: Sequence[Variable],
    clusters: Ints | None,
    *,
    finely: bool = False,
) -> tuple[float, float]:
    """The generalised covariance measure (Shah and Peters 2020). Features of x and of y are
    regressed on `given`; with R the products of their residuals, T = 1'R (R'R)^-1 R'1.
    With clusters, each row of R is the sum over one of them.

    x and y may share a nonlinearity that splines miss, so `finely` adds step functions of each
    number, and hinges max(w'z - c, 0) along random directions w.
    """
    rows = len(x.values)
    basis = Basis.of(given, "flexible")
    basis = basis if basis.width < rows / 10 else Basis.of(given, "linear")
    columns = basis([one.values for one in given], rows)
    for one in (numbers := [one for one in given if not one.states]) * finely:
        most = min(rows / 10, MAX_STEPS) / len(numbers)
        steps = int(min(2 * np.sqrt(rows), most, 2e7 / rows))
        ranks = np.searchsorted(np.sort(one.values), one.values) * steps // rows
        columns = np.hstack([columns, indicators(ranks, steps, drop_first=True)])
    if finely and len(numbers) > 1:
        scores = np.column_stack([_features(one)[0] for one in numbers])
        count, random = int(min(rows / 10, MAX_HINGES, 2e7 / rows)), np.random.default_rng(0)
        projections = scores @ random.normal(size=(len(numbers), count))
        knots = projections[random.integers(rows, size=count), range(count)]
        columns = np.hstack([columns, np.maximum(projections - knots, 0)])
    features = [_features(x), _features(y)]
    stacked = np.concatenate(features).T
    slopes = np.linalg.lstsq(columns.T @ columns, columns.T @ stacked, rcond=1e-12)[0]
    residuals = stacked - columns @ slopes
    sd = residuals.std(axis=0)
    residuals = np.where(sd > 1e-6 * stacked.std(axis=0), residuals, 0) / (sd + 1e-300)
    products = row_products(*np.split(residuals, [len(features[0])], axis=1))
    # The product of both squares is dropped, as an unmodelled interaction would inflate it.
    products = products if x.states or y.states else products[:, :-1]
    strength, spare = float(np.abs(products.mean(axis=0)).max()), rows - columns.shape[1]
    if clusters is not None:
        units = np.unique(clusters, return_inverse=True)[1]
        products = np.column_stack([np.bincount(units, column) for column in products.T])
        spare = min(spare, len(products) - 1)
    # Uncentred, so that a few extreme rows cannot make a small variance.
    values, vectors = np.linalg.eigh(products.T @ products)
    kept = values > 1e-9 * max(values[-1], 1)
    statistic = float(np.sum((products.sum(axis=0) @ vectors[:, kept]) ** 2 / values[kept]))
    if not (freedom := int(kept.sum())) or spare <= 0:
        return 1, strength
    return float(fdtrc(freedom, spare, statistic * spare / len(products) / freedom)), strength


def _features(variable: Variable) -> Floats:
    """A category's indicators, or a number's z-score and its square, capped at 3 sd."""
    if variable.states:
        return variable.embedded()
    scaled = (variable.values - variable.values.mean()) / (variable.values.std() + 1e-300)
    return np.stack([scaled, np.minimum(scaled**2, 9)])

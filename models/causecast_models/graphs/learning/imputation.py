"""Imputing gaps during a search, by stochastic structural EM. It assumes them missing at random.

Scoring each family on the rows that happen to have it would compare different samples, and add
edges by chance.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.graphs.learning.scores import MOST_CELLS
from causecast_models.graphs.variables import Variable

ROUNDS, SWEEPS = 6, 3  # Searches, and Gibbs sweeps after each. Judgements.


def impute_states(
    variables: Sequence[Variable],
    search: Callable[[Sequence[Variable]], Bools],
    random: np.random.Generator,
) -> Sequence[Variable]:
    """Learn a DAG, draw each gap given its Markov blanket (by the Gumbel-max trick), and repeat."""
    gaps = [np.flatnonzero(variable.missing) for variable in variables]
    if not any(map(len, gaps)):
        return variables
    codes = np.stack([variable.values for variable in variables])
    sizes = np.array([len(variable.states) for variable in variables])
    for row, variable, rows in zip(codes, variables, gaps, strict=True):
        row[rows] = random.choice(row[~variable.missing], len(rows))
    filled = [replace(variable, values=row) for variable, row in zip(variables, codes, strict=True)]
    for _ in range(ROUNDS):
        dag = search(filled)
        families = [np.r_[np.flatnonzero(column), child] for child, column in enumerate(dag.T)]
        families = [
            f if sizes[f[:-1]].prod(dtype=float) <= MOST_CELLS else f[-1:] for f in families
        ]
        for _ in range(SWEEPS):
            tables = []
            for child, family in enumerate(families):
                # Rows where the child is imputed are not counted: this table generated them.
                cells = np.ravel_multi_index(tuple(codes[family]), sizes[family])
                counts = np.bincount(np.delete(cells, gaps[child]), minlength=sizes[family].prod())
                shares = counts.reshape(sizes[family]) + 0.1
                tables.append(np.log(shares / shares.sum(axis=-1, keepdims=True)))
            for node, rows in enumerate(gaps):
                odds = random.gumbel(size=(len(rows), sizes[node]))
                for family, table in zip(families, tables, strict=True):
                    if node in family:
                        states = np.arange(sizes[node])[None]
                        odds += table[
                            tuple(states if n == node else codes[n, rows, None] for n in family)
                        ]
                codes[node, rows] = odds.argmax(axis=1)
    return filled


def impute_columns(
    variables: Sequence[Variable], search: Callable[[Floats], Bools], random: np.random.Generator
) -> Floats:
    """The same for [column, row], under a linear Gaussian DAG. With a full covariance matrix in
    place of the DAG, each round's draws would reinforce chance correlations."""
    columns = np.concatenate([variable.embedded() for variable in variables])
    if not (gaps := np.isnan(columns)).any():
        return columns
    known = np.ma.masked_array(columns, gaps)
    sd = np.maximum(known.std(axis=1, keepdims=True).filled(1), 1e-300)
    columns = ((known - known.mean(axis=1, keepdims=True)) / sd).filled(0)
    columns[gaps] = random.standard_normal(gaps.sum())
    owners = np.repeat(np.arange(len(variables)), [variable.width for variable in variables])
    siblings = np.triu(owners[:, None] == owners, 1)
    for _ in range(ROUNDS):
        arcs = search(columns)[np.ix_(owners, owners)] | siblings
        for _ in range(SWEEPS):
            columns -= columns.mean(axis=1, keepdims=True)
            precision = _precision(columns @ columns.T / columns.shape[1], arcs)
            for column in np.flatnonzero(gaps.any(axis=1)):
                weights, own = precision[column], precision[column, column]
                noise = random.standard_normal(gaps[column].sum()) / np.sqrt(own)
                columns[column, gaps[column]] += noise - weights @ columns[:, gaps[column]] / own
    return np.asarray(columns)


def _precision(covariance: Floats, arcs: Bools) -> Floats:
    """(I - B)' D^-1 (I - B), for the DAG's slopes B and residual variances D."""
    covariance, errors = covariance + 1e-6 * np.eye(len(arcs)), np.eye(len(arcs))
    for child, parents in enumerate(arcs.T):
        errors[child, parents] = -np.linalg.solve(
            covariance[np.ix_(parents, parents)], covariance[parents, child]
        )
        errors[child] /= np.sqrt(errors[child] @ covariance[child])
    return errors.T @ errors

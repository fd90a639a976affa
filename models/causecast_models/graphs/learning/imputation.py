"""Imputing gaps during a search, by stochastic structural EM. It assumes them missing at random.

Scoring each family on the rows that happen to have it would compare different samples, and add
edges by chance.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from scipy.spatial import KDTree

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.errors import TooLarge, Unanswerable
from causecast_models.graphs.learning.scores import MAX_CELLS
from causecast_models.graphs.mechanisms.families import fit_family
from causecast_models.graphs.variables import Variable

ROUNDS, SWEEPS = 6, 3  # Searches, and Gibbs sweeps after each. Judgements.
CURVED_ROUNDS, STEPS, MAX_FITTED_ROWS = 3, 8, 3_000  # Judgements, for time.


def of_states(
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
        families = [f if sizes[f[:-1]].prod(dtype=float) <= MAX_CELLS else f[-1:] for f in families]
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
                        cell = (states if n == node else codes[n, rows, None] for n in family)
                        odds += table[tuple(cell)]
                codes[node, rows] = odds.argmax(axis=1)
    return filled


def of_columns(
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


def completed(variables: Sequence[Variable], columns: Floats) -> list[Variable]:
    """The variables, with each gap filled by the seen value or state nearest to its imputed one."""
    blocks = np.split(columns, np.cumsum([variable.width for variable in variables])[:-1])
    filled = []
    for variable, block in zip(variables, blocks, strict=True):
        values, gaps = variable.values.copy(), variable.missing
        if gaps.any():
            seen, firsts = np.unique(values[~gaps], return_index=True)
            values[gaps] = seen[KDTree(block[:, ~gaps][:, firsts].T).query(block[:, gaps].T)[1]]
        filled.append(replace(variable, values=values))
    return filled


def of_curves(
    variables: Sequence[Variable],
    start: Sequence[Variable],
    search: Callable[[Sequence[Variable]], Bools],
    random: np.random.Generator,
) -> Sequence[Variable]:
    """The same under curved mechanisms, by Metropolis steps: a gap's new value is drawn given its
    parents, and kept by the ratio of its children's likelihoods."""
    gaps = {n: np.flatnonzero(v.missing) for n, v in enumerate(variables) if v.missing.any()}
    filled = [replace(one, values=one.values.copy()) for one in start]
    for _ in range(CURVED_ROUNDS if gaps else 0):
        dag = search(filled)
        needed = {*gaps, *np.flatnonzero(dag[list(gaps)].any(axis=0)).tolist()}
        fits = {n: _Family(filled, n, dag[:, n], ~variables[n].missing) for n in needed}
        for node, rows in [*gaps.items()] * 2:
            values, own = filled[node].values, fits[node]
            children = [fits[child] for child in np.flatnonzero(dag[node]).tolist()]
            seen = np.unique(np.delete(values, rows))
            predicted = own.predict(rows)
            fit = sum((child.log_likelihood(rows) for child in children), np.zeros(len(rows)))
            for _ in range(STEPS if children else 1):
                old, drawn = values[rows], own.fitted.sample(predicted, random.random(len(rows)))
                values[rows] = seen[np.searchsorted((seen[1:] + seen[:-1]) / 2, drawn)]
                new = sum(child.log_likelihood(rows) for child in children)
                is_kept = new - fit > -random.exponential(size=len(rows))
                values[rows] = np.where(is_kept, values[rows], old)
                fit = np.where(is_kept, new, fit)
    return filled


class _Family:
    """A mechanism fitted to rows whose child was seen, over variables that change in place."""

    def __init__(
        self, variables: Sequence[Variable], child: int, parents: Bools, seen: Bools
    ) -> None:
        rows = np.flatnonzero(seen)[:: math.ceil(seen.sum() / MAX_FITTED_ROWS) or 1]
        self._child, self._parents = variables[child], list(compress(variables, parents))
        try:
            given = [parent.take(rows) for parent in self._parents]
            self.fitted = fit_family(self._child.take(rows), given)[0]
        except (TooLarge, Unanswerable):
            self.fitted, self._parents = fit_family(self._child, [])[0], []

    def predict(self, rows: Ints) -> Floats:
        return self.fitted.predict([parent.values[rows] for parent in self._parents], len(rows))

    def log_likelihood(self, rows: Ints) -> Floats:
        """A number's noise is taken to be Student's t with 8 degrees of freedom."""
        predicted, values = self.predict(rows), self._child.values[rows]
        if self._child.states:
            return np.asarray(np.log(predicted[np.arange(len(rows)), values] + 1e-300))
        assert self.fitted.regression
        scale = predicted[:, 1] * (self.fitted.regression.residuals.std() + 1e-300)
        errors = (values - predicted[:, 0]) / scale
        return np.asarray(-4.5 * np.log1p(errors**2 / 6) - np.log(scale))


def _precision(covariance: Floats, arcs: Bools) -> Floats:
    """(I - B)' D^-1 (I - B), for the DAG's slopes B and residual variances D."""
    covariance, errors = covariance + 1e-6 * np.eye(len(arcs)), np.eye(len(arcs))
    for child, parents in enumerate(arcs.T):
        among = covariance[np.ix_(parents, parents)]
        errors[child, parents] = -np.linalg.solve(among, covariance[parents, child])
        errors[child] /= np.sqrt(errors[child] @ covariance[child])
    return errors.T @ errors

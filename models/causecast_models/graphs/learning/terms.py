"""The columns through which a variable enters an additive model, and the choice among them."""

import math
from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.stats.compiled import compiled
from causecast_models.stats.encoding import indicators
from causecast_models.stats.splines import quantile_knots, spline_basis

# All of these are judgements.
COARSE_KNOTS = (0.01, 0.25, 0.5, 0.75, 0.99)
FINE_KNOTS = (0.002, *COARSE_KNOTS, 0.06, 0.15, 0.375, 0.625, 0.85, 0.94, 0.998)
MIN_SKEW, MAX_CODES = 0.75, 30
LEVELS = 4


@dataclass(frozen=True)
class Response:
    """A variable as a regression's outcome, on one scale."""

    columns: Floats
    """[column, row], orthonormal: each has a mean of 0 and a mean square of 1."""
    log_jacobian: float = 0
    """The mean log slope of the map from the variable's own standardised scale to this one."""
    resolution: float = 0
    """The step between neighbouring values, at the median row."""


def responses(values: Floats) -> list[Response]:
    """A number as it is and, if it is skewed and never negative, its log."""
    logs = _logs(values)
    if logs is None:
        return [_response(values, 0)]
    slope = math.log(values.std() / logs.std()) - logs.mean()
    return [_response(values, 0), _response(logs, slope)]


def terms(values: Floats, levels: int) -> list[Floats]:
    """[column, row] for each level of flexibility, orthonormal to those before it: a line; a
    parabola, in the log of a skewed number; a coarse natural spline; and a fine one or, if there
    are few values, an indicator for each."""
    logs = _logs(values)
    x = values if logs is None else logs
    x = (x - x.mean()) / (x.std() or 1)
    blocks = [values[None], np.stack([x, x**2])]
    blocks.append(spline_basis(x, quantile_knots(x, COARSE_KNOTS)).T)
    distinct, codes = np.unique(x, return_inverse=True)
    if len(distinct) <= MAX_CODES:
        blocks.append(indicators(codes, len(distinct)).T)
    elif levels == LEVELS:
        blocks.append(spline_basis(x, quantile_knots(x, FINE_KNOTS)).T)
    found = [orthonormal(blocks[0])]
    for block in blocks[1:levels]:
        found.append(orthonormal(block, np.concatenate(found)))
    return found


def orthonormal(block: Floats, to: Floats | None = None) -> Floats:
    """A basis of what the block adds to a constant and to the orthonormal columns `to`."""
    rows = block.shape[1]
    block = block - block.mean(axis=1, keepdims=True)
    block = block / (block.std(axis=1, keepdims=True) + 1e-300)
    if to is not None:
        block = block - block @ to.T / rows @ to
    variances, vectors = np.linalg.eigh(block @ block.T / rows)
    kept = variances > 1e-8
    return np.asarray((vectors[:, kept] / np.sqrt(variances[kept])).T @ block)


def _logs(values: Floats) -> Floats | None:
    """Zeros are shifted by the least positive value."""
    scaled = (values - values.mean()) / (values.std() or 1)
    if values.min() < 0 or np.mean(scaled**3) < MIN_SKEW:
        return None
    return np.asarray(np.log(values + (0 if values.min() else values[values > 0].min())))


def _response(values: Floats, log_jacobian: float) -> Response:
    scaled = (values - values.mean()) / (values.std() or 1)
    distinct, counts = np.unique(scaled, return_counts=True)
    steps = np.repeat(np.diff(distinct), counts[1:])
    return Response(scaled[None], log_jacobian, float(np.median(steps)) if len(steps) else 0)


@compiled
def _eliminate(matrix: Floats, start: int, stop: int, live: Ints) -> float:
    """Partial these columns out of the `live` ones, in place. Returns their log determinant."""
    total = 0.0
    for pivot in range(start, stop):
        variance = max(matrix[pivot, pivot], 1e-9)
        total += math.log(variance)
        for i in live:
            if i < start or i > pivot:
                slope = matrix[i, pivot] / variance
                for j in range(len(matrix)):
                    matrix[i, j] -= slope * matrix[pivot, j]
    return total


@compiled
def _gains(matrix: Floats, start: int, stop: int, outputs: int) -> Floats:
    """The fall in the log determinant of the first `outputs` columns, as each of these columns is
    partialled out in turn."""
    count = stop - start
    size = count + outputs
    part = np.empty((size, size))
    for i in range(size):
        for j in range(size):
            part[i, j] = matrix[
                start + i if i < count else i - count, start + j if j < count else j - count
            ]
    rest, own, logs = np.arange(size), np.arange(outputs), np.empty(count + 1)
    for done in range(count + 1):
        if outputs == 1:
            logs[done] = math.log(max(part[count, count], 1e-9))
        else:
            logs[done] = _eliminate(part[count:, count:].copy(), 0, outputs, own)
        if done < count:
            _eliminate(part, done, done + 1, rest[done + 1 :])
    return np.asarray(logs[0] - logs)


@compiled
def select_terms(
    gram: Floats, response: Ints, bounds: Ints, cost: float, most: int
) -> tuple[float, Ints]:
    """Forward selection. Every parent starts as a line, and the rise in one parent's level that
    gains most is taken, until none gains or there are `most` columns.

    `bounds` is [parent, level]: where each level's columns start in `gram`, and then their end.
    `cost` is a coefficient's penalty, in units of log determinant. Returns the residuals' log
    determinant, and the chosen columns.
    """
    outputs, columns = len(response), list(response)
    local = np.empty_like(bounds)
    for parent in range(len(bounds)):
        local[parent] = bounds[parent] - bounds[parent, 0] + len(columns)
        columns.extend(range(bounds[parent, 0], bounds[parent, -1]))
    index = np.array(columns)
    matrix = np.empty((len(index), len(index)))
    for i in range(len(index)):
        for j in range(len(index)):
            matrix[i, j] = gram[index[i], index[j]]
    chosen, reached = np.zeros(len(index), np.bool_), local[:, 0].copy()
    for step in range(bounds.size):
        parent, end, best = -1, 0, 0.0
        if step < len(bounds):
            parent, end = step, local[step, 1]
        else:
            for one in range(len(bounds)):
                gains = _gains(matrix, reached[one], local[one, -1], outputs)
                for stop in local[one]:
                    added = stop - reached[one]
                    if 0 < added <= most - chosen.sum():
                        gain = gains[added] - cost * added * outputs
                        if gain > best:
                            parent, end, best = one, stop, gain
            if parent < 0:
                break
        _eliminate(matrix, reached[parent], end, np.flatnonzero(~chosen))
        chosen[reached[parent] : end], reached[parent] = True, end
    return _eliminate(matrix, 0, outputs, np.arange(outputs)), index[chosen]


@compiled
def screen(
    gram: Floats, response: Ints, given: Ints, bounds: Ints, cost: float
) -> tuple[Floats, Ints]:
    """[node]: the fall in log determinant that it brings at its best level, beside the `given`
    columns, and that level's number of columns."""
    outputs, explained = len(response), gram[given]
    for i in range(len(given)):  # Cholesky's factorisation, carried through every column.
        for j in range(i):
            slope = explained[j, given[i]]
            for column in range(len(gram)):
                explained[i, column] -= slope * explained[j, column]
        explained[i] /= math.sqrt(max(explained[i, given[i]], 1e-9))
    falls, widths = np.zeros(len(bounds)), bounds[:, 1] - bounds[:, 0]
    for node in range(len(bounds)):
        index = np.concatenate((response, np.arange(bounds[node, 0], bounds[node, -1])))
        matrix = np.empty((len(index), len(index)))
        for i in range(len(index)):
            for j in range(i + 1):
                left = gram[index[i], index[j]]
                for row in range(len(given)):
                    left -= explained[row, index[i]] * explained[row, index[j]]
                matrix[i, j] = matrix[j, i] = left
        gains = _gains(matrix, outputs, len(index), outputs)
        for width in bounds[node, 2:] - bounds[node, 0]:
            if gains[width] - gains[widths[node]] > cost * outputs * (width - widths[node]):
                widths[node] = width
        falls[node] = gains[widths[node]]
    return falls, widths

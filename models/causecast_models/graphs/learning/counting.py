"""The compiled loops that count categories.

Scoring one more parent for a node is most of a search's work, so all candidates are counted in
one pass. Each row is a vector of bytes, one for each state of each variable, and is added to the
total of its cell eight bytes to a word and several words to an instruction.
"""

import math

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.stats.compiled import compiled

BYTE = 255


def distinct_rows(codes: Ints) -> tuple[Ints, Ints]:
    """The distinct rows and how often each occurs. One that occurs over 255 times is split."""
    whole = np.ascontiguousarray(codes.T).view(f"V{len(codes)}")[:, 0]
    _, firsts, repeats = np.unique(whole, return_index=True, return_counts=True)
    full, rest = np.divmod(repeats - 1, BYTE)
    rows = np.concatenate([firsts, np.repeat(firsts, full)])
    return codes.take(rows, axis=1), np.r_[rest + 1, np.full(full.sum(), BYTE)].astype(np.uint8)


@compiled
def pack(codes: Ints, starts: Ints) -> Ints:
    """[row, word]. A variable's first state has no byte, as it follows from the others."""
    count, rows = codes.shape
    flags = np.zeros((rows, (starts[-1] + 7) // 8 * 8), np.uint8)
    for row in range(rows):
        for variable in range(count):
            if codes[variable, row]:
                flags[row, starts[variable] + codes[variable, row] - 1] = 1
    return flags.view(np.uint64)


@compiled
def cells_of(codes: Ints, sizes: Ints, variables: Ints) -> tuple[Ints, int]:
    """A number for each row's combination of states, and an upper bound on those numbers. They
    are renumbered densely whenever the bound passes the number of rows."""
    rows = codes.shape[1]
    cells, bound = np.zeros(rows, np.uint32), 1
    for variable in variables:
        if bound > rows:
            numbers, bound = np.zeros(bound, np.uint32), 0
            for row in range(rows):
                if not numbers[cells[row]]:
                    bound += 1
                    numbers[cells[row]] = bound
                cells[row] = numbers[cells[row]] - 1
        size, column = np.uint32(sizes[variable]), codes[variable]
        for row in range(rows):
            cells[row] = cells[row] * size + column[row]
        bound *= sizes[variable]
    return cells, bound


@compiled
def tally(cells: Ints, bound: int, repeats: Ints) -> Ints:
    counts = np.zeros(bound, np.int64)
    for row in range(len(cells)):
        counts[cells[row]] += repeats[row]
    return counts


@compiled
def _term(count: int, prior: float, log_gamma_prior: float) -> float:
    """n log n without a prior, and with one log Gamma(prior + n) - log Gamma(prior), taken as
    a product for small n and otherwise by Stirling's series."""
    if count == 0:
        return 0.0
    if prior == 0:
        return count * math.log(count)
    if count < 12:
        product = prior
        for step in range(1, count):
            product *= prior + step
        return math.log(product)
    x = prior + count
    square = 1 / (x * x)
    series = (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square / 1680))) / x
    return (x - 0.5) * math.log(x) - x + 0.9189385332046728 + series - log_gamma_prior


@compiled
def fit(counts: Ints, prior: float) -> float:
    """The log likelihood of [configuration, state] or, with a Dirichlet prior, its marginal."""
    states = counts.shape[1]
    whole = prior * states
    of_cell, of_whole = (math.lgamma(prior), math.lgamma(whole)) if prior else (0.0, 0.0)
    total = 0.0
    for row in counts:
        for count in row:
            total += _term(count, prior, of_cell)
        total -= _term(row.sum(), whole, of_whole)
    return total


@compiled
def count_all(cells: Ints, sizes: Ints, repeats: Ints, packed: Ints, totals: Ints) -> Ints:
    """[cell, byte]. The fullest cell is skipped, and found from the totals."""
    words, fullest = packed.shape[1], sizes.argmax()
    counts = np.zeros((len(sizes), 8 * words), np.int32)
    lanes = np.zeros((len(sizes), words), np.uint64)
    as_bytes, filled = lanes.view(np.uint8), np.zeros(len(sizes), np.int32)
    for row in range(len(cells)):
        cell = cells[row]
        if cell != fullest:
            if filled[cell] + repeats[row] > BYTE:
                for byte in range(8 * words):
                    counts[cell, byte] += as_bytes[cell, byte]
                    as_bytes[cell, byte] = 0
                filled[cell] = 0
            times = np.uint64(repeats[row])
            for word in range(words):
                lanes[cell, word] += times * packed[row, word]
            filled[cell] += repeats[row]
    rest = totals.copy()
    for cell in range(len(sizes)):
        for byte in range(8 * words):
            counts[cell, byte] += as_bytes[cell, byte]
            rest[byte] -= counts[cell, byte]
    for byte in range(8 * words):
        counts[fullest, byte] = rest[byte]
    return counts


@compiled
def fit_all(counts: Ints, sizes: Ints, states: int, starts: Ints, prior: float) -> Floats:
    """`fit` with each variable in turn as one more parent, whose states share each cell's prior."""
    fits, first = np.zeros(len(starts) - 1), np.zeros(states, np.int64)
    for variable in range(len(fits)):
        start, end = starts[variable], starts[variable + 1]
        cell_prior = prior / (end - start + 1)
        whole = cell_prior * states
        of_cell, of_whole = (math.lgamma(cell_prior), math.lgamma(whole)) if prior else (0.0, 0.0)
        total = 0.0
        for base in range(0, len(sizes), states):
            left = 0
            for state in range(states):
                first[state] = sizes[base + state]
                left += first[state]
            if not left:
                continue
            for byte in range(start, end):
                together = 0
                for state in range(states):
                    count = counts[base + state, byte]
                    total += _term(count, cell_prior, of_cell)
                    first[state] -= count
                    together += count
                total -= _term(together, whole, of_whole)
                left -= together
            for state in range(states):
                total += _term(first[state], cell_prior, of_cell)
            total -= _term(left, whole, of_whole)
        fits[variable] = total
    return fits


@compiled
def g_squared(codes: Ints, sizes: Ints, x: int, y: int, given: Ints) -> tuple[float, int]:
    """The statistic, and the degrees of freedom of the states that each stratum holds."""
    strata, bound = cells_of(codes, sizes, given)
    # Sorted by stratum, so that one small table serves them all.
    ends = np.cumsum(np.bincount(strata, minlength=bound))
    places, pairs = ends.copy(), np.empty(len(strata), np.uint16)
    for row in range(len(strata)):
        places[strata[row]] -= 1
        pairs[places[strata[row]]] = codes[x, row] * sizes[y] + codes[y, row]
    cells = np.zeros(sizes[x] * sizes[y], np.int64)
    of_x, of_y = np.zeros(sizes[x], np.int64), np.zeros(sizes[y], np.int64)
    statistic, freedom = 0.0, 0
    for stratum in range(bound):
        rows = ends[stratum] - places[stratum]
        if rows < 2:
            continue
        cells[:], of_x[:], of_y[:] = 0, 0, 0
        for pair in pairs[places[stratum] : ends[stratum]]:
            cells[pair] += 1
        for pair in range(len(cells)):
            of_x[pair // sizes[y]] += cells[pair]
            of_y[pair % sizes[y]] += cells[pair]
        for pair in range(len(cells)):
            if cells[pair]:
                expected = of_x[pair // sizes[y]] * of_y[pair % sizes[y]] / rows
                statistic += 2 * cells[pair] * math.log(cells[pair] / expected)
        freedom += int((np.count_nonzero(of_x) - 1) * (np.count_nonzero(of_y) - 1))
    return statistic, freedom

"""Whether x causes y, y causes x or neither, and how well subsets of the rows agree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.errors import InvalidInput, Unanswerable, check_choice, invalid_option
from causecast_models.networks.direction.bivariate import forward_probability
from causecast_models.networks.direction.blocks import (
    ROWS,
    WIDTH,
    leading_components,
    random_view,
    standardise,
)
from causecast_models.networks.direction.dependence import correlation_p_value, independence_p_value
from causecast_models.networks.direction.examples import LABELS
from causecast_models.notes import Note
from causecast_models.progress import Progress, silent
from causecast_models.tables import Table
from causecast_models.tables.names import fold

# Judgements.
MAX_ROWS, MIN_PAIRS, VIEWS = 20_000, 20, 8
ALPHA = 0.01
"""The level of the test of independence."""
MIN_EXPLAINED = 0.5
"""Where the principal components explain less of a block's variance, the answer is shrunk."""


@dataclass(frozen=True)
class Direction:
    label: str
    probabilities: dict[str, float]
    method: str
    rows: int
    independence_p_value: float
    subsets: int
    consistency: float | None
    """The share of disjoint subsets whose label is the expected one or, by default, `label`."""
    warnings: tuple[Note, ...]


def read_block(table: Table, columns: Sequence[str]) -> Floats:
    """[row, column], without the constant ones. `a*` is every column whose name begins so."""
    if not len(table):
        raise InvalidInput("EMPTY_TABLE", f"{table.role} has no rows.", field=table.role)
    names = []
    for name in columns or ["*"]:
        start = fold(name.removesuffix("*"))
        block = [one for one in table.names if fold(one).startswith(start)]
        names += block if name.endswith("*") and block else [name]
    varying = [values for values in map(table.numbers, names) if np.ptp(values) > 0]
    if not varying:
        raise Unanswerable("UNUSABLE_COLUMN", f"{table.role} is constant.", field=table.role)
    return np.column_stack([values / np.abs(values).max() for values in varying])


def causal_direction(
    x: Floats, y: Floats, expected: str = "", subsets: int = 0, progress: Progress = silent
) -> Direction:
    """By default there are up to ten subsets, each of a hundred rows or more."""
    is_single = x.shape[1] == y.shape[1] == 1
    _check(x, y, expected, subsets, MIN_PAIRS if is_single else ROWS)
    rows, rotated = _shuffled(x, y)[:MAX_ROWS], (x.shape[1] > WIDTH, y.shape[1] > WIDTH)
    whole = [standardise(_sort_columns(block[rows])) for block in (x, y)]
    x, y = map(leading_components, whole)
    pairs = zip((x, y), whole, strict=True)
    explained = min(float(part.var(axis=0).sum() / full.shape[1]) for part, full in pairs)
    # Bonferroni over a nonlinear test of the components and a linear one of all columns.
    p_value = min(2 * independence_p_value(x, y), 2 * correlation_p_value(*whole), 1)

    def judge(part: Ints) -> Floats:
        progress("Comparing the two ways", part[0] / len(rows))
        a, b, p = x[part], y[part], p_value
        if not (np.ptp(a, axis=0).any() and np.ptp(b, axis=0).any()):
            return np.array([0, 0, 1.0])
        if is_single:
            forward = forward_probability(a[:, 0], b[:, 0])
            answer = np.array([forward, 1 - forward, 0])
            # Unlike NCINet, this method cannot answer `none`, so each subset is tested.
            p = p if len(part) == len(rows) else independence_p_value(a, b)
        else:
            answer = ncinet_probabilities(a, b, rotated)
            answer += (1 / 3 - answer) * max(1 - explained / MIN_EXPLAINED, 0)
        # The probability of any link is a half at p = ALPHA, and falls as p rises. It has a floor
        # in small samples, which cannot rule a link out.
        linked = max(ALPHA**2 / (ALPHA**2 + p**2), min(10 / len(part), 0.45))
        return np.asarray(linked * answer + np.array([0, 0, 1 - linked]))

    label = _label(answer := judge(everything := np.arange(len(rows))))
    count = subsets or min(len(rows) // ROWS, 10)
    parts = np.array_split(everything, count) if count > 1 else []
    labels = [_label(judge(part)) for part in parts]
    return Direction(
        label=label,
        probabilities=dict(zip(LABELS, answer.tolist(), strict=True)),
        method="regression" if is_single else "ncinet",
        rows=len(rows),
        independence_p_value=p_value,
        subsets=len(labels),
        consistency=labels.count(expected or label) / len(labels) if labels else None,
        warnings=tuple(_warnings(answer, p_value, explained, is_single)),
    )


def _label(answer: Floats) -> str:
    return "none" if abs(answer[0] - answer[1]) < 1e-6 else LABELS[answer.argmax()]


def ncinet_probabilities(x: Floats, y: Floats, rotated: Sequence[bool] = (False, False)) -> Floats:
    """The mean over samples of a hundred rows, each with its columns in another order."""
    import torch

    from causecast_models.networks.direction.train import load_shipped

    random, count = np.random.default_rng(0), max(VIEWS, min(len(x) // ROWS, 8 * VIEWS))
    samples = [random.choice(len(x), ROWS, replace=len(x) < ROWS) for _ in range(count)]

    def views(block: Floats, rotate: bool) -> torch.Tensor:
        pairs = zip(block[samples], map(np.random.default_rng, range(count)), strict=True)
        return torch.from_numpy(np.stack([random_view(*pair, rotate=rotate) for pair in pairs]))

    return np.asarray(load_shipped().probabilities(*map(views, (x, y), rotated)).mean(dim=0), float)


def _check(x: Floats, y: Floats, expected: str, subsets: int, fewest: int) -> None:
    if expected:
        check_choice("expected", expected, LABELS)
    if len(x) != len(y):
        message = f"x has {len(x):,} rows and y has {len(y):,}. They must be paired."
        raise InvalidInput("UNEQUAL_ROWS", message, field="y")
    if {column.tobytes() for column in x.T} & {column.tobytes() for column in y.T}:
        raise invalid_option("y", "shares a column with x")
    if len(x) < fewest:
        raise Unanswerable("TOO_FEW_ROWS", f"There are {len(x)} rows, and this needs {fewest}.")
    most = min(len(x), MAX_ROWS) // fewest
    if not 0 <= subsets <= most:
        raise invalid_option("subsets", f"is from 1 to {most:,} here, as each needs {fewest} rows")


def _shuffled(x: Floats, y: Floats) -> Ints:
    """An order that depends on the values alone, and not on which block is which."""
    keys = [np.sum(z**2 + z, axis=1).round(7) for z in map(standardise, (x, y))]
    order = np.lexsort([np.minimum(*keys), keys[0] + keys[1]])
    return order[np.random.default_rng(0).permutation(len(order))]


def _sort_columns(block: Floats) -> Floats:
    """Columns by kurtosis, so that their order in the table cannot change the answer."""
    return block[:, np.argsort(np.mean(standardise(block) ** 4, axis=0).round(7), kind="stable")]


def _warnings(answer: Floats, p_value: float, explained: float, is_single: bool) -> Iterator[Note]:
    if explained < MIN_EXPLAINED:
        yield Note(
            "TOO_WIDE",
            f"The {WIDTH} principal components that are read hold only {explained:.0%} of a "
            "block's variance, so the direction is little more than a guess. Choose fewer columns.",
        )
    if _label(answer) != "none":
        basis = "The probabilities come from simulated mechanisms, which real ones may not resemble"
        if is_single:
            basis = (
                "On real pairs of single columns this method is right about two times in three, "
                "and it cannot tell a direct link from a hidden common cause"
            )
        close = "The two ways are nearly tied. " if abs(answer[0] - answer[1]) < 0.1 else ""
        yield Note("WEAK_EVIDENCE", f"{close}{basis}. Take it as a lead, not as proof.")
    elif p_value < ALPHA:
        yield Note(
            "DEPENDENT",
            "They are dependent, but neither looks like the cause of the other. A hidden common "
            "cause would do that, and so would a link that leaves no trace of its direction.",
        )

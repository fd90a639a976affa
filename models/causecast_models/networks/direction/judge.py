"""Whether x causes y, y causes x or neither, and how steadily parts of the rows say so."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.errors import InvalidInput, Unanswerable, check_choice, invalid_option
from causecast_models.networks.direction.blocks import (
    ROWS,
    WIDTH,
    leading_components,
    standardise,
    view,
)
from causecast_models.networks.direction.dependence import correlation_p_value, independence_p_value
from causecast_models.networks.direction.examples import LABELS
from causecast_models.networks.direction.single_columns import chance_of_forward
from causecast_models.notes import Note
from causecast_models.progress import Progress, silent
from causecast_models.tables import Table
from causecast_models.tables.names import fold

if TYPE_CHECKING:
    from causecast_models.networks.direction.ncinet import NCINet

MOST_ROWS = 20_000
"""Of a longer table, a random part is read."""
FEWEST_PAIRS = 20
VIEWS = 8
DEPENDENT = 0.01
ENOUGH_KEPT = 0.5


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
    _check(x, y, expected, subsets, FEWEST_PAIRS if is_single else ROWS)
    rows, rotated = _shuffled(x, y)[:MOST_ROWS], (x.shape[1] > WIDTH, y.shape[1] > WIDTH)
    whole = [standardise(_in_order(block[rows])) for block in (x, y)]
    x, y = map(leading_components, whole)
    kept = min(
        float(part.var(axis=0).sum() / full.shape[1])
        for part, full in zip((x, y), whole, strict=True)
    )

    p_value = min(2 * independence_p_value(x, y), 2 * correlation_p_value(*whole), 1)

    def judge(part: Ints) -> Floats:
        progress("Comparing the two ways", part[0] / len(rows))
        a, b, p = x[part], y[part], p_value
        if not (np.ptp(a, axis=0).any() and np.ptp(b, axis=0).any()):
            return np.array([0, 0, 1.0])
        if is_single:
            forward = chance_of_forward(a[:, 0], b[:, 0])
            chances = np.array([forward, 1 - forward, 0])
            # Unlike NCINet it has no `none` of its own, so a subset needs its own test.
            p = p if len(part) == len(rows) else independence_p_value(a, b)
        else:
            chances = ncinet_chances(a, b, rotated)
            # What the components leave out could say anything.
            chances += (1 / 3 - chances) * max(1 - kept / ENOUGH_KEPT, 0)
        # A link needs a dependence: even odds at the level, and less as the p-value rises, though
        # few rows can never rule one out.
        linked = max(DEPENDENT**2 / (DEPENDENT**2 + p**2), min(10 / len(part), 0.45))
        return np.asarray(linked * chances + np.array([0, 0, 1 - linked]))

    label = _label(chances := judge(everything := np.arange(len(rows))))
    count = subsets or min(len(rows) // ROWS, 10)
    labels = (
        [_label(judge(part)) for part in np.array_split(everything, count)] if count > 1 else []
    )
    return Direction(
        label=label,
        probabilities=dict(zip(LABELS, chances.tolist(), strict=True)),
        method="regression" if is_single else "ncinet",
        rows=len(rows),
        independence_p_value=p_value,
        subsets=len(labels),
        consistency=labels.count(expected or label) / len(labels) if labels else None,
        warnings=(*_too_wide(kept), *_doubts(label, chances, p_value, is_single)),
    )


def _label(chances: Floats) -> str:
    return "none" if abs(chances[0] - chances[1]) < 1e-6 else LABELS[chances.argmax()]


def ncinet_chances(x: Floats, y: Floats, rotated: tuple[bool, bool] = (False, False)) -> Floats:
    """The mean over samples of a hundred rows, each with its columns in another order."""
    import torch

    random, count = np.random.default_rng(0), max(VIEWS, min(len(x) // ROWS, 8 * VIEWS))
    samples = [random.choice(len(x), ROWS, replace=len(x) < ROWS) for _ in range(count)]
    views = [
        np.stack(
            [
                view(block[rows], np.random.default_rng(n), rotate=rotate)
                for n, rows in enumerate(samples)
            ]
        )
        for block, rotate in zip((x, y), rotated, strict=True)
    ]
    return np.asarray(_shipped().probabilities(*map(torch.from_numpy, views)).mean(dim=0), float)


@cache
def _shipped() -> "NCINet":
    from causecast_models.networks.direction.train import load_shipped

    return load_shipped()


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
    if not 0 <= subsets <= (most := min(len(x), MOST_ROWS) // fewest):
        raise invalid_option("subsets", f"is at most {most:,} here, as each needs {fewest} rows")


def _shuffled(x: Floats, y: Floats) -> Ints:
    """An order that depends on the values alone, and not on which block is which."""
    keys = [
        np.sum(standardise(block) ** 2 + standardise(block), axis=1).round(7) for block in (x, y)
    ]
    order = np.lexsort([np.minimum(*keys), keys[0] + keys[1]])
    return order[np.random.default_rng(0).permutation(len(order))]


def _in_order(block: Floats) -> Floats:
    return block[:, np.argsort(np.mean(standardise(block) ** 4, axis=0).round(7), kind="stable")]


def _too_wide(kept: float) -> list[Note]:
    message = (
        f"The {WIDTH} principal components that are read hold only {kept:.0%} of a block's "
        "variance, "
        "so the direction is little more than a guess. Choose fewer columns."
    )
    return [Note("TOO_WIDE", message)] if kept < ENOUGH_KEPT else []


def _doubts(label: str, chances: Floats, p_value: float, is_single: bool) -> tuple[Note, ...]:
    if label == "none":
        message = (
            "They are dependent, but neither looks like the cause of the other. A hidden common "
            "cause would do that, and so would a link that leaves no trace of its direction."
        )
        return (Note("DEPENDENT", message),) if p_value < DEPENDENT else ()
    basis = (
        "On real pairs of single columns this method is right about two times in three, and it "
        "cannot tell a direct link from a hidden common cause."
        if is_single
        else "The probabilities come from simulated mechanisms, which real ones may not resemble."
    )
    close = "The two ways are nearly tied. " * bool(abs(chances[0] - chances[1]) < 0.1)
    return (Note("WEAK_EVIDENCE", f"{close}{basis} Take it as a lead, not as proof."),)

"""Drawing rows from a graph's mechanisms, clean or with the faults of real tables."""

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from causecast_models.errors import TooLarge, check_range, invalid_option
from causecast_models.graphs.mechanisms.mechanism import Mechanism
from causecast_models.progress import Progress, checkpoint, silent

MAX_CELLS, ROWS_PER_BLOCK = 50_000_000, 20_000  # Bound memory.


@dataclass(frozen=True)
class Noise:
    """The four kinds of Constantinou and others (2021)."""

    missing: float = 0
    """The share of values that are lost."""
    wrong: float = 0
    """The share that are another state, or another row's number."""
    merged: float = 0
    """The share of variables that have two of their three or more states merged."""
    hidden: float = 0
    """The share of variables that are left out."""

    def __post_init__(self) -> None:
        for option, share in vars(self).items():
            if not 0 <= share < 1:
                raise invalid_option(option, "is a share, from 0 to below 1")


CLEAN = Noise()


def in_causal_order(mechanisms: Mapping[str, Mechanism]) -> Iterator[tuple[str, Mechanism]]:
    sorter = TopologicalSorter({name: mechanisms[name].parents for name in sorted(mechanisms)})
    return ((name, mechanisms[name]) for name in sorter.static_order() if name in mechanisms)


def ancestors(
    mechanisms: Mapping[str, Mechanism], names: Iterable[str], forced: Container[str]
) -> dict[str, Mechanism]:
    """These variables and their ancestors, up to those that are forced."""
    found, waiting = {}, list(names)
    while waiting:
        if (name := waiting.pop()) not in found and name not in forced:
            found[name] = mechanisms[name]
            waiting += found[name].parents
    return found


def sample(
    mechanisms: Mapping[str, Mechanism],
    rows: int,
    seed: int = 0,
    noise: Noise = CLEAN,
    progress: Progress = silent,
) -> pa.Table:
    """Ancestral sampling, with columns by name. Under one seed, noise changes the same rows."""
    check_range("rows", rows, 1)
    check_range("seed", seed, 0)
    if rows * len(mechanisms) > MAX_CELLS:
        raise TooLarge("TOO_MANY_ROWS", f"A sample has at most {MAX_CELLS:,} cells.", field="rows")
    random, values = np.random.default_rng(seed), dict[str, NDArray[Any]]()
    for name, one in in_causal_order(mechanisms):
        progress("Sampling", len(values) / len(mechanisms))
        values[name] = np.empty(rows, np.int32 if one.states else float)
        for start in range(0, rows, ROWS_PER_BLOCK):
            block = slice(start, start + ROWS_PER_BLOCK)
            count = len(values[name][block])
            predicted = one.predict([values[p][block] for p in one.parents], count)
            values[name][block] = one.sample(predicted, random.random(count))

    names = sorted(mechanisms)
    hidden = _choose(names, min(noise.hidden * len(names), len(names) - 1), random)
    mergeable = [name for name in names if len(mechanisms[name].states) > 2 and name not in hidden]
    merged = _choose(mergeable, noise.merged * len(names), random)
    shown = [name for name in names if name not in hidden]
    columns = [_corrupt(values[n], mechanisms[n].states, n in merged, noise, random) for n in shown]
    return pa.table(columns, names=shown)


def _choose(names: list[str], count: float, random: np.random.Generator) -> set[str]:
    wanted = max(round(count), 1) if count else 0
    return {names[index] for index in random.permutation(len(names))[:wanted]}


def _corrupt(
    values: NDArray[Any],
    states: tuple[str, ...],
    merge: bool,
    noise: Noise,
    random: np.random.Generator,
) -> pa.Array:
    checkpoint()
    rows, labels = len(values), list(states)
    if merge:
        kept, gone = sorted(random.permutation(len(labels))[:2])
        labels[kept] = f"{labels[kept]}+{labels.pop(gone)}"
        values = np.where(values == gone, kept, values - (values > gone)).astype(np.int32)
    if noise.wrong and len(labels) != 1:
        wrong = random.permutation(values)
        if labels:
            wrong = (values + random.integers(1, len(labels), rows, np.int32)) % len(labels)
        values = np.where(random.random(rows) < noise.wrong, wrong, values)
    column = pa.array(values, mask=random.random(rows) < noise.missing if noise.missing else None)
    return pa.DictionaryArray.from_arrays(column, labels) if labels else column

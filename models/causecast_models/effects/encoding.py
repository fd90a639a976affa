"""How covariate terms become columns. A stored model keeps this, to encode new rows alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from math import prod

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.effects.terms import COMPARISONS, Factor, Term, columns_of, invalid_term
from causecast_models.errors import InvalidInput, TooLarge, listing, quote
from causecast_models.stats.encoding import indicators
from causecast_models.tables import Table
from causecast_models.tables.names import locate

MAX_COLUMNS = 1_000
MAX_CELLS = 400_000_000
"""A design matrix of 3.2 GB."""


@dataclass(frozen=True)
class Encoding:
    """Every level of a category has a column. None is a reference, so labels change nothing."""

    terms: tuple[Term, ...]
    levels: dict[str, tuple[str, ...]]

    @classmethod
    def of(cls, table: Table, terms: Sequence[Term], categorical: Sequence[str]) -> "Encoding":
        levels = {
            name: table.labels(name).names
            for name in columns_of(terms)
            if name in categorical or table.is_categorical(name)
        }
        expanded = {factor.column for term in terms for factor in term if not factor.operation}
        for name, labels in levels.items():
            if name in expanded and len(labels) > max(len(table) // 4, 10):
                message = (
                    f"{quote(name)} has {len(labels):,} levels in {len(table):,} rows "
                    f"({listing(labels, 3)}). Leave it out if it is an id; convert it if it "
                    "holds numbers."
                )
                raise InvalidInput("TOO_MANY_LEVELS", message, field="covariates")
        return cls(tuple(terms), levels)

    @property
    def columns(self) -> list[str]:
        return columns_of(self.terms)

    @property
    def sources(self) -> list[set[str]]:
        """For each encoded column, the table's columns that it is made from."""
        return [set(columns_of([term])) for term in self.terms for _ in range(self._width(term))]

    def encode(self, table: Table) -> tuple[tuple[str, ...], Floats]:
        """The columns' names, and [1 + column, row] with ones first."""
        return self._encode(table, {n: table.codes(n, known) for n, known in self.levels.items()})

    def encode_partly(self, table: Table) -> tuple[Floats, dict[str, Bools]]:
        """[column, row] with NaN for a gap or an unseen level, and each category's unseen rows."""
        codes = {name: table.codes(name, one, strict=False) for name, one in self.levels.items()}
        gaps = {n: codes[n] < 0 if n in codes else table.missing(n) for n in self.columns}
        matrix = self._encode(table, codes, allow_missing=True)[1][1:]
        for column, names in zip(matrix, self.sources, strict=True):
            column[np.any([gaps[name] for name in names], axis=0)] = np.nan
        return matrix, {name: gaps[name] & ~table.missing(name) for name in codes}

    def _encode(
        self, table: Table, codes: dict[str, Ints], *, allow_missing: bool = False
    ) -> tuple[tuple[str, ...], Floats]:
        width = sum(map(self._width, self.terms))
        if width > MAX_COLUMNS or width * len(table) > MAX_CELLS:
            raise TooLarge(
                "TOO_MANY_COLUMNS",
                f"The covariates make {width:,} columns of {len(table):,} rows. The limits are "
                f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells; merge levels or drop terms.",
                field="covariates",
            )
        names, matrix = [], np.empty((1 + width, len(table)))
        matrix[0] = 1
        with np.errstate(over="ignore", invalid="ignore"):
            for term in self.terms:
                factors = (list(self._expand(f, table, codes, allow_missing)) for f in term)
                for parts in product(*factors):
                    names.append(":".join(label for label, _ in parts))
                    matrix[len(names)] = column = reduce(np.multiply, (v for _, v in parts))
                    if not np.isfinite(column @ column):
                        raise invalid_term(names[-1], "overflows; use smaller units")
        return tuple(names), matrix

    def _width(self, term: Term) -> int:
        plain = (factor.column for factor in term if not factor.operation)
        return prod(len(self.levels[name]) for name in plain if name in self.levels)

    def _expand(
        self, factor: Factor, table: Table, codes: dict[str, Ints], allow_missing: bool
    ) -> Iterator[tuple[str, Floats | Bools]]:
        name = factor.column
        if name not in codes:
            values = table.numbers(name, allow_missing=allow_missing)
            values = np.nan_to_num(values, nan=1) if allow_missing else values
            yield str(factor), _transform(factor, values, table)
        elif not factor.operation:
            labels = [f"{name}={level}" for level in self.levels[name]]
            yield from zip(labels, indicators(codes[name], len(labels)).T, strict=True)
        elif factor.operation in ("==", "!="):
            (code,) = locate([factor.operand], self.levels[name], "level", field="covariates")
            yield str(factor), COMPARISONS[factor.operation](codes[name], code)
        else:
            raise invalid_term(factor, f"needs numbers, and {quote(name)} is a category")


def _transform(factor: Factor, values: Floats, table: Table) -> Floats | Bools:
    if not factor.operation:
        return values
    if factor.operation == "log":
        values = values + float(factor.operand or 0)
        complaint = f"has no {factor}. If zeros are the trouble, try log({factor.column}+1)."
        table.refuse_rows(factor.column, values <= 0, "INVALID_TERM", complaint)
        return np.log(values)
    try:
        operand = float(factor.operand)
    except ValueError:
        raise invalid_term(factor, "must compare with a number") from None
    return np.asarray(COMPARISONS.get(factor.operation, np.power)(values, operand))

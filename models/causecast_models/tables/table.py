"""A table whose columns are read, on request, as numbers, labels, dates or yes-or-no."""

from collections.abc import Mapping, Sequence
from copy import copy
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.errors import InvalidInput, listing, quote
from causecast_models.notes import Note
from causecast_models.tables import cells
from causecast_models.tables.arrow_types import ORIGINAL_TYPE
from causecast_models.tables.cells import is_text
from causecast_models.tables.labels import Labels, encode_labels
from causecast_models.tables.names import find, fold, loosen, match_levels, meaning
from causecast_models.tables.numbers import infer_decimal, lacks_percent_sign, parse_numbers
from causecast_models.tables.spelling import UNTYPED, Spelling
from causecast_models.tables.value_labels import CONTROLS, ValueLabels


class Table:
    """Every conversion either succeeds on the whole column or names the row that stops it."""

    def __init__(self, data: pa.Table, role: str = "table") -> None:
        self.data = data
        self.role = role
        self.notes: list[Note] = []
        """What was understood in a way that the user should hear about."""
        self.remembered: dict[tuple[str, type], Any] = {}
        """Columns that were read with `remember`, so that their text is parsed only once."""
        self.spelling = Spelling.of(data)
        self._original_rows: Ints | None = None

    @classmethod
    def of_text(cls, row: Mapping[str, str], role: str) -> "Table":
        """One row, as a user typed it."""
        data = pa.table({name: [cell] for name, cell in row.items()})
        return cls(data.replace_schema_metadata(Spelling(decimal=".").metadata()), role)

    def __len__(self) -> int:
        return int(self.data.num_rows)

    @property
    def names(self) -> list[str]:
        return list(self.data.column_names)

    @property
    def form(self) -> str:
        return self.spelling.form

    def resolve(self, name: str, *, field: str = "") -> str:
        """The column's own spelling of `name`."""
        return self.names[find(name, self.names, "column", field=field or self.role)]

    def has(self, name: str) -> bool:
        return loosen(name) in map(loosen, self.names)

    def present(self, *names: str) -> list[str]:
        """Those of these columns that it has, in its own spelling. An empty name is none."""
        return [self.resolve(name) for name in names if name and self.has(name)]

    def value_labels(self, name: str) -> ValueLabels:
        """A Stata, SPSS or SAS file's. `labels` gives the labels, and `numbers` the codes."""
        return ValueLabels.of(self.data.schema.field(self.resolve(name)))

    def without(self, rows: Bools) -> "Table":
        return self.take(np.flatnonzero(~rows))

    def take(self, rows: Ints) -> "Table":
        """These rows, which may repeat. Errors still give each its number in this table."""
        part = Table(self.data.take(rows), self.role)
        part._original_rows = rows if self._original_rows is None else self._original_rows[rows]
        return part

    def with_columns(self, columns: Mapping[str, pa.Array | pa.ChunkedArray]) -> "Table":
        """With these columns replaced or added. Its rows keep their numbers in messages."""
        changed = copy(self)
        changed.remembered = {k: v for k, v in self.remembered.items() if k[0] not in columns}
        for name, values in columns.items():
            if (position := changed.data.schema.get_field_index(name)) >= 0:
                field = changed.data.schema.field(position).with_type(values.type)
                changed.data = changed.data.set_column(position, field, values)
            else:
                changed.data = changed.data.append_column(name, values)
        return changed

    def missing(self, name: str) -> Bools:
        return np.asarray(pc.is_null(self.values(name), nan_is_null=True))

    def is_categorical(self, name: str) -> bool:
        """Text is categorical, unless it comes from a text file and is mostly numbers."""
        if self.is_declared_categorical(name):
            return True
        values = self.values(name)
        return is_text(values) and (not self._is_untyped(name) or cells.is_mostly_words(values))

    def is_temporal(self, name: str) -> bool:
        return bool(pa.types.is_temporal(self.data[self.resolve(name)].type))

    def is_declared_categorical(self, name: str) -> bool:
        values = self.data[self.resolve(name)]
        if labels := self.value_labels(name):
            return labels.are_categories(values)
        # In a text file, a dictionary is only a way to store the cells.
        return pa.types.is_dictionary(values.type) and not self.spelling.delimiter

    def is_boolean(self, name: str) -> bool:
        return bool(pa.types.is_boolean(self.data[self.resolve(name)].type))

    def spells_na(self, name: str) -> bool:
        """Whether a text file's column holds `NA`, which may be a gap or a name."""
        values = cells.decoded(self.data[self.resolve(name)])
        return bool(self.spelling.delimiter) and pc.index(values, "NA").as_py() >= 0

    def numbers(
        self, name: str, *, allow_missing: bool = False, remember: bool = False, decimal: str = ""
    ) -> Floats:
        """`decimal` is the mark of an earlier table, for a column that reads both ways."""
        if (known := self.remembered.get((name, float))) is not None:
            return np.array(known)
        name, values = self.resolve(name), self.values(name)
        if is_text(values):
            infer = partial(infer_decimal, self.data, self.spelling.delimiter, name)
            numbers = parse_numbers(values, lambda v: decimal or infer(v), self.spelling.decimal)
            is_bare = lacks_percent_sign(values) & (np.nan_to_num(numbers) != 0)
            complaint = "has no % sign, as others have. Write them all one way."
            self.refuse_rows(name, is_bare, "AMBIGUOUS_NUMBER", complaint)
        elif pa.types.is_temporal(values.type):
            numbers = np.full(len(self), np.nan)
        else:
            numbers = np.asarray(values.cast(pa.float64(), safe=False))
        if (is_finite := np.isfinite(numbers)).all():
            if remember and is_text(values):
                self.remembered[name, float] = numbers
            return numbers
        missing = self.missing(name)
        if not allow_missing:
            self.refuse_missing(name, missing)
        complaint = "is not a finite number. Correct it or, if the column holds categories, say so."
        self.refuse_rows(name, ~is_finite & ~missing, "NOT_A_NUMBER", complaint)
        return numbers

    def labels(
        self,
        name: str,
        *,
        any_text: bool = False,
        na_is_label: bool = False,
        as_spelled: bool = False,
        allow_missing: bool = False,
        remember: bool = False,
    ) -> Labels:
        """Categories in a fixed order. With `any_text`, only an empty cell is a gap.

        Spellings that differ only in case or spacing are one, unless `as_spelled`.
        """
        name, is_plain = self.resolve(name), not (any_text or na_is_label or as_spelled)
        if is_plain and (name, Labels) in self.remembered:
            known: Labels = self.remembered[name, Labels]
            return known
        values = self.values(name, any_text=any_text)
        if na_is_label and self.spells_na(name):
            values = pc.if_else(pc.equal(cells.decoded(self.data[name]), "NA"), "NA", values)
        if value_labels := self.value_labels(name):
            values = value_labels.apply(values)
        labels, merged = encode_labels(values, as_spelled=as_spelled)
        if not allow_missing:
            self.refuse_missing(name, labels.codes < 0)
        if merged:
            message = (
                f"In {quote(name)}, spellings that differ only in case, spacing or a full stop "
                f"were read as the commoner one: {listing(merged)}."
            )
            self.notes.append(Note("SPELLINGS_MERGED", message))
        if remember and is_plain and (labels.codes >= 0).all():
            self.remembered[name, Labels] = labels
        return labels

    def codes(self, name: str, known: Sequence[str], *, strict: bool = True) -> Ints:
        """Each row's position among the levels that a model was trained on. Unless `strict`, a
        gap or another level is -1."""
        has_na = "NA" in known
        labels = self.labels(name, na_is_label=has_na, as_spelled=True, allow_missing=not strict)
        codes: Ints = np.append(match_levels(labels.names, known), -1)[labels.codes]
        complaint = f"was not seen in training, where the levels were {listing(known)}."
        self.refuse_rows(name, (codes < 0) & strict, "UNKNOWN_LEVEL", complaint)
        return codes

    def names_in(self, columns: Sequence[str]) -> list[list[str]]:
        """Columns of names as text, empty for a gap, with one spelling of each across them all."""
        spellings: dict[str, str] = {}
        found = []
        for column in columns:
            labels = self.labels(column, any_text=True, allow_missing=True)
            names = [*(spellings.setdefault(fold(name), name) for name in labels.names), ""]
            found.append([names[code] for code in labels.codes])
        return found

    def binary(self, name: str, advice: str = "Recode it.") -> Bools:
        """0 and 1, true and false, or yes and no. Labelled codes count as their labels if those
        say yes or no, and otherwise as numbers."""
        is_reversed = fold(self.value_labels(name).get(1, "")) in CONTROLS
        if not (is_text(self.values(name)) or is_reversed):
            numbers = self.numbers(name)
            if np.all((numbers == 0) | (numbers == 1)):
                return np.asarray(numbers == 1)
        labels = self.labels(name)
        meanings, held = np.array(list(map(meaning, labels.names)), object), listing(labels.names)
        is_yes, is_no = ((meanings == value)[labels.codes] for value in (1, 0))
        complaint = f"is not 0 or 1, true or false, yes or no; the column holds {held}. {advice}"
        self.refuse_rows(name, ~(is_yes | is_no), "NOT_BINARY", complaint)
        return np.asarray(is_yes)

    def identifiers(self, name: str) -> pa.ChunkedArray:
        """A column with a different value in every row."""
        values = self.values(self.resolve(name, field="id_column"), any_text=True)
        self.refuse_missing(name, np.asarray(values.is_null()))
        if pc.count_distinct(values).as_py() < len(self):
            codes = np.asarray(values.combine_chunks().dictionary_encode().indices)
            self.refuse_rows(name, np.bincount(codes)[codes] > 1, "DUPLICATE_ID", "is not unique.")
        return values

    def refuse_rows(self, name: str, bad: Bools, reason: str, complaint: str) -> None:
        """Raise if any row is `bad`, quoting the first. Rows count from 1, below the header."""
        if bad.any():
            name, row, others = self.resolve(name), int(bad.argmax()), int(bad.sum()) - 1
            raise InvalidInput(
                reason,
                f"In {quote(name)} of the {self.role}, row {self._row_number(row)}"
                f"{f' (and {others:,} more)' if others else ''}: "
                f"{quote(self.data[name][row])} {complaint}",
                field=name,
            )

    def _row_number(self, row: int) -> int:
        return 1 + (row if self._original_rows is None else int(self._original_rows[row]))

    def refuse_missing(
        self, name: str, missing: Bools, advice: str = "Fill them in, or drop those rows."
    ) -> None:
        if count := int(missing.sum()):
            raise InvalidInput(
                "MISSING_VALUES",
                f"Column {quote(name)} of the {self.role} is missing {count:,} of {len(self):,} "
                f"values, the first in row {self._row_number(int(missing.argmax()))}. {advice}",
                field=name,
            )

    def values(self, name: str, *, any_text: bool = False) -> pa.ChunkedArray:
        """The cells as plain numbers, text or dates, with each gap made null."""
        values = cells.decoded(self.data[self.resolve(name)])
        if pa.types.is_primitive(values.type) or pa.types.is_decimal(values.type):
            return values
        if not is_text(values):
            kind = self._marks(name).get(ORIGINAL_TYPE, b"").decode() or values.type
            message = f"Column {quote(name)} holds {kind}; use numbers, text or dates."
            raise InvalidInput("UNSUPPORTED_COLUMN", message, field=name)
        values = values.cast(pa.large_string())
        if self._is_untyped(name) and not any_text:
            return cells.null_if_missing(values)
        return cells.null_if_in(pc.utf8_trim_whitespace(values), [""])

    def _is_untyped(self, name: str) -> bool:
        """Whether its text may stand for numbers: a file's cells, or a frame's mixed column."""
        return bool(self.spelling.delimiter) or UNTYPED in self._marks(name)

    def _marks(self, name: str) -> dict[bytes, bytes]:
        return self.data.schema.field(self.resolve(name)).metadata or {}

"""A table whose columns are read, on request, as numbers, labels, dates or yes-or-no."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from causecast_models.arrays import Bools, Floats, Ints, Times
from causecast_models.errors import InvalidInput, listing, quote
from causecast_models.notes import Note
from causecast_models.tables.names import find, fold, loosen, match_levels, meaning
from causecast_models.tables.numbers import (
    MISSING_NUMBER,
    blank_missing,
    decimal_mark,
    parse_numbers,
)
from causecast_models.tables.spelling import CELLS, Spelling


@dataclass(frozen=True)
class Labels:
    """A column of categories: `names[codes[row]]`, with -1 for a missing value."""

    codes: Ints
    names: tuple[str, ...]


class Table:
    """Every conversion either succeeds on the whole column or names the row that stops it."""

    def __init__(self, data: pa.Table, role: str = "table") -> None:
        self.data = data
        self.role = role
        self.notes: list[Note] = []
        """What was understood in a way that the user should hear about."""
        self._spelling = Spelling.of(data)
        self._original_rows: Ints | None = None

    @classmethod
    def of_text(cls, cells: Mapping[str, str], role: str) -> "Table":
        """One row, as a user typed it."""
        data = pa.table({name: [cell] for name, cell in cells.items()})
        return cls(data.replace_schema_metadata(Spelling(decimal=".").metadata()), role)

    def __len__(self) -> int:
        return int(self.data.num_rows)

    @property
    def names(self) -> list[str]:
        return list(self.data.column_names)

    @property
    def form(self) -> str:
        return self._spelling.form

    def resolve(self, name: str, *, field: str = "") -> str:
        """The column's own spelling of `name`."""
        return self.names[find(name, self.names, "column", field=field or self.role)]

    def has(self, name: str) -> bool:
        return loosen(name) in map(loosen, self.names)

    def without(self, rows: Bools) -> "Table":
        """The other rows. Errors still give each its number in this table."""
        rest = Table(self.data.filter(~rows), self.role)
        rest._original_rows = np.flatnonzero(~rows)
        return rest

    def missing(self, name: str) -> Bools:
        return np.asarray(pc.is_null(self._values(name), nan_is_null=True))

    def is_categorical(self, name: str) -> bool:
        """Text is, unless it comes from a text file and is mostly numbers."""
        if self.is_declared_categorical(name):
            return True
        values = self._values(name)
        if not (_is_text(values) and self._is_untyped(name)):
            return _is_text(values)
        return _is_mostly_words(values)

    def is_temporal(self, name: str) -> bool:
        return bool(pa.types.is_temporal(self.data[self.resolve(name)].type))

    def is_declared_categorical(self, name: str) -> bool:
        return bool(pa.types.is_dictionary(self.data[self.resolve(name)].type))

    def is_boolean(self, name: str) -> bool:
        return bool(pa.types.is_boolean(self.data[self.resolve(name)].type))

    def spells_na(self, name: str) -> bool:
        """Whether a text file's column holds `NA`, which may be a gap or a name."""
        values = self.data[self.resolve(name)]
        return bool(self._spelling.delimiter) and pc.index(values, "NA").as_py() >= 0

    def numbers(self, name: str, *, allow_missing: bool = False) -> Floats:
        name, values = self.resolve(name), self._values(name)
        if _is_text(values):
            numbers = parse_numbers(
                values, lambda value: self._settle_decimal(name, value), self._spelling.decimal
            )
        elif pa.types.is_temporal(values.type):
            numbers = np.full(len(self), np.nan)
        else:
            numbers = np.asarray(values.cast(pa.float64(), safe=False))
        if (is_finite := np.isfinite(numbers)).all():
            return numbers
        missing = self.missing(name)
        if not allow_missing:
            self.refuse_missing(name, missing)
        self.refuse_rows(
            name,
            ~is_finite & ~missing,
            "NOT_A_NUMBER",
            "is not a finite number. Correct it or, if the column holds categories, say so.",
        )
        return numbers

    def labels(
        self,
        name: str,
        *,
        any_text: bool = False,
        na_is_label: bool = False,
        as_spelled: bool = False,
        allow_missing: bool = False,
    ) -> Labels:
        """Categories in a fixed order. With `any_text`, only an empty cell is a gap.

        Spellings that differ only in case or spacing are one, unless `as_spelled`.
        """
        name = self.resolve(name)
        values = self._values(name, any_text=any_text)
        if na_is_label and self.spells_na(name):
            values = pc.if_else(pc.equal(self.data[name], "NA"), "NA", values)
        if pa.types.is_floating(values.type):
            values = pc.if_else(pc.is_nan(values), pa.scalar(None, values.type), values)
            # Arrow would print a long code as 1.7031e+10.
            if pc.all(
                pc.and_(pc.equal(pc.round(values), values), pc.less(pc.abs(values), 1e18))
            ).as_py():
                values = values.cast(pa.int64())
        encoded = values.cast(pa.large_string()).combine_chunks().dictionary_encode()
        codes = np.asarray(encoded.indices.fill_null(-1))
        if not allow_missing:
            self.refuse_missing(name, codes < 0)
        spellings = [_tidy(text) for text in encoded.dictionary.to_pylist()]
        uses = np.bincount(codes[codes >= 0], minlength=len(spellings))

        groups: dict[tuple[str, str], list[int]] = {}
        for code in sorted(range(len(spellings)), key=lambda c: (-uses[c], spellings[c])):
            groups.setdefault((fold(spellings[code]), spellings[code] * as_spelled), []).append(
                code
            )
        renumbered = np.full(len(spellings) + 1, -1)
        names, merged = [], []
        for position, key in enumerate(sorted(groups)):
            renumbered[groups[key]] = position
            names.append(spellings[groups[key][0]])
            merged += [spellings[code] for code in groups[key] if spellings[code] != names[-1]]
        if merged:
            message = (
                f"In {quote(name)}, spellings that differ only in case, spacing or a full stop "
                f"were read as the commoner one: {listing(merged)}."
            )
            self.notes.append(Note("SPELLINGS_MERGED", message))
        return Labels(renumbered[codes], tuple(names))

    def codes(self, name: str, known: Sequence[str]) -> Ints:
        """Each row's position among the levels that a model was trained on."""
        labels = self.labels(name, na_is_label="NA" in known, as_spelled=True)
        codes: Ints = match_levels(labels.names, known)[labels.codes]
        complaint = f"was not seen in training, where the levels were {listing(known)}."
        self.refuse_rows(name, codes < 0, "UNKNOWN_LEVEL", complaint)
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
        """0 and 1, true and false, or yes and no."""
        if not _is_text(self._values(name)):
            numbers = self.numbers(name)
            if np.all((numbers == 0) | (numbers == 1)):
                return np.asarray(numbers == 1)
        labels = self.labels(name)
        truths = [m == 1 if m in (0, 1) else None for m in map(meaning, labels.names)]
        self.refuse_rows(
            name,
            np.array([truth is None for truth in truths], bool)[labels.codes],
            "NOT_BINARY",
            f"is not 0 or 1, true or false, yes or no; the column holds {listing(labels.names)}. "
            f"{advice}",
        )
        return np.array(truths, bool)[labels.codes]

    def identifiers(self, name: str) -> pa.ChunkedArray:
        """A column with a different value in every row."""
        values = self._values(self.resolve(name, field="id_column"), any_text=True)
        self.refuse_missing(name, np.asarray(values.is_null()))
        if pc.count_distinct(values).as_py() < len(self):
            codes = np.asarray(values.combine_chunks().dictionary_encode().indices)
            self.refuse_rows(name, np.bincount(codes)[codes] > 1, "DUPLICATE_ID", "is not unique.")
        return values

    def dates(self, name: str, *, timezone: str = "") -> Times:
        """Clock times in `timezone`, to the second."""
        from causecast_models.tables.dates import parse_dates

        name, values = self.resolve(name), self._values(name)
        self.refuse_missing(name, self.missing(name))
        if pa.types.is_timestamp(values.type) and values.type.tz:
            zoned = values.cast(pa.timestamp(values.type.unit, timezone or values.type.tz))
            values = pc.local_timestamp(zoned)
        if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
            return np.asarray(values).astype("datetime64[s]")
        encoded = values.cast(pa.large_string()).combine_chunks().dictionary_encode()
        times: Times = parse_dates(
            encoded.dictionary.to_pylist(),
            column=name,
            date_order=self._spelling.date_order,
            timezone=timezone,
        )[np.asarray(encoded.indices)]
        self.refuse_rows(name, np.isnat(times), "INVALID_DATE", "is not a date like 2024-01-31.")
        return times

    def has_only_days(self, name: str) -> bool:
        """Whether a column of dates is written with no time of day."""
        if pa.types.is_temporal((values := self._values(name)).type):
            return bool(pa.types.is_date(values.type))
        return not pc.any(pc.match_substring_regex(values.cast(pa.string()), r":|\dT\d")).as_py()

    def timezone(self, name: str) -> str:
        """The zone that a typed column of times carries, or UTC if its text says so throughout."""
        if _is_text(values := self._values(name)):
            is_utc = pc.match_substring_regex(values, r"[\dMm] ?(Z|UTC|GMT|\+00(:?00)?)$")
            return "UTC" if pc.all(is_utc).as_py() else ""
        return str(getattr(values.type, "tz", None) or "")

    def refuse_rows(self, name: str, bad: Bools, reason: str, complaint: str) -> None:
        """Raise if any row is `bad`, quoting the first. Rows count from 1, below the header."""
        if bad.any():
            name, row, others = self.resolve(name), int(bad.argmax()), int(bad.sum()) - 1
            raise InvalidInput(
                reason,
                f"In {quote(name)} of the {self.role}, row {self._number(row)}"
                f"{f' (and {others:,} more)' if others else ''}: "
                f"{quote(self.data[name][row])} {complaint}",
                field=name,
            )

    def _number(self, row: int) -> int:
        return 1 + (row if self._original_rows is None else int(self._original_rows[row]))

    def refuse_missing(self, name: str, missing: Bools) -> None:
        if count := int(missing.sum()):
            raise InvalidInput(
                "MISSING_VALUES",
                f"Column {quote(name)} of the {self.role} is missing {count:,} of {len(self):,} "
                f"values, the first in row {self._number(int(missing.argmax()))}. Fill them in, "
                "or drop those rows.",
                field=name,
            )

    def _values(self, name: str, *, any_text: bool = False) -> pa.ChunkedArray:
        values = self.data[self.resolve(name)]
        if pa.types.is_dictionary(values.type):
            values = values.cast(values.type.value_type)
        if pa.types.is_null(values.type):
            values = values.cast(pa.float64())
        if not (
            _is_text(values)
            or pa.types.is_primitive(values.type)
            or pa.types.is_decimal(values.type)
        ):
            raise InvalidInput(
                "UNSUPPORTED_COLUMN",
                f"Column {quote(name)} holds {values.type}; use numbers, text or dates.",
                field=name,
            )
        if not _is_text(values):
            return values
        values = values.cast(pa.large_string())
        if self._is_untyped(name) and not any_text:
            values = blank_missing(values)
            bare = blank_missing(values, MISSING_NUMBER)
            is_same = bare.null_count == values.null_count
            return values if is_same or _is_mostly_words(values) else bare
        values = pc.utf8_trim_whitespace(values)
        return pc.if_else(pc.equal(values, ""), pa.scalar(None, values.type), values)

    def _is_untyped(self, name: str) -> bool:
        """Whether its text may stand for numbers: a file's cells, or a frame's mixed column."""
        marks = self.data.schema.field(self.resolve(name)).metadata or {}
        return bool(self._spelling.delimiter) or b"causecast.mixed" in marks

    def _settle_decimal(self, name: str, value: str) -> str:
        """Decide from the other columns, then from the delimiter, or give up.

        Where cells have types, true numbers say nothing of how the others were typed.
        """
        if (delimiter := self._spelling.delimiter) != CELLS:
            texts = filter(_is_text, self.data.columns)
            if len(marks := {decimal_mark(_spread_sample(text)) for text in texts} - {""}) == 1:
                return marks.pop()
            # Programs that write decimal commas separate their cells with something else.
            if delimiter in ("", ",") and ("." in value or (delimiter and not marks)):
                return "."
        raise InvalidInput(
            "AMBIGUOUS_NUMBER",
            f"In {quote(name)}, {quote(value)} could hold a decimal mark or a thousands "
            "separator. Say which, with the option decimal '.' or ','.",
            field="decimal",
        )


def _is_text(values: pa.ChunkedArray) -> bool:
    return values.type in (pa.string(), pa.large_string(), pa.string_view())


def _is_mostly_words(values: pa.ChunkedArray) -> bool:
    sample = pc.utf8_normalize(_spread_sample(values.drop_null()), "NFKC")
    numeric = pc.match_substring_regex(sample, r"^[^\pL\d<>]*\d[\d.,'’ ]*([eE].?\d+)?[^\pL\d]*$")
    return bool(len(sample) and pc.mean(numeric).as_py() < 0.5)


def _spread_sample(values: pa.ChunkedArray, size: int = 5_000) -> pa.ChunkedArray:
    return values.take(np.arange(0, len(values), max(1, len(values) // size)))


def _tidy(label: str) -> str:
    """One Unicode form, and `7` for the `7.0` that a spreadsheet makes of a code."""
    return re.sub(r"^(-?\d+)[.,]0$", r"\1", unicodedata.normalize("NFC", label))

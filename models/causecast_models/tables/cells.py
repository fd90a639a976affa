"""A column's cells as plain Arrow values, with every spelling of a missing value made null."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "<na>", ".", "-", "?"]
MISSING += ["n.a.", "#null!", "\\n", "--", "\N{EN DASH}", "\N{EM DASH}"]
MISSING_NUMBER = ["none", "nil", "missing", "unknown"]
"""Missing in a column of numbers, but ordinary labels in a column of words."""
SAMPLE_CELLS = 5_000
"""How many cells decide what a column holds. A judgement, not tuned."""


def is_text(values: pa.ChunkedArray | pa.Field) -> bool:
    return values.type in (pa.string(), pa.large_string(), pa.string_view())


def decoded(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without a dictionary, and with bytes as text if that is what they are."""
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    if pa.types.is_null(values.type):
        return values.cast(pa.float64())
    kind = values.type
    if kind in (pa.binary(), pa.large_binary()) or pa.types.is_fixed_size_binary(kind):
        with suppress(pa.ArrowInvalid):
            return values.cast(pa.large_string())
    return values


def is_mostly_words(text: pa.ChunkedArray) -> bool:
    cells = pc.utf8_normalize(sample(text.drop_null()), "NFKC")
    numeric = pc.match_substring_regex(cells, r"^[^\pL\d<>]*\d[\d.,'’ ]*([eE].?\d+)?[^\pL\d]*$")
    return bool(len(cells) and pc.mean(numeric).as_py() < 0.5)


def sample(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Evenly spaced cells."""
    return values.take(np.arange(0, len(values), max(1, len(values) // SAMPLE_CELLS)))


def distinct_text(values: pa.ChunkedArray) -> tuple[list[str], pa.Array]:
    """The distinct values as text, and each row's position among them."""
    encoded = values.cast(pa.large_string()).combine_chunks().dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices


def null_if_missing(text: pa.ChunkedArray) -> pa.ChunkedArray:
    text = null_if_in(text, MISSING)
    numbers = null_if_in(text, MISSING_NUMBER)
    return text if numbers.null_count == text.null_count or is_mostly_words(text) else numbers


def null_if_in(text: pa.ChunkedArray, spellings: list[str]) -> pa.ChunkedArray:
    missing = pc.is_in(pc.ascii_lower(text), value_set=pa.array(spellings))
    return pc.if_else(missing, pa.scalar(None, text.type), text)


def whole_as_integers(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Arrow would print a long code that is stored as a float as 1.7031e+10."""
    if not pa.types.is_floating(values.type):
        return values
    values = pc.if_else(pc.is_nan(values), pa.scalar(None, values.type), values)
    is_whole = pc.and_(pc.equal(pc.round(values), values), pc.less(pc.abs(values), 1e18))
    return values.cast(pa.int64()) if pc.all(is_whole).as_py() else values

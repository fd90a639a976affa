"""Numbers from text, in either convention for the decimal mark."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from causecast_models.arrays import Bools, Floats
from causecast_models.errors import InvalidInput, quote
from causecast_models.tables.cells import decoded, is_text, sample
from causecast_models.tables.spelling import CELLS

PERCENT = r"^%\s?|\s?%(\)?)$"
"""Turkish puts the sign first."""
_PATTERNS = {
    mark: rf"^[+-]?((\d+|[1-9]\d{{0,2}}([{group} '’]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)"
    r"([eE][+-]?\d+)?$"
    for mark, group in ((".", ","), (",", "."))
}


def parse_numbers(text: pa.ChunkedArray, infer: Callable[[str], str], decimal: str = "") -> Floats:
    """NaN stands for a cell that is no number.

    Where `decimal` is not given and the column reads both ways (`1.234`, `5,678`), `infer`
    is shown such a value and returns the decimal mark.
    """
    plain = None if decimal == "," else _plain(text)
    # One value that cannot be a group of thousands proves the point a decimal mark.
    if plain is not None and (decimal or decimal_mark(text[:1000]) == "." or _is_whole(text)):
        return plain
    text = _normalise(text)
    if decimal:
        return _read(text, decimal)
    point, comma = _read(text, "."), _read(text, ",")
    unread = int(np.isnan(point).sum()) - int(np.isnan(comma).sum())
    if unread:
        return comma if unread > 0 else point
    differs = np.nan_to_num(point) != np.nan_to_num(comma)
    return comma if differs.any() and infer(str(text[int(differs.argmax())])) == "," else point


def lacks_percent_sign(text: pa.ChunkedArray) -> Bools:
    """The cells without one, in a column where others have one: 0.5 may be 0.5% or 50%."""
    has_sign = pc.match_substring(text, "%")
    is_mixed = bool(pc.any(has_sign).as_py())
    return np.asarray(pc.and_(pc.invert(has_sign), is_mixed).fill_null(False))


def infer_decimal(table: pa.Table, delimiter: str, name: str, value: str) -> str:
    """The decimal mark of an ambiguous `value`, from the other columns or else the delimiter."""
    # In a workbook or JSON, the cells stored as numbers say nothing about those typed as text.
    if delimiter != CELLS:
        texts = filter(is_text, map(decoded, table.columns))
        marks = {decimal_mark(sample(text)) for text in texts} - {""}
        if len(marks) == 1:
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


def decimal_mark(text: pa.ChunkedArray) -> str:
    """The only decimal mark with which all of this text reads, or "" if both or neither do."""
    text = _normalise(text)
    point, comma = (pc.match_substring_regex(text, _PATTERNS[mark]) for mark in ".,")
    only_point = pc.any(pc.and_not(point, comma)).as_py()
    only_comma = pc.any(pc.and_not(comma, point)).as_py()
    return "" if only_point == only_comma else "." if only_point else ","


def _plain(text: pa.ChunkedArray) -> Floats | None:
    try:
        return np.asarray(text.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def _is_whole(text: pa.ChunkedArray) -> bool:
    return not pc.any(pc.match_substring(text, ".")).as_py()


def _normalise(text: pa.ChunkedArray) -> pa.ChunkedArray:
    text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "\N{MINUS SIGN}", "-")
    text = pc.replace_substring_regex(text, PERCENT, r"\1")
    # Accounts write a negative as (12) or as 12-.
    text = pc.replace_substring_regex(text, r"^\((.+)\)$|^(.*\d)-$", r"-\1\2")
    return pc.replace_substring_regex(text, r"^(-?)\p{Sc} ?| ?\p{Sc}$", r"\1")


def _read(text: pa.ChunkedArray, mark: str) -> Floats:
    fits = pc.match_substring_regex(text, _PATTERNS[mark])
    text = pc.if_else(fits, text, pa.scalar(None, text.type))
    digits = pc.replace_substring_regex(text, rf"[^\deE{mark}+-]", "")
    return np.asarray(pc.replace_substring(digits, mark, ".").cast(pa.float64()))

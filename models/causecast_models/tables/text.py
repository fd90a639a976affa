"""Bytes as text."""

import re
from itertools import islice

from charset_normalizer import from_bytes

_ACCENTS_ONLY = re.compile(r"[^\W\x00-\x7f]{4,}")
"""How a word of another alphabet looks in Windows-1252: Moscow in Cyrillic is Ìîñêâà."""


def decode(data: bytes, encoding: str = "") -> str | None:
    """Unicode, or else text in `encoding`, with any line ends as newlines. None if it is neither.

    The old code pages cannot be told apart on a table's few words, so none is guessed.
    """
    candidates = ["utf_8", "utf_16", encoding or "cp1252"]
    readings = from_bytes(data, threshold=100, cp_isolation=candidates)
    # The library may rank tidy-looking mojibake first, but valid UTF-8 is never an accident.
    best = max(
        readings, key=lambda r: r.encoding == "utf_8" and r.multi_byte_usage > 0, default=None
    )
    if best is None:
        return None
    text = str(best)
    is_assumed = not encoding and best.encoding == "cp1252"
    if is_assumed and any(islice(_ACCENTS_ONLY.finditer(text), 2, None)):
        return None
    return text.replace("\r\n", "\n").replace("\r", "\n")

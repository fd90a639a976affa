"""Bytes as text."""

import io
import re
from typing import IO

from causecast_models.errors import invalid_option, quote

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
WINDOWS = ["cp874", "cp932", "cp949", "gb18030", "big5", *(f"cp125{n}" for n in range(9))]
SAMPLE_BYTES = 200_000
"""chardet's default `max_bytes`."""
_BETWEEN_WORDS = re.compile(
    rb"(?:[\0-/]|(?<![\x80-\xff])[^A-Za-z\x80-\xff])(?:[\0-\x7f]*[^A-Za-z\x80-\xff])?"
)
"""The ASCII between two accented words. A byte just after a high one may be half a character."""


def check_encoding(name: str) -> None:
    try:
        b"\n".decode(name or "utf-8", "ignore")
    except (LookupError, ValueError):
        complaint = f"is a code page such as 'cp1251' or 'mac_roman', not {quote(name)}"
        raise invalid_option("encoding", complaint) from None


def open_text(file: IO[bytes], encoding: str = "") -> io.TextIOWrapper:
    """Unicode, or else text in `encoding` or the likeliest code page, with "\\n" ending lines."""
    import chardet

    found = chardet.detect(_sample(file), include_encodings=UNICODE + WINDOWS, compat_names=False)
    detected = found["encoding"] or "utf-8"
    is_unicode = found["encoding"] in UNICODE
    file.seek(0)
    return io.TextIOWrapper(file, detected if is_unicode else encoding or detected)


def decode(data: bytes) -> str | None:
    try:
        return open_text(io.BytesIO(data)).read()
    except UnicodeError:
        return None


def _sample(file: IO[bytes]) -> bytes:
    """The words that are not ASCII, one to a line.

    chardet scores only the start of what it is given, and a table's first accent may be a million
    rows down. Digits and commas also mislead it: French is then often taken for Czech.
    """
    file.seek(0)
    if b"\0" in (block := file.read(SAMPLE_BYTES))[:1024]:  # UTF-16 has no ASCII to leave out.
        return block
    sample = b""
    while block and len(sample) < SAMPLE_BYTES:
        sample += b"" if block.isascii() else _BETWEEN_WORDS.sub(b"\n", block)
        block = file.read(SAMPLE_BYTES)
    return sample

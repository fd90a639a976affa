"""Bytes as text."""

from charset_normalizer import from_bytes


def decode(data: bytes) -> str | None:
    """With any line ends as newlines, or None if this is no text."""
    readings = from_bytes(data, threshold=100, cp_isolation=["utf_8", "utf_16", "cp1252"])
    # The library may rank tidy-looking mojibake first, but valid UTF-8 is never an accident.
    best = max(
        readings, key=lambda r: r.encoding == "utf_8" and r.multi_byte_usage > 0, default=None
    )
    return None if best is None else str(best).replace("\r\n", "\n").replace("\r", "\n")

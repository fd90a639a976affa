"""Bytes as text."""

from charset_normalizer import from_bytes


def decode(data: bytes) -> str | None:
    """With any line ends as newlines, or None if this is no text."""
    decoded = from_bytes(data, threshold=1, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    return None if decoded is None else str(decoded).replace("\r\n", "\n").replace("\r", "\n")

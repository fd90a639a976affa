"""What a result says about its own trustworthiness."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Note:
    reason: str
    """Stable, for programs to test."""
    message: str

"""Who may call what."""

import hashlib
from collections.abc import Mapping

from causecast_server.errors import PermissionDenied, Unauthenticated
from causecast_server.settings import Settings, split_tokens

READ_ONLY = ("Get", "List", "Read", "Wait", "Export", "Predict", "Query", "ServerReflection")
QUESTIONS = (
    "Forecast",
    "WhatIf",
    "RunScenario",
    "RankInterventions",
    "CompareGraphs",
    "SampleGraph",
)
"""Any method that neither names needs a write token, so a new one is closed by default."""


class Access:
    def __init__(self, settings: Settings) -> None:
        # Looking up a digest takes a time that says nothing about the token.
        self._may_write = {_digest(token): False for token in split_tokens(settings.read_tokens)}
        self._may_write |= {_digest(token): True for token in split_tokens(settings.write_tokens)}

    def allows(self, method: str, metadata: Mapping[str, object]) -> bool:
        try:
            self.check(method, metadata)
        except (Unauthenticated, PermissionDenied):
            return False
        return True

    def check(self, method: str, metadata: Mapping[str, object]) -> None:
        if not self._may_write:
            return
        scheme, _, token = str(metadata.get("authorization", "")).partition(" ")
        may_write = self._may_write.get(_digest(token)) if scheme.lower() == "bearer" else None
        if may_write is None:
            message = "This server needs a valid token. Pass token, or set CAUSECAST_TOKEN."
            raise Unauthenticated("TOKEN_REQUIRED", message)
        name = method.rpartition("/")[2]
        if not (may_write or name.startswith(READ_ONLY) or name in QUESTIONS):
            raise PermissionDenied("READ_ONLY_TOKEN", f"{name} needs a read-write token.")


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()

"""Catches a credential setting that would be ignored, and so leave the server open."""

import os
import re
from collections.abc import Mapping
from difflib import get_close_matches
from itertools import filterfalse

from causecast_server.settings import SECRETS, Settings

PREFIX = "CAUSECAST_"
CREDENTIALS = ("READ_TOKENS", "WRITE_TOKENS", "TLS_CERT", "TLS_KEY", "TLS_CLIENT_CA")
NOT_THE_SERVERS = ("TOKEN", "TLS", "CA_CERT", "CLIENT_CERT", "CLIENT_KEY", "CERTS")
"""The client's variables and the compose file's, which a server's shell may well have too."""
TELLTALE_WORDS = {"TOKEN", "TOKENS", "TLS", "SSL", "CERT", "KEY", "CA", "AUTH", "PASSWORD"}
SERVICE_LINK = re.compile(r".+_(SERVICE_(HOST|PORT.*)|PORT(_\d+_(TCP|UDP|SCTP).*)?)")
"""Kubernetes and Docker set these for each service, whatever it and its ports are called."""
SIMILARITY = 0.88
"""By difflib's measure, this is two wrong letters in the shortest name, prefix included."""


def check_credentials() -> None:
    """Unknown variables pass if they look like no credential."""
    files = SECRETS.iterdir() if os.access(SECRETS, os.R_OK) else ()
    secrets = {
        path.name.upper(): path.read_text() if _is_credential(path.name.upper()) else ""
        for path in files
    }
    variables = {name.upper(): value for name, value in os.environ.items()}
    for given in (secrets, variables):
        for name in filterfalse(SERVICE_LINK.fullmatch, given):
            _check_spelling(name)
    _check_not_blank(secrets | variables)


def _is_credential(name: str) -> bool:
    return name.startswith(PREFIX) and name.removeprefix(PREFIX) in CREDENTIALS


def _check_spelling(name: str) -> None:
    if name in {PREFIX + known.upper() for known in (*Settings.model_fields, *NOT_THE_SERVERS)}:
        return
    spellings = [PREFIX + credential for credential in CREDENTIALS]
    has_telltale = name.startswith(PREFIX) and TELLTALE_WORDS.intersection(name.split("_"))
    if close := get_close_matches(name, spellings, 1, 0 if has_telltale else SIMILARITY):
        raise ValueError(f"{name} is not a setting, and would be ignored. Did you mean {close[0]}?")


def _check_not_blank(given: Mapping[str, str]) -> None:
    """An empty list of readers is a fair way to say that only the writers may call."""
    for name in filter(_is_credential, given):
        has_writers_only = name == f"{PREFIX}READ_TOKENS" and f"{PREFIX}WRITE_TOKENS" in given
        if not (given[name].replace(",", "").strip() or (has_writers_only and not given[name])):
            raise ValueError(f"{name} is blank. Give it a value, or remove it.")

"""Resource names, `collection/id` (AIP-122)."""

import hashlib
import re
import secrets
import time

from causecast_models.errors import InvalidInput, quote

_ID = r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}"


def new_id(request_id: str = "", digest: str = "") -> str:
    """Unique, and later ones sort after earlier ones. But a request that has an id gets the same
    one again for the same content."""
    if request_id:
        return hashlib.sha256((digest + request_id).encode()).hexdigest()[:32]
    return f"{time.time_ns() // 1_000_000:011x}{secrets.token_hex(4)}"


def check_id(text: str, field: str) -> str:
    if not re.fullmatch(_ID, text):
        raise InvalidInput(
            "INVALID_NAME",
            f"{quote(text)} is no name. Use up to 63 letters, digits, '.', '_' and '-', starting "
            "with a letter or digit.",
            field=field,
        )
    return text


def check_key(text: str, field: str) -> None:
    """For the ids that make a retry safe, which callers choose freely."""
    if len(text) > 200 or not text.isprintable():
        message = f"{field} is up to 200 printable characters."
        raise InvalidInput("INVALID_OPTION", message, field=field)


def parse_name(name: str, collection: str, field: str = "name") -> str:
    """The id in a resource's name."""
    if not name.startswith(f"{collection}/"):
        raise InvalidInput(
            "INVALID_NAME",
            f"{field} must look like '{collection}/ID', not {quote(name)}.",
            field=field,
        )
    return check_id(name.removeprefix(f"{collection}/"), field)


def model_in(name: str) -> str | None:
    """The id in `models/ID` or `models/ID@3`, and None for any other text."""
    match = re.fullmatch(rf"models/({_ID})(@[0-9]+)?", name)
    return match[1] if match else None


def parse_model_name(name: str) -> tuple[str, int | None]:
    """The id and, in `models/ID@3`, the version."""
    match = re.fullmatch(r"(.*)@([0-9]{1,9})", name)
    return parse_name(match[1] if match else name, "models"), int(match[2]) if match else None

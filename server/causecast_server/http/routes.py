"""Which RPC a method and a path mean, from the contract's `google.api.http` rules (AIP-127)."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from google.api.annotations_pb2 import http
from google.api.http_pb2 import HttpRule

from causecast.v1.common_pb2 import read_only
from causecast_models.errors import InvalidInput, quote
from causecast_server.contract import METHODS, path_of
from causecast_server.errors import NotFound

VARIABLE = re.compile(r"\{(\w+)=(.+?)\}")
WAIT_RULE = HttpRule(get="/v1/{name=operations/*}:wait")
"""Google's contract gives WaitOperation no route."""


@dataclass(frozen=True)
class Route:
    method: Any
    """The RPC's descriptor."""
    verbs: tuple[str, ...]
    pattern: re.Pattern[str]
    address: str
    """As it is written in the docs, such as /v1/models/{id}:forecast."""
    rpc: str
    is_repeatable: bool
    """Its answer depends on the store alone. One about a job also depends on who asks, and when."""


def _route(method: Any) -> Route:
    rule = WAIT_RULE if method.name == "WaitOperation" else method.GetOptions().Extensions[http]
    verb = rule.WhichOneof("pattern")
    template = getattr(rule, verb)
    pattern = re.sub(r"\*+", "[^/:]+", VARIABLE.sub(r"(?P<\1>\2)", template))
    address = re.sub(r"\*+", "{id}", VARIABLE.sub(r"\2", template))
    # A question may be too long for an address, so it can also be posted.
    others = ("HEAD", "POST") if ":" in template else ("HEAD",)
    verbs = (verb.upper(), *(others if verb == "get" else ()))
    is_repeatable = method.GetOptions().Extensions[read_only]
    return Route(method, verbs, re.compile(pattern), address, path_of(method), is_repeatable)


ROUTES = {name: _route(method) for name, method in METHODS.items()}


@lru_cache(maxsize=256)
def find_route(verb: str, path: str) -> tuple[Route, dict[str, str]]:
    """The route, and the fields of its request that the path gives."""
    allowed: list[str] = []
    for route in ROUTES.values():
        if match := route.pattern.fullmatch(path):
            if verb in route.verbs:
                return route, match.groupdict()
            allowed += route.verbs
    if not allowed:
        raise NotFound("route", path)
    raise WrongVerb(path, ", ".join(allowed))


class WrongVerb(InvalidInput):
    def __init__(self, path: str, allowed: str) -> None:
        super().__init__("METHOD_NOT_ALLOWED", f"{quote(path)} takes only {allowed}.")
        self.allowed = allowed

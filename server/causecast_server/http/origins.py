"""Keeps the pages of other sites, open in a browser that can reach the server, from using it."""

import re

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from causecast_models.errors import quote
from causecast_server.errors import PermissionDenied, to_status
from causecast_server.http.gateway import send_reply
from causecast_server.http.replies import to_failure
from causecast_server.settings import Settings, is_local

LOOPBACK = re.compile(r"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?")


class OriginGuard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._origins = app, settings.origins
        self._is_local = is_local(settings.http)
        self._hosts = {origin.partition("://")[2] for origin in self._origins}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not self._is_own(host):
            reason, stranger = "HOST_NOT_ALLOWED", f"Calls to the host {quote(host)}"
        elif not _is_friendly(scope["method"], headers) and origin not in self._origins:
            reason, stranger = "ORIGIN_NOT_ALLOWED", f"Pages from {quote(origin or 'other sites')}"
        else:
            return await self._app(scope, receive, send)
        refusal = PermissionDenied(reason, f"{stranger} are refused. See the setting http_origins.")
        return await send_reply(to_failure(to_status(refusal)), send)

    def _is_own(self, host: str) -> bool:
        """Another site can point its own name at loopback (DNS rebinding). Beyond loopback that
        gains it nothing, as every call needs a token or a certificate."""
        return not self._is_local or bool(LOOPBACK.fullmatch(host)) or host in self._hosts


def _is_friendly(method: str, headers: Headers) -> bool:
    """Whether it comes from a program, from the server's own pages, or by following a link.

    No page can forge these headers. An image or a script that it loads has no Origin, but does
    have Sec-Fetch-Site. The server's own forms have the Origin "null" if they hide the referrer.
    """
    site, origin = headers.get("sec-fetch-site"), headers.get("origin")
    if origin == "null":
        return site == "same-origin"
    if origin is not None:
        return origin.partition("://")[2] == headers.get("host")
    is_link = method == "GET" and headers.get("sec-fetch-dest") == "document"
    return site in (None, "none", "same-origin") or is_link

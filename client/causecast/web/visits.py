"""Who is visiting, and how a page or a download is sent to them."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import quote, unquote, urlencode

import grpc
from anyio import from_thread
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from causecast.client import Client
from causecast.errors import Error
from causecast.exports import Rows, to_csv
from causecast.reports.markup import script, templates
from causecast.reports.page import Section, Summary, render

MAX_FORM_BYTES = 2**20
STATUSES = {
    grpc.StatusCode.UNAUTHENTICATED: 401,
    grpc.StatusCode.PERMISSION_DENIED: 403,
    grpc.StatusCode.NOT_FOUND: 404,
    grpc.StatusCode.INTERNAL: 500,
    grpc.StatusCode.UNAVAILABLE: 503,
}
"""Any other refusal is a 400."""
POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src {}; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'self'"
)
PRIVATE = {"cache-control": "private, no-cache", "referrer-policy": "same-origin"}

Number = TypeVar("Number", bound=float)


def address(*parts: str, **query: object) -> str:
    """Within the console. A list repeats its key, and an empty value is left out."""
    asked = urlencode({key: one for key, one in query.items() if one not in (None, "")}, True)
    return "/" + "/".join(quote(part, "@") for part in parts) + f"?{asked}" * bool(asked)


def as_lists(query: QueryParams) -> dict[str, Any]:
    return {key: query.getlist(key) for key in query}


def number(query: QueryParams, key: str, kind: type[Number]) -> Number | None:
    if not (written := query.get(key, "").strip()):
        return None
    try:
        return kind(written)
    except ValueError:
        message = f"{written!r} is not a {'whole ' * (kind is int)}number."
        raise Error.invalid("INVALID_OPTION", message, key) from None


def go_to(place: str) -> Response:
    return RedirectResponse(place, 303)


@dataclass(frozen=True)
class Visit:
    request: Request
    client: Client
    may_write: bool = False

    @property
    def name(self) -> str:
        """Of the model, study, table or job in the address."""
        return str(self.request.path_params["name"])

    @property
    def query(self) -> QueryParams:
        return self.request.query_params

    def here(self, **changes: object) -> str:
        """This page's address, with some of its query changed."""
        return address(*self.request.url.path.split("/")[1:], **as_lists(self.query) | changes)

    def body(self, most: int) -> Iterator[bytes]:
        chunks, size = self.request.stream(), 0
        with suppress(StopAsyncIteration):
            while True:
                chunk = from_thread.run(chunks.__anext__)
                if (size := size + len(chunk)) > most:
                    raise Error.invalid("FILE_TOO_LARGE", f"The limit is {most >> 20:,} MiB.")
                yield chunk

    def form(self) -> QueryParams:
        return QueryParams(b"".join(self.body(MAX_FORM_BYTES)))

    def page(self, template: str, error: Error | None = None, **values: object) -> Response:
        code, source = script("console.js", __package__)
        shared = {"visit": self, "address": address, "script": code, "error": error}
        values = {"summary": None, "sections": (), **values}
        text = templates(__package__).get_template(template).render(shared | values)
        headers = PRIVATE | {"content-security-policy": POLICY.format(source)}
        return HTMLResponse(text, STATUSES.get(error.code, 400) if error else 200, headers)

    def view(
        self,
        template: str,
        summary: Summary,
        sections: Sequence[Section],
        rows: Callable[[], Rows],
        **values: Any,
    ) -> Response:
        """An answer as a page or, if the address asks for a download, as CSV or a report."""
        if (kind := self.query.get("download")) not in ("csv", "report"):
            return self.page(template, summary=summary, sections=sections, **values)
        stem = re.sub(r"[^a-z0-9]+", "-", summary.title.lower()).strip("-")[:60]
        media = "csv" if kind == "csv" else "html"
        text = to_csv(rows()) if kind == "csv" else render("page.html", summary, sections)
        headers = PRIVATE | {"content-disposition": f'attachment; filename="{stem}.{media}"'}
        return Response(text, headers=headers, media_type=f"text/{media}")

    @property
    def is_download(self) -> bool:
        """An offline report has no links to the console."""
        return "download" in self.query

    @property
    def has_cookie(self) -> bool:
        return _cookie(self.request) in self.request.cookies


def not_found(_: Visit) -> Response:
    code = grpc.StatusCode.NOT_FOUND
    raise Error(code, code.name, "There is no page at this address.")


@dataclass(frozen=True)
class Door:
    """Finds each visitor's token, in a cookie or an Authorization header."""

    connect: Callable[[str], Client]
    may_write: Callable[[str], bool | None]
    """It decides only which controls show. The server checks the token on every call."""

    def _admit(self, request: Request, token: str) -> Visit:
        client, may_write = self.connect(token), self.may_write(token)
        if may_write is None:
            client.models()  # The server refuses this, and logs and counts the attempt.
        return Visit(request, client, bool(may_write))

    def to(
        self, page: Callable[[Visit], Response], *, writes: bool = False
    ) -> Callable[[Request], Response]:
        def endpoint(request: Request) -> Response:
            token = request.headers.get("authorization", "").partition(" ")[2]
            token = token or unquote(request.cookies.get(_cookie(request), ""))
            try:
                visit = self._admit(request, token)
            except Error as error:
                visit = Visit(request, self.connect(""))
                back = visit.here() if request.method == "GET" else "/"
                return visit.page("sign_in.html", error, back=back, has_tried=False)
            try:
                if writes and not visit.may_write:
                    message = "Your token can read, and this needs one that can also write."
                    raise Error(grpc.StatusCode.PERMISSION_DENIED, "READ_ONLY_TOKEN", message)
                return page(visit)
            except Error as error:
                return visit.page("refusal.html", error)

        return endpoint

    def sign_in(self, request: Request) -> Response:
        """By the form, or by the link that `causecast console` prints."""
        visit, given = Visit(request, self.connect("")), request.query_params
        try:
            given = visit.form() if request.method == "POST" else given
            self._admit(request, token := given.get("token", "").strip())
        except Error as error:
            return visit.page("sign_in.html", error, back=given.get("back", "/"), has_tried=True)
        back = given.get("back", "")
        response = go_to(back if re.fullmatch(r"/(?![/\\])[!-~]*", back) else "/")
        # Lax, so that a colleague's link opens. It only ever goes with a GET from another site.
        is_secure = request.headers.get("origin", str(request.url)).startswith("https:")
        response.set_cookie(_cookie(request), quote(token), httponly=True, secure=is_secure)
        return response

    def sign_out(self, request: Request) -> Response:
        (response := go_to("/")).delete_cookie(_cookie(request))
        return response


def _cookie(request: Request) -> str:
    """Browsers share cookies among a host's ports, and two servers may be on one host."""
    return f"causecast-{request.url.port or 0}"

"""The console: pages to see forecasts and studies, ask what-if, and start new work.

It calls the RPCs as any program does, with the visitor's own token, and draws its pages from the
reports' sections. A page's address holds all that it shows, and only a POST starts work.
"""

import warnings
from collections.abc import Callable

from starlette.applications import Starlette
from starlette.routing import Route

from causecast.client import Client
from causecast.errors import DataWarning
from causecast.web import ask, budget, files, jobs, see
from causecast.web.see import preload
from causecast.web.visits import Door, not_found

__all__ = ["app", "preload"]

_PAGES = {
    "/": see.home,
    "/models/{name}": see.model,
    "/models/{name}/record": see.record,
    "/models/{name}/ask": ask.ask,
    "/models/{name}/budget": budget.budget,
    "/studies/{name}": see.study,
    "/graphs/{name}": see.graph,
}
_WRITERS_PAGES = {"/start": files.start, "/start/{name}": jobs.setup, "/jobs/{name}": jobs.watch}
_ACTIONS = {
    "/start": files.upload,
    "/start/{name}": jobs.submit,
    "/start/{name}/remove": files.remove,
    "/models/{name}/timing/{tab}": jobs.retime,
    "/jobs/{name}/cancel": jobs.cancel,
}


def app(connect: Callable[[str], Client], may_write: Callable[[str], bool | None]) -> Starlette:
    """`connect` gives a client that holds a token. `may_write` says whether a token gets the
    controls that start work, or None if it is unknown. Whoever mounts this must refuse requests
    that other sites' pages make, as the server's `OriginGuard` does."""
    warnings.filterwarnings("ignore", category=DataWarning)  # The pages show them.
    door = Door(connect, may_write)
    routes = [
        Route("/sign-in", door.sign_in, methods=["GET", "POST"]),
        Route("/sign-out", door.sign_out, methods=["POST"]),
        *(Route(path, door.to(page)) for path, page in _PAGES.items()),
        *(Route(path, door.to(page, writes=True)) for path, page in _WRITERS_PAGES.items()),
        *(Route(p, door.to(act, writes=True), methods=["POST"]) for p, act in _ACTIONS.items()),
        Route("/{rest:path}", door.to(not_found)),
    ]
    return Starlette(routes=routes)

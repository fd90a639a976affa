"""The templates. Every text is escaped, and only what a template drew is markup."""

import base64
import hashlib
from collections.abc import Callable
from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from causecast.wording import printable

Form = Callable[[Any], str]
"""How a figure is written, such as `wording.percent`."""
Address = Callable[[str], str]
"""The console's page for a name, such as a place's."""


@cache
def templates(package: str = "causecast.reports") -> Environment:
    """Another package's templates may use the reports' own."""
    return Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("causecast.reports")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=_visible,
    )


def draw(template: str, **values: object) -> Markup:
    return Markup(templates().get_template(template).render(values))


@cache
def script(name: str, package: str = "causecast.reports") -> tuple[Markup, Markup]:
    """A script, and the source by which a content security policy allows it and no other."""
    text = PackageLoader(package).get_source(templates(package), name)[0]
    digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
    return Markup(text), Markup(f"'sha256-{digest}'")


def _visible(value: object) -> object:
    """Control characters in a name could hide or reorder the text around it."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value

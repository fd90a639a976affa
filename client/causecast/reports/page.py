"""What a page is made of. Every text is escaped, and only the drawings are markup."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from causecast.exports import Rows
from causecast.wording import cell

MAX_ROWS = 300


@dataclass(frozen=True)
class Table:
    rows: Rows
    columns: Mapping[str, str]
    """Each field with its heading."""
    places: int = 3
    folded: str = ""
    """If set, the table opens from a line with these words."""


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    figures: Sequence[Markup] = ()
    table: Table | None = None
    what_if: Mapping[str, Any] = field(default_factory=dict)
    """The data behind the reader's choice of a treatment and a place."""
    points: Sequence[str] = ()
    """A list below the text."""


@dataclass(frozen=True)
class Summary:
    title: str
    answer: str
    trust: str
    """What it assumes, and so how far to rely on it."""
    warnings: Sequence[str]
    source: str
    table: Table | None = None
    """For a notebook."""


_LOADER = PackageLoader("causecast.reports")


def environment() -> Environment:
    templates = Environment(
        loader=_LOADER,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["cell"] = cell
    return templates


def render(template: str, summary: Summary, sections: Sequence[Section] = ()) -> str:
    script = _LOADER.get_source(templates := environment(), "what_if.js")[0]
    return templates.get_template(template).render(
        summary=summary,
        sections=sections,
        most_rows=MAX_ROWS,
        script=Markup(script),
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        today=datetime.now(UTC).date(),
    )

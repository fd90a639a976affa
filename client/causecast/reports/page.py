"""What a page is made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from markupsafe import Markup

from causecast.reports.markup import draw, script
from causecast.reports.tables import Table
from causecast.reports.trust import plain_words
from causecast.wording import day


class Tile(NamedTuple):
    """A key figure."""

    label: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    figures: Sequence[Markup] = ()
    table: Table | None = None
    points: Sequence[str] = ()
    """A list below the text."""
    side_by_side: bool = False
    """The figures share a row, where there is room."""
    choices: Mapping[tuple[str, str], "Section"] = field(default_factory=dict)
    """What to show for each treatment and place that the reader may choose."""


@dataclass(frozen=True)
class Summary:
    title: str
    answer: str
    trust: str
    """What it assumes, and so how far to rely on it."""
    warnings: Sequence[str]
    """A page words them plainly at its top, and gives them in full at its end."""
    source: str
    table: Table | None = None
    """For a notebook."""
    details: Sequence[str] = ()
    """For the analyst, at the page's end."""
    tiles: Sequence[Tile] = ()
    period: str = ""
    """A log's step, such as 1d, by which its warnings are worded."""

    @property
    def doubts(self) -> list[str]:
        return plain_words(self.warnings, self.period)


def render(template: str, summary: Summary, sections: Sequence[Section] = ()) -> str:
    chooser, source = script("choose.js")
    today = day(datetime.now(UTC).date().isoformat())
    values = {"script": chooser, "script_source": source, "today": today}
    return str(draw(template, summary=summary, sections=sections, **values))

"""Tables on a terminal, and in files. Users' text stays text in both."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from causecast.errors import Note
from causecast.exports import Rows
from causecast.wording import cell, printable


def say(text: str = "", style: str = "") -> None:
    console = Console()
    console.print(Text(printable(text), style), soft_wrap=not console.is_terminal)


def show_warnings(notes: Iterable[str]) -> None:
    notes = list(notes)
    for note in notes:
        say(f"Warning: {note}", "yellow")
    if notes:
        say()


def show_table(rows: Rows, columns: Sequence[str] | None = None, places: int = 3) -> None:
    """Never cut or wrapped: a number that has lost a digit is worse than a long line."""
    if not rows:
        return say("(none)")
    rows = list(rows)
    cells = [_column(name, [row[name] for row in rows], places) for name in columns or rows[0]]
    header, *body = ("  ".join(line).rstrip() for line in zip(*cells, strict=True))
    Console().print(Text(header, "bold"), soft_wrap=True)
    return print("\n".join(body))


def show_tables(tables: Mapping[str, Rows], places: int = 3) -> None:
    """Those that have rows, each under its title."""
    for title, rows in tables.items():
        if rows:
            say()
            say(title, "bold")
            show_table(rows, places=places)


def note_records(notes: Iterable[Note]) -> list[dict[str, str]]:
    return [{"reason": note.reason, "message": str(note)} for note in notes]


def _column(name: str, values: list[Any], places: int) -> list[str]:
    texts = [name, *(cell(value, places) for value in values)]
    width = max(map(cell_len, texts))
    is_text = any(isinstance(value, str | bool) for value in values)
    gaps = [" " * (width - cell_len(text)) for text in texts]
    return [text + gap if is_text else gap + text for text, gap in zip(texts, gaps, strict=True)]

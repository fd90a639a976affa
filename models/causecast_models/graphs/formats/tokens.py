"""The words and punctuation of a graph's text, with errors that give the line."""

import re
from typing import NamedTuple

from causecast_models.errors import InvalidInput, quote

_SKIPPED = r"\s+|//[^\n]*|/\*.*?(?:\*/|\Z)|(?<![^\n])\#[^\n]*"


class Token(NamedTuple):
    kind: str
    text: str
    offset: int


class Tokens:
    def __init__(self, text: str, punctuation: str, word: str) -> None:
        pattern = rf'{_SKIPPED}|"(?P<string>(?:[^"\\]|\\.)*+)(?:"|\\?\Z)'
        pattern += rf"|(?P<mark>{punctuation})|(?P<word>{word})|(?P<stray>.)"
        self._text = text
        self._tokens = (
            Token(match.lastgroup, match[match.lastgroup], match.start())
            for match in re.finditer(pattern, text, re.DOTALL)
            if match.lastgroup
        )
        self._last = self._next = Token("", "", 0)
        self._advance()

    def __bool__(self) -> bool:
        return self._next.kind != "end"

    def accept(self, *choices: str) -> str:
        """Take the next if it is one of these, unquoted and in any case."""
        if self._next.kind in ("mark", "word") and self._next.text.lower() in choices:
            return self._advance().text.lower()
        return ""

    def expect(self, *choices: str) -> str:
        if found := self.accept(*choices):
            return found
        raise self._unexpected(" or ".join(map(quote, choices)))

    def name(self) -> str:
        if self._next.kind == "string":
            return re.sub(r'\\(["\\])', r"\1", self._advance().text.replace("\\\n", ""))
        if self._next.kind == "word":
            return self._advance().text
        raise self._unexpected("a name")

    def skip_past(self, mark: str) -> None:
        while not self.accept(mark):
            if not self:
                raise self._unexpected(quote(mark))
            self._advance()

    def error(self, complaint: str) -> InvalidInput:
        line = self._text.count("\n", 0, self._last.offset) + 1
        return InvalidInput("INVALID_GRAPH_FILE", f"Line {line}: {complaint}.", field="graph")

    def _unexpected(self, wanted: str) -> InvalidInput:
        found = quote(self._next.text) if self else "the end of the file"
        self._advance()
        return self.error(f"{wanted} was expected, not {found}")

    def _advance(self) -> Token:
        self._last, self._next = self._next, next(self._tokens, Token("end", "", len(self._text)))
        return self._last


def quoted(name: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", name) + '"'

"""The words and punctuation of a graph's text, with errors that give the line."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from causecast_models.errors import InvalidInput, quote
from causecast_models.progress import checkpoint

_SKIPPED = r"\s+|//[^\n]*|/\*.*?(?:\*/|\Z)|(?<![^\n])\#[^\n]*"
_ANGLES = re.compile("[<>]")


class Token(NamedTuple):
    kind: str
    text: str
    offset: int


class Tokens:
    def __init__(self, text: str, punctuation: str, word: str, *, is_dot: bool = False) -> None:
        """In DOT, a `#` anywhere starts a comment, and <...> is a string, which may nest."""
        pattern = rf'{_SKIPPED}|"(?P<string>(?:[^"\\]|\\.)*+)(?:"|\\?\Z)'
        pattern += rf"|(?P<mark>{punctuation})|(?P<word>{word})"
        pattern += r"|\#[^\n]*|(?P<html><)" if is_dot else ""
        self._text = text
        self._tokens = _scan(text, re.compile(rf"{pattern}|(?P<stray>.)", re.DOTALL))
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
            parts = [self._advance().text]
            while self.accept("+"):
                if self._next.kind != "string":
                    raise self._unexpected("a quoted name")
                parts.append(self._advance().text)
            return re.sub(r'\\(?:(["\\])|\r?\n)', r"\1", "".join(parts))
        if self._next.kind in ("word", "html"):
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


def _scan(text: str, pattern: re.Pattern[str]) -> Iterator[Token]:
    position = 0
    while match := pattern.match(text, position):
        checkpoint()
        position, kind = match.end(), match.lastgroup
        if kind == "html":
            depth = 1
            while depth and (angle := _ANGLES.search(text, position)):
                checkpoint()
                position, depth = angle.end(), depth + (1 if angle[0] == "<" else -1)
            inside = text[match.end() : position - 1]
            yield Token("stray" if depth else kind, "<" if depth else inside, match.start())
        elif kind:
            yield Token(kind, match[kind], match.start())


def quoted(name: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", name) + '"'

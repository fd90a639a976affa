"""A refusal's remedies, as choices. Refusals name them as a Python caller would write them."""

import ast
import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from causecast.errors import Error
from causecast.transport.uploads import FILE_OPTIONS
from causecast.wording import capital, listed, sentences

FILE_KEYWORDS = (*FILE_OPTIONS, "sheet")
LEAVE_OUT = "leave_out"
"""No call has this option. It unticks a covariate."""
WORDS = {
    ("date_order", "dmy"): "The day comes first, as in 31/12",
    ("date_order", "mdy"): "The month comes first, as in 12/31",
    ("decimal", "."): "A point marks decimals, as in 1,234.5",
    ("decimal", ","): "A comma marks decimals, as in 1.234,5",
    ("missing", "drop"): "Leave out the rows that have gaps",
    ("missing", "impute"): "Keep every row, and estimate the missing values",
    ("missing", "indicator"): "Keep every row, and mark the gaps",
    ("cumulative", "True"): "They are running totals",
    ("cumulative", "False"): "Each is its own count",
    ("independent", "True"): "Each row stands on its own",
    ("randomized", "True"): "Chance alone decided who was treated",
    ("unbalanced", "keep"): "Use whatever times each unit has",
    ("unbalanced", "drop"): "Leave out the units that have gaps",
}
PHRASES = {
    "sheet": "Read {}",
    LEAVE_OUT: "Do not adjust for {}",
    "baseline": "{} came before the treatment",
    "categorical": "Read {} as categories",
    "numeric": "Read {} as amounts",
    "method": "Use the method called {}",
    "entry": "Each row begins at its {}",
    "strata": "Chance decided within each {}",
    "cluster": "Rows with the same {} belong together",
}
_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_SEVERAL = rf"{_QUOTED}(?:(?:,| or|, or) {_QUOTED})*"
_ASSIGNED = re.compile(rf"\b(\w+)=(True|False|{_QUOTED}|\[[^\]]*\]|\{{[^}}]*\}})")
_OFFERED = re.compile(rf"\b(\w+)(?:[,:]|, such as)? ({_SEVERAL})")
_LEFT_OUT = re.compile(rf"[Ll]eave out ({_SEVERAL})")
_CANDIDATES = re.compile(rf"(?:Did you mean|Choose from|has the sheets|archive holds) ({_SEVERAL})")


class Remedy(NamedTuple):
    keyword: str
    value: Any

    @property
    def encoded(self) -> str:
        return json.dumps(self)

    @property
    def words(self) -> str:
        if self.keyword == "na_values" and isinstance(self.value, dict):
            parts = [
                f"in {name}, {listed([str(code) for code in codes])} means missing"
                if codes and isinstance(codes, list)
                else f"the values of {name} are real"
                for name, codes in self.value.items()
            ]
            return capital("; ".join(parts))
        names = listed(list(map(str, self.value))) if isinstance(self.value, list) else self.value
        phrase = PHRASES.get(self.keyword, f"Use {{}} as the {self.keyword.replace('_', ' ')}")
        return WORDS.get((self.keyword, str(self.value))) or phrase.format(names)


def remedies(error: Error, keywords: Collection[str]) -> list[Remedy]:
    """Those that set one of `keywords`."""
    found = {one.encoded: one for one in _named(error) if one.keyword in keywords}
    return list(found.values())


def finding(error: Error, choices: Collection[Remedy]) -> str:
    """Choices take the place of the advice, which follows the first sentence."""
    return sentences(error.message)[0] if choices else error.message


def mentions(error: Error, keyword: str) -> bool:
    """Whether it names this option, and does not only use the same word."""
    lead = "" if "_" in keyword else "(?:as|give|pass|say|with) "
    return bool(re.search(rf"(?i)\b{lead}{keyword}\b", error.message))


def _named(error: Error) -> Iterator[Remedy]:
    advice = " ".join(sentences(error.message)[1:])
    lists = [
        *_OFFERED.findall(advice),
        *((LEAVE_OUT, one) for one in _LEFT_OUT.findall(advice)),
        *((error.field, one) for one in _CANDIDATES.findall(error.message)),
    ]
    written = [(keyword, one) for keyword, values in lists for one in re.findall(_QUOTED, values)]
    for keyword, literal in written + _ASSIGNED.findall(error.message):
        with suppress(ValueError, SyntaxError, TypeError):
            # Only literals are read, and they are sent on as JSON.
            yield Remedy(keyword, json.loads(json.dumps(ast.literal_eval(literal))))

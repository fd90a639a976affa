"""Covariate terms such as `age^2`, `log(pay)`, `educ:re74` and `re74==0`. None is evaluated."""

import operator
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from causecast_models.errors import InvalidInput, quote
from causecast_models.tables import Table

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}
MAX_FACTORS = 4
MAX_LENGTH = 1_000


@dataclass(frozen=True)
class Factor:
    column: str
    operation: str = ""
    """Nothing, `^`, `log` or a comparison."""
    operand: str = ""
    """For a logarithm, any number that is added first."""

    def __str__(self) -> str:
        if self.operation == "log":
            return f"log({self.column}{self.operand and '+'}{self.operand})"
        return f"{self.column}{self.operation}{self.operand}"


Term = tuple[Factor, ...]
"""A product of factors."""


def parse_term(text: str, table: Table) -> Term:
    """A column's own name wins, even one that looks like a term."""
    parts = [text] if table.has(text) else text.split(":")
    if len(parts) > MAX_FACTORS or len(text) > MAX_LENGTH:
        raise invalid_term(text, f"has over {MAX_FACTORS} factors or {MAX_LENGTH:,} characters")
    return tuple(factor for part in parts for factor in _parse_part(part.strip(), table))


def columns_of(terms: Iterable[Term]) -> list[str]:
    """Each once, in order of first use."""
    return list(dict.fromkeys(factor.column for term in terms for factor in term))


def invalid_term(term: object, complaint: str) -> InvalidInput:
    return InvalidInput("INVALID_TERM", f"The term {quote(term)} {complaint}.", field="covariates")


def _parse_part(text: str, table: Table) -> list[Factor]:
    """A power of a logarithm is that many factors."""
    match = re.fullmatch(r"log(1p)?\((.+)\)(?:\s*\^\s*([1-9]))?", text)
    if table.has(text) or not match:
        return [_parse_factor(text, table)]
    column, shift = match[2].strip(), "1" if match[1] else ""
    if not (shift or table.has(column)) and (added := re.fullmatch(r"(.+)\+ *(\d*\.?\d+)", column)):
        column, shift = added[1].strip(), added[2]
    return [Factor(table.resolve(column, field="covariates"), "log", shift)] * int(match[3] or 1)


def _parse_factor(text: str, table: Table) -> Factor:
    match = re.fullmatch(r"(.+?)(\^|[=!<>]=|[<>])(.*)", text)
    if table.has(text) or not match:
        return Factor(table.resolve(text, field="covariates"))
    column, operation, operand = (part.strip() for part in match.groups())
    if operation == "^" and not re.fullmatch("[1-9]", operand):
        raise invalid_term(text, "needs a whole power from 1 to 9, as in 'age^2'")
    return Factor(table.resolve(column, field="covariates"), operation, operand.strip("'\""))

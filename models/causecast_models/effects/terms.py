"""Covariate terms such as `age^2`, `educ:re74` and `re74==0`. They are parsed, never evaluated."""

import operator
import re
from collections.abc import Callable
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
    """Nothing, `^` or a comparison."""
    operand: str = ""

    def __str__(self) -> str:
        return f"{self.column}{self.operation}{self.operand}"


Term = tuple[Factor, ...]
"""A product of factors."""


def parse_term(text: str, table: Table) -> Term:
    """A column's own name wins, even one that looks like a term."""
    parts = [text] if table.has(text) else text.split(":")
    if len(parts) > MAX_FACTORS or len(text) > MAX_LENGTH:
        raise invalid_term(text, f"has over {MAX_FACTORS} factors or {MAX_LENGTH:,} characters")
    return tuple(_parse_factor(part.strip(), table) for part in parts)


def invalid_term(term: object, complaint: str) -> InvalidInput:
    return InvalidInput("INVALID_TERM", f"The term {quote(term)} {complaint}.", field="covariates")


def _parse_factor(text: str, table: Table) -> Factor:
    match = re.fullmatch(r"(.+?)(\^|[=!<>]=|[<>])(.*)", text)
    if table.has(text) or not match:
        return Factor(table.resolve(text, field="covariates"))
    column, operation, operand = (part.strip() for part in match.groups())
    if operation == "^" and not re.fullmatch("[1-9]", operand):
        raise invalid_term(text, "needs a whole power from 1 to 9, as in 'age^2'")
    return Factor(table.resolve(column, field="covariates"), operation, operand.strip("'\""))

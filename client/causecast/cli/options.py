"""Options that many commands share."""

import csv
from typing import Annotated

from typer import Argument, BadParameter, Option

Text = str | None
Several = list[str] | None
File = Annotated[str, Argument(metavar="FILE", help="A table, or datasets/NAME.")]
Name = Annotated[str, Argument(metavar="NAME")]
DO = Option(metavar="NAME=VALUE", help="What is forced.")
ModelName = Annotated[str, Argument(metavar="MODEL", help="A model's name, or NAME@VERSION.")]
Extrapolate = Annotated[
    bool, Option("--extrapolate", help="Give numbers even where the data has no comparable case.")
]


def split(values: Several) -> list[str] | None:
    """`--covariates a,b --covariates c`. An item that holds a comma is quoted as in CSV."""
    if values is None:
        return None
    rows = csv.reader(values, skipinitialspace=True)
    return [item.strip() for row in rows for item in row if item.strip()]


def split_tiers(values: Several) -> list[list[str]]:
    return [split([tier]) or [] for text in values or () for tier in text.split("<")]


def pairs(values: Several, option: str) -> list[tuple[str, str]]:
    """`--do smoke=no,age=40`"""
    parts = [item.partition("=") for item in split(values) or ()]
    if not all(name and value for name, _, value in parts):
        raise BadParameter(
            """write NAME=VALUE, or '"NAME=A,B"' if it holds a comma.""", param_hint=option
        )
    return [(name.strip(), value.strip()) for name, _, value in parts]


def assignments(values: Several, option: str) -> dict[str, str]:
    return dict(pairs(values, option))


def numbers(values: Several, option: str, kind: type = float) -> list[float] | None:
    try:
        return [kind(item) for item in split(values) or ()] or None
    except ValueError:
        raise BadParameter("write numbers, as in 1,2.", param_hint=option) from None


def numbers_by_name(values: Several, option: str) -> dict[str, float]:
    try:
        return {name: float(value) for name, value in pairs(values, option)}
    except ValueError:
        raise BadParameter("write a number for each, as in a=2.", param_hint=option) from None

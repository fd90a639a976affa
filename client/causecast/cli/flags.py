"""A command's flags, from the table of its request's options."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from inspect import Parameter, Signature
from typing import Annotated, Any

import typer

from causecast.cli.options import assignments, numbers, numbers_by_name, pairs, split, split_tiers
from causecast.transport.options import Option, RequestOptions


@dataclass(frozen=True)
class Syntax:
    """How one form of option is typed."""

    kind: Any = list[str]
    parse: Callable[[Any, str], object] = lambda value, _: value
    """From what Typer read, and the flag's name, to what the Python method takes."""
    metavar: str | None = None
    hint: str = ""


def _items(values: list[str], _: str) -> object:
    return split(values)


def _treatments(values: list[str], _: str) -> object:
    return dict(item.partition("=")[::2] for item in split(values) or ())


def _lists(values: list[str], flag: str) -> object:
    lists: dict[str, list[str]] = {}
    for name, value in pairs(values, flag):
        lists.setdefault(name, []).append(value)
    return lists


SYNTAX = {
    "bool": Syntax(bool),
    "int": Syntax(int),
    "float": Syntax(float),
    **dict.fromkeys(["text", "names", "choice", "value"], Syntax(str)),
    "date": Syntax(str, metavar="DATE"),
    "table": Syntax(str, metavar="FILE"),
    "GraphSource": Syntax(str, hint="Give a stored graph, a file, or edges as in 'a->y,b->y'."),
    "Treatments": Syntax(parse=_treatments, hint="As in flyer,price=amount, or '' for none."),
    "list of int": Syntax(parse=partial(numbers, kind=int), metavar="NUMBERS"),
    "list of float": Syntax(parse=numbers, metavar="NUMBERS"),
    "list of text": Syntax(parse=_items, metavar="A,B"),
    "list of date": Syntax(parse=_items, metavar="DATES"),
    "list of table": Syntax(metavar="FILE"),
    "list of Edge": Syntax(parse=_items, metavar="EDGES", hint="As in 'a->b,b->c'."),
    "list of undirected": Syntax(parse=_items, metavar="EDGES", hint="As in 'a->b,b--c'."),
    "list of Tier": Syntax(parse=lambda values, _: split_tiers(values), hint="As in 'a<b,c<d'."),
    "map of text": Syntax(parse=assignments, metavar="NAME=VALUE"),
    "map of float": Syntax(parse=numbers_by_name, metavar="NAME=NUMBER"),
    "map of sign": Syntax(parse=assignments, metavar="NAME=SIGN", hint="As in income=+,debt=-."),
    "map of Values": Syntax(parse=_lists, metavar="NAME=VALUE", hint="Repeat a name for more."),
}


class Flags:
    """A group for `command`, which passes these options on as the Python method takes them.

    The method's arguments are required flags, apart from the optional ones. Its first, and any
    other that is `positional`, the command declares itself.
    """

    def __init__(self, table: RequestOptions, *positional: str) -> None:
        own = {table.arguments[0], *positional}
        self._options = [one for one in table.options if one.keyword not in own]
        self._options.sort(key=lambda one: one.keyword not in table.arguments)
        required = set(table.arguments) - set(table.optional)
        if "outcomes" in table.keywords():
            required.discard("outcome")
        self.__signature__ = Signature(
            [_parameter(one, one.keyword in required) for one in self._options]
        )

    def __call__(self, **given: Any) -> dict[str, Any]:
        for option in self._options:
            if (value := given[option.keyword]) is not None:
                given[option.keyword] = SYNTAX[option.form].parse(value, _flag(option))
        return given


def _parameter(option: Option, is_required: bool) -> Parameter:
    """A flag that is not given is None, so that the server's default applies."""
    syntax, flag = SYNTAX[option.form], _flag(option)
    names = [flag, flag[1:]] if len(option.keyword) == 1 else [flag]
    if option.form == "bool":
        names = [f"{flag}/--no-{flag[2:]}"]
    summary = f"{option.help} {syntax.hint}".strip()
    if (default := option.default) is not None:
        items = default if isinstance(default, tuple) else [default]
        summary += f"  [default: {flag[2:] if default is True else ','.join(map(str, items))}]"
    declaration = typer.Option(*names, help=summary, metavar=syntax.metavar)
    return Parameter(
        option.keyword,
        Parameter.KEYWORD_ONLY,
        default=Parameter.empty if is_required else None,
        annotation=Annotated[syntax.kind | None, declaration],
    )


def _flag(option: Option) -> str:
    return "--" + option.keyword.replace("_", "-")

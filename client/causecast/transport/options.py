"""Keyword options, turned into a request by the tables that are generated from the contract."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from causecast.arguments import reject_unknown, settings, text, texts
from causecast.errors import Error
from causecast.transport.connection import Connection
from causecast.transport.graph_options import graph_source, to_edges, to_tiers
from causecast.transport.uploads import FILE_OPTIONS, Inputs


@dataclass(frozen=True)
class Option:
    keyword: str
    path: str
    """Its field in the request, such as `options.caliper`."""
    form: str
    """What it holds: a key of `CONVERTERS`, or of `UPLOADERS` for tables."""
    help: str
    default: object
    """For the help alone, and None if it is empty or off. The server applies the defaults."""


@dataclass(frozen=True)
class RequestOptions:
    request: Callable[..., Any]
    arguments: tuple[str, ...]
    """The options that the Python method names in its signature, the table or model first."""
    optional: tuple[str, ...]
    """The arguments that may be left out."""
    options: tuple[Option, ...]

    def keywords(self, within: str = "") -> list[str]:
        """Of the options that are not arguments, and whose paths begin with `within`."""
        found = (option.keyword for option in self.options if option.path.startswith(within))
        return [keyword for keyword in found if keyword not in self.arguments]

    def check(self, keywords: Iterable[str]) -> None:
        reads_files = any(option.form in UPLOADERS for option in self.options)
        reject_unknown(keywords, [*self.keywords(), *FILE_OPTIONS * reads_files])

    @contextmanager
    def asking(
        self, connection: Connection, options: Mapping[str, Any], **arguments: object
    ) -> Iterator[Any]:
        """The request of a call that starts no job. Small tables go in its `files`, and larger
        ones are stored until the block ends."""
        self.check(options)
        with Inputs(connection, options, for_job=False, inline=True) as inputs:
            request = self.to_request({**options, **arguments}, inputs)
            if inputs.files:
                request.MergeFrom(self.request(files=inputs.files))
            yield request

    def to_request(self, given: Mapping[str, Any], inputs: Inputs) -> Any:
        """None leaves an option unset. Tables are uploaded last, so that a mistake wastes none."""
        request = self.request()
        for option in sorted(self.options, key=lambda option: option.form in UPLOADERS):
            if (value := given.get(option.keyword)) is None:
                continue
            if option.form in UPLOADERS:
                value = UPLOADERS[option.form](inputs, value)
            try:
                request.MergeFrom(self.request(**_fields(option, value)))
            except (TypeError, ValueError, OverflowError) as error:
                message = f"{option.keyword} cannot be {value!r}: {error}"
                raise Error.invalid("INVALID_OPTION", message, option.keyword) from None
        return request


def _fields(option: Option, value: Any) -> dict[str, Any]:
    """The value as a request's constructor takes it, such as `{"options": {"caliper": 0.2}}`."""
    if option.form not in UPLOADERS:
        value = CONVERTERS[option.form](value, option.keyword)
    for name in reversed(option.path.split(".")):
        value = {name: value}
    return dict(value)


def _name(value: Any, keyword: str) -> str:
    """A column's label may be a number or a tuple. Dates may be spread over several columns."""
    if isinstance(value, str | tuple) or not isinstance(value, Collection):
        return text(value)
    if keyword not in ("date_column", "time"):
        raise TypeError("it takes one name")
    return ",".join(texts(value))


def _numbers(value: object, _: str) -> list[object]:
    return list(value) if isinstance(value, Iterable) else [value]


def _treatments(value: Any, _: str) -> dict[str, object]:
    kinds = value if isinstance(value, Mapping) else dict.fromkeys(texts(value))
    return {"kinds": {text(name): text(kind) for name, kind in kinds.items()}}


def _signs(value: object, keyword: str) -> dict[str, str]:
    signs = settings(value, keyword)
    return {name: {"1": "+", "-1": "-"}.get(sign, sign) for name, sign in signs.items()}


def _lists(value: Any, _: str) -> dict[str, object]:
    if not isinstance(value, Mapping):
        raise TypeError("it maps names to lists")
    return {text(name): {"values": texts(values)} for name, values in value.items()}


UPLOADERS: dict[str, Callable[[Inputs, Any], object]] = {
    "table": lambda inputs, table: inputs.name(table),
    "list of table": lambda inputs, tables: inputs.names(tables),
}


def _numbers_by_name(values: Any, keyword: str) -> dict[str, float]:
    return {name: float(value) for name, value in settings(values, keyword).items()}


CONVERTERS: dict[str, Callable[[Any, str], object]] = {
    **dict.fromkeys(["bool", "int", "float"], lambda value, _: value),
    **dict.fromkeys(["value", "date"], lambda value, _: text(value)),
    **dict.fromkeys(["list of int", "list of float"], _numbers),
    **dict.fromkeys(["list of text", "list of date"], lambda value, _: texts(value)),
    "text": _name,
    "names": lambda value, _: ",".join(texts(value)),
    "choice": lambda value, _: text(value).lower(),
    "GraphSource": lambda value, _: graph_source(value),
    "Treatments": _treatments,
    "list of Edge": lambda value, keyword: list(to_edges(value, keyword)),
    "list of undirected": lambda value, keyword: list(to_edges(value, keyword, pair="--")),
    "list of Tier": lambda value, _: to_tiers(value),
    "map of text": settings,
    "map of float": _numbers_by_name,
    "map of sign": _signs,
    "map of Values": _lists,
}
"""For each form, from a value and its keyword to what the field holds."""

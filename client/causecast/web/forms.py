"""The form that says which column is which. Its fields and their help come from the contract."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from starlette.datastructures import QueryParams

from causecast.calls.generated import COMMANDS
from causecast.errors import Error
from causecast.exports import Rows
from causecast.transport.generated.forecasts import TRAIN_FORECASTER
from causecast.transport.options import Option, RequestOptions
from causecast.transport.uploads import Dataset
from causecast.web.remedies import Remedy
from causecast.web.visits import number
from causecast.wording import capital

QUESTIONS = {
    "forecast": "What comes next?",
    "effect": "What did a treatment do?",
    "arms": "Which of several treatments is best?",
    "dose-response": "How much is best?",
    "impact": "What changed after it began?",
    "survival": "Did it change how long things take?",
    "instrument": "What did it do, given a nudge?",
    "discontinuity": "What happens at a cutoff?",
}
KINDS = {"forecast": TRAIN_FORECASTER} | {c[0]: c[2] for c in COMMANDS if c[0] in QUESTIONS}
FIRST = {
    "forecast": "date_column location_column event_type_column count_column outcome horizon "
    "period treatments locations edges name",
    "effect": "treatment outcome covariates randomized",
    "arms": "treatment control outcome covariates randomized",
}
"""The fields that are shown at once. By default, those that the Python method names."""
LABELS = {
    "date_column": ("Date", "When each row happened."),
    "location_column": ("Place", "Where it happened. Leave it out for one series."),
    "event_type_column": ("Kind of event", "Leave it out if there is only one kind."),
    "count_column": ("Count or amount", "Leave it out if each row is one event."),
    "period": ("Step", "Such as 1d, 1w or 1mo. By default a day, or the file's own step."),
    "treatments": (
        "What you can change",
        "Kinds of event, as in patrol, price=amount. By default, all the others.",
    ),
    "locations": ("File of places", "With lat and lon, for a map."),
    "edges": ("File of neighbours", "With source and target."),
    "name": ("Name", "A name in use gets a new version."),
    "covariates": (
        "Adjust for",
        "Whatever came before the treatment, and may sway both it and the outcome.",
    ),
}
FORECAST_LABELS = {
    "outcome": ("What to forecast", "A kind of event, or a column of numbers."),
    "horizon": ("Steps ahead", "How many days, weeks or months to forecast."),
}
COLUMNS = {"treatment", "outcome", "unit", "time", "event", "running", "weights", "cluster", "by"}
SEVERAL_COLUMNS = {"covariates", "instruments"}
TYPED = {
    "int",
    "float",
    "text",
    "choice",
    "value",
    "date",
    "list of text",
    "list of date",
    "Treatments",
}
USUAL_NAMES = {
    "date_column": "date|time|day|week|month",
    "location_column": "location|place|region|district|area|city|state|store|shop|site",
    "event_type_column": "event_type|type|kind|category",
    "count_column": "count",
}


@dataclass(frozen=True)
class Field:
    keyword: str
    label: str
    help: str
    control: str
    """"menu", "ticks" or "text"."""
    choices: dict[str, str]
    """Each value with its words. For text they are only suggestions."""
    is_required: bool


def fields(
    design: str, columns: Rows, tables: Sequence[Dataset]
) -> tuple[list[Field], list[Field]]:
    """Those to show at once, and the rest."""
    kind = KINDS[design]
    every = {
        one.keyword: field
        for one in kind.options
        if (field := _field(design, one, columns, tables))
    }
    every.pop(kind.arguments[0], None)
    first = FIRST[design].split() if design in FIRST else kind.arguments[1:]
    return [every.pop(keyword) for keyword in first if keyword in every], list(every.values())


def _field(design: str, option: Option, columns: Rows, tables: Sequence[Dataset]) -> Field | None:
    keyword, is_forecast, kind = option.keyword, design == "forecast", KINDS[design]
    names, control = [column["name"] for column in columns], "menu"
    if option.form == "bool":
        choices = {"True": "Yes", "False": "No"}
    elif option.form == "table":
        choices = {table.name: table.name.partition("/")[2] for table in tables}
    elif is_forecast and keyword == "outcome":
        labels = [
            one
            for column in columns
            if re.fullmatch(USUAL_NAMES["event_type_column"], column["name"], re.I)
            for one in re.findall(r"'([^']+)'", column["summary"])
        ]
        amounts = [column["name"] for column in columns if column["type"] == "number"]
        control, choices = "text", {name: name for name in labels or amounts}
    elif option.form == "text" and (keyword in COLUMNS or keyword.endswith("_column")):
        choices = {name: name for name in names}
    elif option.form == "list of text" and keyword in SEVERAL_COLUMNS:
        control, choices = "ticks", {name: name for name in names}
    elif option.form in TYPED:
        control, choices = "text", {}
    else:
        return None
    labelled = LABELS | (FORECAST_LABELS if is_forecast else {})
    label, advice = labelled.get(keyword, (capital(keyword.replace("_", " ")), option.help))
    is_required = keyword in kind.arguments and (
        keyword not in kind.optional or keyword == "outcome"
    )
    return Field(keyword, label, advice, control, choices, is_required)


def guesses(design: str, columns: Rows, tables: Sequence[Dataset], name: str) -> QueryParams:
    """A first filling of the form, from the columns' names and types. `tables` came with it."""
    if design != "forecast":
        return QueryParams()
    found = {"horizon": "7", "name": name.rpartition("-")[0] or name}
    for column in reversed(columns):
        if column["type"] == "date":
            found["date_column"] = column["name"]
        elif column["type"] != "empty":
            found |= {
                k: column["name"]
                for k, usual in USUAL_NAMES.items()
                if re.fullmatch(usual, column["name"], re.I)
            }
    for table in tables:
        found["edges" if {"source", "target"} <= set(table.columns) else "locations"] = table.name
    return QueryParams(found)


def settled(form: QueryParams) -> list[Remedy]:
    """The remedies that have been chosen so far."""
    try:
        return [
            Remedy(str(keyword), value)
            for keyword, value in map(json.loads, form.getlist("remedy"))
        ]
    except (ValueError, TypeError, RecursionError):
        raise Error.invalid("INVALID_OPTION", "That remedy is not understood.", "remedy") from None


def to_options(kind: RequestOptions, form: QueryParams) -> dict[str, Any]:
    """As the Python method takes them. A blank field leaves the default."""
    options = {
        one.keyword: _value(one, form) for one in kind.options if form.get(one.keyword, "").strip()
    }
    for keyword, value in settled(form):
        before = options.get(keyword)
        if isinstance(before, dict) and isinstance(value, dict):
            options[keyword] = before | value
        else:
            options[keyword] = (
                before + value if isinstance(before, list) and isinstance(value, list) else value
            )
    return options


def _value(option: Option, form: QueryParams) -> Any:
    written = form[option.keyword]
    items = [item.strip() for item in written.split(",") if item.strip()]
    if option.form in ("int", "float"):
        return (
            number(form, option.keyword, int)
            if option.form == "int"
            else number(form, option.keyword, float)
        )
    if option.form == "Treatments":
        return dict(item.partition("=")[::2] for item in items)
    if option.form.startswith("list of"):
        return form.getlist(option.keyword) if option.keyword in SEVERAL_COLUMNS else items
    return written == "True" if option.form == "bool" else written

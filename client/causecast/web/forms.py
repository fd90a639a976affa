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
    "period name treatments timing locations edges",
    "effect": "treatment outcome covariates randomized",
    "arms": "treatment control outcome covariates randomized",
}
"""The fields that are shown at once. By default, those that the Python method names."""
LABELS = {
    "date_column": ("Date", "When each row happened."),
    "location_column": ("Place", "Where it happened. Leave it out for one series."),
    "event_type_column": ("Kind of event", "Leave it out if there is only one kind."),
    "count_column": ("Count or amount", "Leave it out if each row is one event."),
    "forecast outcome": ("What to forecast", "A kind of event, or a column of numbers."),
    "forecast horizon": ("Steps ahead", "How many days, weeks or months to forecast."),
    "period": ("Step", "By default a day, or the file's own step."),
    "treatments": ("What you can change", "To ask what-if about. With none, it only forecasts."),
    "timing": ("When those are decided", "Leave it out if they differ, or you are unsure."),
    "locations": ("File of places", "With lat and lon, for a map."),
    "edges": ("File of neighbours", "With source and target, for effects that spill over."),
    "name": ("Name", "A name in use gets a new version."),
    "running": ("Score", "The column that the cutoff is on, such as a test's mark."),
    "randomized": ("Was it a trial?", "Yes if chance alone decided who was treated."),
    "treated_level": (
        "Which value is the treatment?",
        "If the column is not 0 and 1, or yes and no.",
    ),
    "effect outcome": ("Outcome", "The column that the treatment may change."),
    "covariates": ("Adjust for", "All that came first, and may sway both treatment and outcome."),
}
"""By keyword, or by design and keyword. Any other field has the contract's own words."""
MENUS = {
    "period": {"1h": "Hour", "1d": "Day", "1w": "Week", "1mo": "Month", "1y": "Year"},
    "timing": {"immediate": "In advance, as a price is", "lagged": "In response to events"},
}
COLUMNS = {"treatment", "outcome", "unit", "time", "event", "running", "weights", "cluster", "by"}
SEVERAL_COLUMNS = {"covariates", "instruments"}
TYPED = {"int", "float", "text", "choice", "value", "date", "list of text", "list of date"}
USUAL_NAMES = {
    "date_column": "date|time|day|week|month",
    "location_column": "location|place|region|district|area|city|state|store|shop|site",
    "event_type_column": "event_type|event|type|kind|category",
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
    is_first: bool
    """It shows without asking for more options."""


def fields(design: str, columns: Rows, tables: Sequence[Dataset], form: QueryParams) -> list[Field]:
    """Those to show at once come first."""
    kind, found = KINDS[design], []
    first = FIRST[design].split() if design in FIRST else kind.arguments
    ordered = sorted(kind.options, key=lambda one: [*first, one.keyword].index(one.keyword))
    for option in ordered:
        keyword = option.keyword
        control, choices = _control(option, columns, tables)
        if design == "forecast" and keyword in ("outcome", "treatments"):
            control = "text" if keyword == "outcome" else "ticks"
            choices = _event_types(columns, form, with_amounts=keyword == "treatments")
        own = capital(keyword.replace("_", " ")), option.help
        words = LABELS.get(f"{design} {keyword}") or LABELS.get(keyword, own)
        is_required = keyword == "outcome" or keyword in set(kind.arguments) - set(kind.optional)
        if control and keyword != kind.arguments[0]:
            found.append(Field(keyword, *words, control, choices, is_required, keyword in first))
    return found


def _control(
    option: Option, columns: Rows, tables: Sequence[Dataset]
) -> tuple[str, dict[str, str]]:
    """There is none for an option that needs more than a line of text."""
    keyword, names = option.keyword, {column["name"]: column["name"] for column in columns}
    if option.form == "bool":
        return "menu", {"True": "Yes", "False": "No"}
    if option.form == "table":
        return "menu", {table.name: table.name.partition("/")[2] for table in tables}
    if keyword in MENUS:
        return "menu", MENUS[keyword]
    if option.form == "text" and (keyword in COLUMNS or keyword.endswith("_column")):
        return "menu", names
    if option.form == "list of text" and keyword in SEVERAL_COLUMNS:
        return "ticks", names
    return "text" if option.form in TYPED else "", {}


def _event_types(columns: Rows, form: QueryParams, *, with_amounts: bool) -> dict[str, str]:
    """The commonest labels of the column of types or, in a wide table, the columns of numbers."""
    found = {}
    for name, kind, summary in ((one["name"], one["type"], one["summary"]) for one in columns):
        if name == form.get("event_type_column"):
            return {label: label for label in re.findall(r"'([^']+)'", summary)}
        if kind in ("number", "yes or no") and name != form.get("location_column"):
            is_amount = with_amounts and kind == "number"
            found[name + "=amount" * is_amount] = name + ", as an amount" * is_amount
    return found


def guesses(columns: Rows, tables: Sequence[Dataset], name: str) -> QueryParams:
    """A forecaster's form, filled from the columns' names and types. `tables` came with them."""
    found = {"horizon": "7", "name": name}
    for column in reversed(columns):
        for keyword, usual in USUAL_NAMES.items():
            is_date = (keyword, column["type"]) == ("date_column", "date")
            if is_date or re.fullmatch(usual, column["name"], re.IGNORECASE):
                found[keyword] = column["name"]
    for table in tables:
        found["edges" if {"source", "target"} <= set(table.columns) else "locations"] = table.name
    return QueryParams(found)


def settled(form: QueryParams) -> list[Remedy]:
    """The remedies that have been chosen so far."""
    try:
        return [Remedy(str(key), value) for key, value in map(json.loads, form.getlist("remedy"))]
    except (ValueError, TypeError, RecursionError):
        raise Error.invalid("INVALID_OPTION", "That remedy is not understood.", "remedy") from None


def to_options(kind: RequestOptions, form: QueryParams) -> dict[str, Any]:
    """As the Python method takes them. A remedy adds to a list or a mapping."""
    options = {option.keyword: _value(option, form) for option in kind.options}
    if options.get("timing"):
        options["timing"] = dict.fromkeys(options["treatments"], options["timing"])
    for keyword, value in settled(form):
        before = options.get(keyword)
        if isinstance(before, dict) and isinstance(value, dict):
            before.update(value)
        elif isinstance(before, list) and isinstance(value, list):
            before.extend(value)
        else:
            options[keyword] = value
    return {keyword: value for keyword, value in options.items() if value is not None}


def _value(option: Option, form: QueryParams) -> Any:
    """A blank field leaves the default, but no treatments means none."""
    keyword, written = option.keyword, form.get(option.keyword, "")
    items = [item.strip() for one in form.getlist(keyword) for item in one.split(",")]
    if option.form == "Treatments":
        return dict(item.partition("=")[::2] for item in items if item)
    if not written.strip():
        return None
    if option.form in ("int", "float"):
        return number(form, keyword, int if option.form == "int" else float)
    if option.form.startswith("list of"):
        return form.getlist(keyword) if keyword in SEVERAL_COLUMNS else list(filter(None, items))
    return written == "True" if option.form == "bool" else written

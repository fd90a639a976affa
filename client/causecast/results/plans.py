"""Plans, costs and amounts as Python users write them, turned into messages."""

from collections.abc import Collection, Iterable, Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeAlias

from causecast.arguments import text, texts
from causecast.errors import Error
from causecast.transport.connection import build
from causecast.transport.records import to_rows
from causecast.v1 import forecasts_pb2 as pb

if TYPE_CHECKING:
    import pandas as pd

Plan: TypeAlias = "Mapping[str, Any] | pd.DataFrame | list[dict[str, Any]]"
Costs: TypeAlias = "float | Mapping[Any, Any] | pd.Series[float] | pd.DataFrame"
Values: TypeAlias = Iterable[float] | Mapping[str, Iterable[float]]

_NAMES = ("treatment", "location", "start", "end")
_PLAN = (
    "A plan maps each treatment to its places, or an amount to its value at each. Or it is a frame "
    "of treatment, location, start and end, and for an amount value, change or percent."
)
_COSTS = (
    "costs is a number, maps places or treatments to their costs, or is a frame of cost and any of "
    "treatment, location and per_unit."
)


def to_interventions(plan: Plan, model: pb.Forecaster) -> list[pb.Intervention]:
    """A plan's own answer, `attrs["plan"]`, can be given back, so its `usual` is passed over."""
    rows: Any = to_rows(plan) if hasattr(plan, "columns") else plan  # type: ignore[arg-type]
    if isinstance(plan, Mapping):
        rows = [row for name, where in plan.items() for row in _steps(text(name), where, model)]
    known = {*pb.Intervention.DESCRIPTOR.fields_by_name, "usual"}
    return [
        build(pb.Intervention, **{name: one for name, one in row.items() if name != "usual"})
        for row in _checked(rows, known, _PLAN, "interventions")
    ]


def to_costs(costs: "Costs | None", treatments: list[str], per_unit: bool) -> list[pb.Cost]:
    """A key is a treatment if it is one of those being ranked, and otherwise a place."""
    given: Any = {} if costs is None else costs
    if hasattr(given, "columns"):
        rows = to_rows(given)
    elif hasattr(given, "items"):
        rows = []
        for key, cost in given.items():
            if hasattr(cost, "items"):
                rows += [{"treatment": key, "location": p, "cost": c} for p, c in cost.items()]
            else:
                rows.append(
                    {"treatment" if text(key) in treatments else "location": key, "cost": cost}
                )
    else:
        rows = [{"cost": given}]
    rows = _checked(rows, pb.Cost.DESCRIPTOR.fields_by_name, _COSTS, "costs")
    if per_unit and all(row.get("treatment") or row.get("location") for row in rows):
        rows.append({"cost": 1})
    if any(row.get("cost") is None for row in rows):
        raise Error.invalid("INVALID_OPTION", f"A cost is missing. {_COSTS}", "costs")
    return [build(pb.Cost, **{"per_unit": per_unit} | row) for row in rows]


def to_values(
    values: Values | None, names: list[str], model: pb.Forecaster
) -> dict[str, pb.Amounts]:
    """One list stands for each amount among the treatments named."""
    if values is None:
        return {}
    amounts = [name for name in names if is_amount(model, name)] or names
    lists = values if isinstance(values, Mapping) else dict.fromkeys(amounts, listed(values))
    return {text(name): build(pb.Amounts, values=listed(one)) for name, one in lists.items()}


def listed(values: Any) -> list[Any]:
    """One number, or several."""
    return list(values) if isinstance(values, Iterable) else [values]


def is_amount(model: pb.Forecaster, treatment: str) -> bool:
    kinds = model.options.treatments.kinds
    return any(kinds[name] == "amount" and name.lower() == treatment.lower() for name in kinds)


def _steps(treatment: str, where: Any, model: pb.Forecaster) -> list[dict[str, Any]]:
    if is_amount(model, treatment) and isinstance(where, str | Real):
        places = [one for one in model.locations if one not in model.new_locations]
        where = dict.fromkeys(places, where)
    if isinstance(where, Mapping) or (is_amount(model, treatment) and hasattr(where, "items")):
        return [{"treatment": treatment, "location": p} | _setting(one) for p, one in where.items()]
    return [{"treatment": treatment, "location": place} for place in texts(where)]


def _setting(amount: object) -> dict[str, object]:
    """A number is the value to set. The text "+2" is a change, and "-10%" is one in percent."""
    if not isinstance(amount, str):
        return {"value": amount}
    written = amount.strip()
    is_change, is_percent = written.startswith(("+", "-")), written.endswith("%")
    try:
        number = float(written.removesuffix("%"))
        if is_change or not is_percent:
            return {"percent" if is_percent else "change" if is_change else "value": number}
    except ValueError:
        pass
    message = (
        f"{amount!r} is no amount. Write a value, as in 1.99, or a change, as in '+2' or '-10%'."
    )
    raise Error.invalid("INVALID_OPTION", message, "interventions")


def _checked(rows: Any, known: Collection[str], message: str, field: str) -> list[dict[str, Any]]:
    """With names and dates as text."""
    if not isinstance(rows, list) or not all(
        isinstance(row, Mapping) and set(row) <= set(known) for row in rows
    ):
        raise Error.invalid("INVALID_OPTION", message, field)
    return [
        {name: text(one) if name in _NAMES else one for name, one in row.items()} for row in rows
    ]

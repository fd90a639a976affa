"""A plan as a page's address holds it. The form's own action is in plain keys, and each earlier one
is a query within the key `also`."""

from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlencode

import pandas as pd
from starlette.datastructures import QueryParams

from causecast.errors import Error
from causecast.results.forecaster import Forecaster
from causecast.web.visits import number
from causecast.wording import listed

SETTINGS = {"percent": "Change by %", "change": "Change by", "value": "Set to"}


@dataclass(frozen=True)
class Action:
    """One treatment at some places."""

    treatment: str
    places: list[str]
    how: str = ""
    """For an amount, one of `SETTINGS`."""
    amount: float | None = None

    @classmethod
    def of(cls, query: QueryParams, model: Forecaster) -> "Action":
        action = cls(query.get("treatment", ""), list(dict.fromkeys(query.getlist("place"))))
        if model.treatments.get(action.treatment) != "amount" or not action.places:
            return action
        if query.get("how") not in SETTINGS or (amount := number(query, "amount", float)) is None:
            raise Error.invalid("INVALID_OPTION", f"Say what {action.treatment} should be.")
        return replace(action, how=query["how"], amount=amount)

    @property
    def keys(self) -> dict[str, Any]:
        setting = {"how": self.how, "amount": self.amount} if self.how else {}
        return {"treatment": self.treatment, "place": self.places, **setting}

    @property
    def words(self) -> str:
        if not self.how:
            return f"{self.treatment} in {listed(self.places, 3)}"
        size = f"to {self.amount:g}" if self.how == "value" else f"{self.amount:+g}"
        return f"{self.treatment} {size}{'%' * (self.how == 'percent')} in {listed(self.places, 3)}"


@dataclass(frozen=True)
class Plan:
    actions: list[Action]
    periods: int

    @classmethod
    def of(cls, query: QueryParams, model: Forecaster) -> "Plan":
        actions = (Action.of(q, model) for q in [*map(QueryParams, query.getlist("also")), query])
        return cls([one for one in actions if one.treatment and one.places], length(query))

    def keys(self, *, is_open: bool = False) -> dict[str, Any]:
        """With `is_open`, every action is an earlier one, and the form is free for the next."""
        earlier = self.actions if is_open else self.actions[:-1]
        own = {} if is_open or not self.actions else self.actions[-1].keys
        also = [urlencode(action.keys, True) for action in earlier]
        return {"also": also, "place": [], "periods": self.periods, **own}

    def without(self, places: list[str]) -> "Plan":
        rest = (replace(a, places=[p for p in a.places if p not in places]) for a in self.actions)
        return replace(self, actions=[action for action in rest if action.places])

    def run(self, model: Forecaster, leads: int | None, versus: str) -> pd.DataFrame:
        steps = [
            {
                "treatment": one.treatment,
                "location": place,
                **({one.how: one.amount} if one.how else {}),
            }
            for one in self.actions
            for place in one.places
        ]
        return model.scenario(steps, periods=self.periods, leads=leads, versus=versus)


def length(query: QueryParams) -> int:
    return 1 if (periods := number(query, "periods", int)) is None else periods

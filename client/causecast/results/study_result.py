"""What the results of every design share."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from google.protobuf import message_factory

from causecast.exports import Rows
from causecast.results.result import Reportable
from causecast.transport.connection import Connection
from causecast.transport.records import to_frame
from causecast.v1.studies_pb2 import Captions
from causecast.wording import rounded


class StudyResult(Reportable):
    """Has every field of its message as an attribute: None if it is unset, and a frame if it is
    one of the `TABLES`. A design declares `class Result(StudyResult, message=pb.Result)`."""

    TABLES: ClassVar[Mapping[str, str]] = {}
    """The fields that are tables, with their titles. One with no title is not printed."""

    def __init__(self, connection: Connection, message: Any) -> None:
        super().__init__(connection, message)
        self._captions: Captions = message.captions
        self.name: str = message.name

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._message.DESCRIPTOR.fields_by_name:
            raise AttributeError(f"This study has no {name!r}.")
        if name not in self.TABLES:
            return self.to_dict()[name]
        row = self._message.DESCRIPTOR.fields_by_name[name].message_type
        frame = to_frame(message_factory.GetMessageClass(row), getattr(self._message, name))
        return vars(self).setdefault(name, frame)

    def __dir__(self) -> Iterable[str]:
        return {*super().__dir__(), *self._message.DESCRIPTOR.fields_by_name}

    @property
    def verdict(self) -> str:
        """The answer in plain words, in the caller's labels and units."""
        raise NotImplementedError

    @property
    def headline(self) -> str:
        return self.verdict

    @property
    def details(self) -> list[str]:
        """The method, the rows and the checks, a sentence each, for the analyst."""
        return []

    def printed_tables(self) -> dict[str, Rows]:
        """What a command prints below the details, by title, without any empty columns."""
        record = self.to_dict()
        return {t: _without_empty_columns(record[name]) for name, t in self.TABLES.items() if t}

    def saved_rows(self) -> Rows:
        """What `--output` writes as a table: the first of the `TABLES`."""
        rows: Rows = self.to_dict()[next(iter(self.TABLES))]
        return rows

    @property
    def _method(self) -> str:
        method: str = self._message.method
        return "learned models" if method == "learned" else method

    def _added_terms(self) -> list[str]:
        """For the details of a study of arms or doses that an earlier release stored."""
        terms = ", ".join(self._message.added_terms)
        return [f"These terms confound, and were added to the covariates: {terms}."] * bool(terms)

    def label(self, name: str) -> str:
        """What the caller calls a column or an arm. An outcome that has no label comes with the
        level that counts as the event, if one was named, and a ratio with its denominator."""
        is_outcome = name == getattr(self._message, "outcome", None)
        level = getattr(self._message, "event_level", "") if is_outcome else ""
        label = self._captions.labels.get(name, f"{name} = {level}" if level else name)
        per = getattr(self._message, "denominator", "") if is_outcome else ""
        return f"{label} / {self._captions.labels.get(per, per)}" if per else label

    def cause(self, *, is_amount: bool = False) -> str:
        """The treatment, with the level that counts as having it if one was named."""
        treatment, level = self._message.treatment, self._message.treated_level
        if is_amount:
            return f"{f'a rise of 1 {self.unit(treatment)}'.rstrip()} in {self.label(treatment)}"
        return " = ".join(self.label(name) for name in (treatment, level) if name)

    def unit(self, column: str) -> str:
        return self._captions.units.get(column, "")

    def caption(self, column: str) -> str:
        """For an axis or a heading, as in "weight gain (kg)"."""
        unit = self.unit(column)
        return f"{self.label(column)} ({unit})" if unit else self.label(column)

    @property
    def interval_name(self) -> str:
        return f"{100 * self._message.level:g}% interval"

    def change(self, effect: Any, column: str, *, is_chance: bool = False) -> str:
        """What follows a treatment's name in a verdict, as in "is estimated to raise weight by 2.4
        kg on average (95% interval 1.1 to 3.7)". `effect` has `estimate`, `std_error`, `ci_low`
        and `ci_high`. A change in the chance of an event is given in percentage points."""
        what = f"the chance of {self.label(column)}" if is_chance else self.label(column)
        scale, unit = (100, "percentage points") if is_chance else (1, self.unit(column))
        estimate, error = scale * effect.estimate, scale * effect.std_error
        limits = [scale * effect.ci_low, scale * effect.ci_high]
        if math.isinf(limits[1] - limits[0]):
            return f"has no clear effect on {what}: a change of any size fits the data"
        if limits[0] <= 0 <= limits[1]:
            low, high = (_limit(one, error) for one in limits)
            size = f"{rounded(estimate, error)} {unit}".rstrip()
            return (
                f"has no clear effect on {what}: the estimate is {size}, and anything from {low} "
                f"to {high} fits the data{self.detectable(effect, column, is_chance=is_chance)}"
            )
        least, most = (_limit(one, error) for one in sorted(map(abs, limits)))
        size = f"{rounded(abs(estimate), error)} {unit}".rstrip()
        return (
            f"is estimated to {'raise' if estimate > 0 else 'lower'} {what} by {size} on average "
            f"({self.interval_name} {least} to {most})"
        )

    def detectable(self, effect: Any, column: str, *, is_chance: bool = False) -> str:
        """The clause that follows a null result. Studies stored by earlier releases have none."""
        if not (size := getattr(effect, "detectable_effect", 0)):
            return ""
        amount = self.amount(size, column, is_chance=is_chance)
        return f"; a study like this could reliably detect only an effect of {amount} or more"

    def amount(self, size: float, column: str, *, is_chance: bool = False) -> str:
        """To two digits, with its unit."""
        size, unit = (100 * size, "percentage points") if is_chance else (size, self.unit(column))
        return f"{rounded(size, abs(size))} {unit}".rstrip()


def _without_empty_columns(rows: Rows) -> Rows:
    used = {name for row in rows for name, value in row.items() if value not in (None, "")}
    return [{name: value for name, value in row.items() if name in used} for row in rows]


def _limit(value: float, uncertainty: float) -> str:
    """With at least one digit of its own, since its side of zero decides the verdict."""
    return rounded(value, min(uncertainty, 10 * abs(value)) or uncertainty)

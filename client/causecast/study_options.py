"""The arguments of a study, and of an effect model."""

from typing import TypedDict

from causecast.arguments import Names, text, texts
from causecast.connection import build
from causecast.v1 import effects_pb2 as pb


class ColumnOptions(TypedDict, total=False):
    """`docs/effects.md` describes each."""

    categorical: Names | None
    treated_level: object
    drop_missing: bool


class StudyOptions(ColumnOptions, total=False):
    method: str | None
    estimand: str | None
    variance: str | None
    trim: float | None
    cluster: str | None
    weights: str | None
    by: str | None
    id_column: str | None
    checks: Names | None
    k: int | None
    replace: bool | None
    distance: str | None
    caliper: float | None
    caliper_scale: str | None
    exact: Names | None
    bias_correction: bool | None
    tie_tolerance: float | None


def columns(
    treatment: str, outcome: str | None, covariates: Names, given: ColumnOptions
) -> pb.Columns:
    return build(
        pb.Columns,
        treatment=text(treatment),
        outcome=text(outcome),
        covariates=texts(covariates),
        categorical=texts(given.get("categorical")),
        treated_level=text(given.get("treated_level")),
        drop_missing=given.get("drop_missing"),
    )


def study_options(given: StudyOptions) -> pb.StudyOptions:
    fields = {name: given.get(name) for name in pb.StudyOptions.DESCRIPTOR.fields_by_name}
    fields |= {name: text(fields[name]).lower() for name in ("method", "estimand", "distance")}
    fields |= {"checks": texts(given.get("checks")), "exact": texts(given.get("exact"))}
    return build(pb.StudyOptions, **fields)

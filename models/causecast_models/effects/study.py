"""The one driver of every study: read, audit, impute, fit, pool and warn.

A design subclasses `StudyDesign` and supplies its statistics: `read` for its own columns, `analyse`
for one completed table, and `conclude` for the result.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import pyarrow as pa

from causecast_models.effects.designs import RowOptions
from causecast_models.effects.frequencies import repeat_rows
from causecast_models.effects.pooling import average, usual_notes
from causecast_models.effects.power import detectable_from_interval
from causecast_models.effects.sample import Selection
from causecast_models.notes import Note
from causecast_models.progress import Progress, portion, silent
from causecast_models.stats.influence import Estimates
from causecast_models.tables import Table
from causecast_models.tables.audit import TableOptions

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

    from causecast_models.graphs.stored import StoredGraph

AnyOptions = TypeVar("AnyOptions", bound=TableOptions)
Data = TypeVar("Data")
Diagnostics = TypeVar("Diagnostics")
Result = TypeVar("Result", bound="DataclassInstance")


@dataclass(frozen=True)
class Analysis(Generic[Diagnostics]):
    """What a design finds in one completed table, or in all of them once pooled."""

    estimates: Mapping[str, Estimates]
    """Pooled by Rubin's rules."""
    diagnostics: Diagnostics
    """Numbers in dataclasses and tuples, such as balance. Pooled by their mean."""
    notes: Sequence[Note] = ()
    """A warning stands if at least half of the imputations give it."""

    @classmethod
    def pool(cls, analyses: Sequence["Analysis[Diagnostics]"]) -> "Analysis[Diagnostics]":
        names = analyses[0].estimates
        return cls(
            {name: Estimates.pool([one.estimates[name] for one in analyses]) for name in names},
            average([one.diagnostics for one in analyses]),
            usual_notes([one.notes for one in analyses]),
        )

    def compact(self) -> "Analysis[Diagnostics]":
        """Without each row's influence, which pooling does not need."""
        return replace(self, estimates={n: one.compact() for n, one in self.estimates.items()})


@dataclass(frozen=True)
class Findings(Generic[Result]):
    study: Result
    parts: Mapping[str, pa.Table] = field(default_factory=dict)
    """Tables that are stored beside the study, by name."""


class StudyDesign(ABC, Generic[AnyOptions, Data, Diagnostics, Result]):
    """An instance serves one study, so it may keep what all the imputations share."""

    Options: ClassVar[type[TableOptions]]

    def __init__(self, table: Table, options: AnyOptions, graph: "StoredGraph | None") -> None:
        self.notes: list[Note] = []
        """Warnings from reading the table, which hold for every imputation."""
        if isinstance(options, RowOptions):
            table, options, self.notes = repeat_rows(table, options)
        self.table, self.options, self.graph = table, options, graph
        self.selection = self.select()

    @classmethod
    def run(
        cls,
        table: Table,
        options: AnyOptions,
        progress: Progress = silent,
        graph: "StoredGraph | None" = None,
    ) -> Findings[Result]:
        progress("Reading the table", 0)
        design = cls(table, options, graph)
        count, analyses = design.selection.audit.imputations, []
        progress = portion(progress, 0.1, 1)
        for index, completed in enumerate(design.selection.imputations()):
            data = design.read(completed)
            analysis = design.analyse(data, portion(progress, index / count, (index + 1) / count))
            analyses.append(analysis.compact() if count > 1 else analysis)
        pooled = Analysis.pool(analyses)
        study: Any = design.conclude(pooled, data)
        caveats = graph.caveats if graph else ()
        read = (*dict.fromkeys(design.notes), *design.selection.notes)
        warnings = (*study.warnings, *pooled.notes, *read, *caveats)
        return Findings(replace(study, warnings=warnings), design.parts())

    @classmethod
    def estimate(
        cls,
        table: Table,
        options: AnyOptions,
        progress: Progress = silent,
        graph: "StoredGraph | None" = None,
    ) -> Result:
        """`run`, for the study alone."""
        return cls.run(table, options, progress, graph).study

    @abstractmethod
    def select(self) -> Selection:
        """Names the columns to `select_rows`, which audits them. A graph may choose some."""

    @abstractmethod
    def read(self, completed: Selection) -> Data:
        """The design's arrays, from a table that has no gaps."""

    @abstractmethod
    def analyse(self, data: Data, progress: Progress, /) -> Analysis[Diagnostics]:
        """Fits the models. It is called once for each imputation."""

    @abstractmethod
    def conclude(self, pooled: Analysis[Diagnostics], data: Data, /) -> Result:
        """The result, whose `warnings` are those that follow from the pooled figures. `data` is
        the last imputation's, for what has no gaps, such as the treatment and the outcome."""

    def parts(self) -> Mapping[str, pa.Table]:
        return {}

    def result(self, kind: type[Result], **figures: Any) -> Result:
        """A result with these fields. Any other that is named like an option repeats it, and the
        detectable effect follows from the interval."""
        known = vars(self.options) | {"dropped_rows": len(self.table) - len(self.selection.rows)}
        if counts := self.selection.frequency_weights:
            known["dropped_rows"] = round(self.table.numbers(counts).sum()) - self.selection.count()
        if figures.get("ci_low") is not None:
            limits = figures["ci_low"], figures["ci_high"]
            known["detectable_effect"] = detectable_from_interval(*limits, known["level"])
        repeated = {one.name: known[one.name] for one in fields(kind) if one.name in known}
        return kind(**repeated | figures)

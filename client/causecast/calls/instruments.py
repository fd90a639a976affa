"""Studies with instruments."""

from typing import Any, Unpack, overload

from causecast.arguments import Names
from causecast.calls.studies import StudyCalls
from causecast.instrument_study import InstrumentStudy
from causecast.study_group import StudyGroup
from causecast.uploads import TableLike
from causecast.v1.instruments_options import (
    ESTIMATE_WITH_INSTRUMENT,
    EstimateWithInstrumentOptions,
)


class InstrumentCalls(StudyCalls):
    @overload
    def estimate_with_instrument(
        self,
        table: TableLike,
        *,
        treatment: str,
        outcome: str,
        instruments: Names = (),
        covariates: Names = (),
        **options: Unpack[EstimateWithInstrumentOptions],
    ) -> InstrumentStudy: ...

    @overload
    def estimate_with_instrument(
        self,
        table: TableLike,
        *,
        treatment: str,
        outcome: list[str],
        instruments: Names = (),
        covariates: Names = (),
        **options: Unpack[EstimateWithInstrumentOptions],
    ) -> StudyGroup: ...

    def estimate_with_instrument(
        self,
        table: TableLike,
        *,
        treatment: str,
        outcome: str | list[str],
        instruments: Names = (),
        covariates: Names = (),
        **options: Unpack[EstimateWithInstrumentOptions],
    ) -> Any:
        """What `treatment` did to `outcome`, in the rows whose treatment `instruments` moved.

        An instrument must be as good as random among rows alike in `covariates`, and reach the
        outcome only through the treatment. A `graph` finds such columns, or checks those given.
        """
        return self._study(
            self._connection.instruments.EstimateWithInstrument,
            ESTIMATE_WITH_INSTRUMENT,
            options,
            dataset=table,
            treatment=treatment,
            outcome=outcome,
            instruments=instruments,
            covariates=covariates,
        )

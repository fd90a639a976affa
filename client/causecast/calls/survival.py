"""Studies of the time to an event."""

from typing import Unpack

from causecast.arguments import Names
from causecast.calls.studies import StudyCalls
from causecast.survival_study import SurvivalStudy
from causecast.uploads import TableLike
from causecast.v1.survival_options import ESTIMATE_SURVIVAL, EstimateSurvivalOptions


class SurvivalCalls(StudyCalls):
    def estimate_survival(
        self,
        table: TableLike,
        *,
        treatment: str,
        time: str,
        event: str,
        horizon: float,
        covariates: Names = (),
        **options: Unpack[EstimateSurvivalOptions],
    ) -> SurvivalStudy:
        """What `treatment` did to the risk of `event` by `horizon`, and to the time without it.

        `time` is how long each row was followed. A row whose follow-up ended with no event is
        censored. Both the treatment and the censoring may depend on `covariates`.
        """
        study: SurvivalStudy = self._study(
            self._connection.survival.EstimateSurvival,
            ESTIMATE_SURVIVAL,
            options,
            dataset=table,
            treatment=treatment,
            time=time,
            event=event,
            horizon=horizon,
            covariates=covariates,
        )
        return study

"""What a past intervention did, from a table of units by periods."""

from typing import Unpack

from causecast.calls.base import Calls
from causecast.impact import Impact
from causecast.jobs import Job
from causecast.uploads import TableLike
from causecast.v1.impacts_options import ESTIMATE_IMPACT, EstimateImpactOptions


class ImpactCalls(Calls):
    def estimate_impact(
        self,
        table: TableLike,
        *,
        unit: str,
        time: str,
        treatment: str,
        outcome: str,
        **options: Unpack[EstimateImpactOptions],
    ) -> Impact:
        """What `treatment` did to `outcome`, from a table with a row for each `unit` and `time`.

        Without a `method`, one is chosen to suit the data, and the result says which and why.
        """
        job: Job[Impact] = self._submit(
            self._connection.impacts.EstimateImpact,
            ESTIMATE_IMPACT,
            options,
            dataset=table,
            unit=unit,
            time=time,
            treatment=treatment,
            outcome=outcome,
        )
        return job.wait_or_cancel()

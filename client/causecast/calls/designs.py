"""Studies of a treatment that has several arms, or comes in amounts."""

from typing import Unpack

from causecast.arguments import Names
from causecast.arms_study import ArmsStudy
from causecast.calls.studies import StudyCalls
from causecast.dose_study import DoseStudy
from causecast.study_group import StudyGroup
from causecast.uploads import TableLike
from causecast.v1.arms_options import ESTIMATE_ARMS, EstimateArmsOptions
from causecast.v1.doses_options import ESTIMATE_DOSE_RESPONSE, EstimateDoseResponseOptions


class DesignCalls(StudyCalls):
    def estimate_arms(
        self,
        table: TableLike,
        *,
        treatment: str,
        outcome: str | list[str],
        covariates: Names = (),
        control: object = None,
        **options: Unpack[EstimateArmsOptions],
    ) -> ArmsStudy | StudyGroup:
        """What each arm of `treatment` did to `outcome`, against the arm `control`.

        A list of outcomes gives a study of each, with p-values adjusted for their number.
        """
        study: ArmsStudy | StudyGroup = self._study(
            self._connection.arms.EstimateArms,
            ESTIMATE_ARMS,
            options,
            dataset=table,
            treatment=treatment,
            outcome=outcome,
            covariates=covariates,
            control=control,
        )
        return study

    def estimate_dose_response(
        self,
        table: TableLike,
        *,
        treatment: str,
        outcome: str | list[str],
        covariates: Names = (),
        **options: Unpack[EstimateDoseResponseOptions],
    ) -> DoseStudy | StudyGroup:
        """The mean `outcome` if every row had each of `doses` of `treatment`.

        A dose that such rows hardly ever get has no number. A list of outcomes gives a study of
        each, with p-values adjusted for their number.
        """
        study: DoseStudy | StudyGroup = self._study(
            self._connection.doses.EstimateDoseResponse,
            ESTIMATE_DOSE_RESPONSE,
            options,
            dataset=table,
            treatment=treatment,
            outcome=outcome,
            covariates=covariates,
        )
        return study

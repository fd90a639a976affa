"""Generated from proto/ by `make protos`."""

from collections.abc import Iterable, Mapping
from typing import Any, Unpack, overload

from causecast.arguments import Date, Names
from causecast.calls.studies import StudyCalls
from causecast.results.study_group import StudyGroup
from causecast.transport.options import RequestOptions
from causecast.transport.uploads import TableLike
from causecast.results.arms_study import ArmsStudy
from causecast.transport.generated.arms import ESTIMATE_ARMS, EstimateArmsOptions
from causecast.results.discontinuity_study import DiscontinuityStudy
from causecast.transport.generated.discontinuities import ESTIMATE_DISCONTINUITY, EstimateDiscontinuityOptions
from causecast.results.dose_study import DoseStudy
from causecast.transport.generated.doses import ESTIMATE_DOSE_RESPONSE, EstimateDoseResponseOptions
from causecast.results.study import Study
from causecast.transport.generated.effects import ESTIMATE_EFFECT, EstimateEffectOptions
from causecast.results.effect_model import EffectModel
from causecast.transport.generated.effects import TRAIN_EFFECT_MODEL, TrainEffectModelOptions
from causecast.results.impact import Impact
from causecast.transport.generated.impacts import ESTIMATE_IMPACT, EstimateImpactOptions
from causecast.results.experiment_plan import ExperimentPlan
from causecast.transport.generated.impacts import PLAN_IMPACT, PlanImpactOptions
from causecast.results.instrument_study import InstrumentStudy
from causecast.transport.generated.instruments import ESTIMATE_WITH_INSTRUMENT, EstimateWithInstrumentOptions
from causecast.results.network import Network
from causecast.transport.generated.networks import TRAIN_NETWORK, TrainNetworkOptions
from causecast.results.experiment_plan import ExperimentPlan
from causecast.transport.generated.planning import PLAN_TRIAL, PlanTrialOptions
from causecast.results.survival_study import SurvivalStudy
from causecast.transport.generated.survival import ESTIMATE_SURVIVAL, EstimateSurvivalOptions

COMMANDS: list[tuple[str, str, RequestOptions, str]] = [
    ('arms', 'estimate_arms', ESTIMATE_ARMS, 'Compare several treatments with a control, from a table.'),
    ('discontinuity', 'estimate_discontinuity', ESTIMATE_DISCONTINUITY, 'Estimate the jump in an outcome at a cutoff.'),
    ('dose-response', 'estimate_dose_response', ESTIMATE_DOSE_RESPONSE, "Estimate how an outcome depends on a treatment's amount, from a table."),
    ('effect', 'estimate_effect', ESTIMATE_EFFECT, 'Estimate what a treatment did, from a table.'),
    ('impact', 'estimate_impact', ESTIMATE_IMPACT, 'Estimate what an intervention did, from units followed over time.'),
    ('plan-impact', 'plan_impact', PLAN_IMPACT, 'Find the smallest effect that an experiment over time could detect, from a past without it.'),
    ('instrument', 'estimate_with_instrument', ESTIMATE_WITH_INSTRUMENT, 'Estimate what a treatment did, from instruments that moved it.'),
    ('plan-trial', 'plan_trial', PLAN_TRIAL, 'Find the smallest effect that a trial could detect, from past rows.'),
    ('survival', 'estimate_survival', ESTIMATE_SURVIVAL, 'Estimate what a treatment did to the time until an event.'),
]


class DesignCalls(StudyCalls):
    @overload
    def estimate_arms(
        self,
        table: TableLike,
        *,
        treatment: str,
        outcome: str,
        covariates: Names | None = None,
        control: object | None = None,
        **options: Unpack[EstimateArmsOptions],
    ) -> ArmsStudy: ...

    @overload
    def estimate_arms(
        self,
        table: TableLike,
        *,
        treatment: str,
        outcome: list[str],
        covariates: Names | None = None,
        control: object | None = None,
        **options: Unpack[EstimateArmsOptions],
    ) -> StudyGroup: ...

    def estimate_arms(
        self,
        table: TableLike,
        *,
        treatment: str,
        outcome: str | list[str],
        covariates: Names | None = None,
        control: object | None = None,
        **options: Unpack[EstimateArmsOptions],
    ) -> Any:
        """Compares several treatments with a control, from a table. Each arm of `treatment` is set
        against the arm `control`. A list of outcomes gives a study of each, with p-values adjusted
        for their number."""
        return self._study(
            self._connection.arms.EstimateArms,
            ESTIMATE_ARMS,
            options,
            dataset=table,
            treatment=treatment,
            outcome=outcome,
            covariates=covariates,
            control=control
        )

    @overload
    def estimate_discontinuity(
        self,
        table: TableLike,
        *,
        running: str,
        cutoff: float,
        outcome: str,
        treatment: str | None = None,
        covariates: Names | None = None,
        **options: Unpack[EstimateDiscontinuityOptions],
    ) -> DiscontinuityStudy: ...

    @overload
    def estimate_discontinuity(
        self,
        table: TableLike,
        *,
        running: str,
        cutoff: float,
        outcome: list[str],
        treatment: str | None = None,
        covariates: Names | None = None,
        **options: Unpack[EstimateDiscontinuityOptions],
    ) -> StudyGroup: ...

    def estimate_discontinuity(
        self,
        table: TableLike,
        *,
        running: str,
        cutoff: float,
        outcome: str | list[str],
        treatment: str | None = None,
        covariates: Names | None = None,
        **options: Unpack[EstimateDiscontinuityOptions],
    ) -> Any:
        """Estimates the jump in an outcome at a cutoff. Rows whose `running` column is at or above
        `cutoff` are compared with those just below. If the cutoff only changed the chance of a
        `treatment`, name that column, and the estimate is its effect. A list of outcomes gives a
        study of each, with p-values adjusted for their number."""
        return self._study(
            self._connection.discontinuities.EstimateDiscontinuity,
            ESTIMATE_DISCONTINUITY,
            options,
            dataset=table,
            running=running,
            cutoff=cutoff,
            outcome=outcome,
            treatment=treatment,
            covariates=covariates
        )

    @overload
    def estimate_dose_response(
        self,
        table: TableLike,
        *,
        treatment: str,
        outcome: str,
        covariates: Names | None = None,
        **options: Unpack[EstimateDoseResponseOptions],
    ) -> DoseStudy: ...

    @overload
    def estimate_dose_response(
        self,
        table: TableLike,
        *,
        treatment: str,
        outcome: list[str],
        covariates: Names | None = None,
        **options: Unpack[EstimateDoseResponseOptions],
    ) -> StudyGroup: ...

    def estimate_dose_response(
        self,
        table: TableLike,
        *,
        treatment: str,
        outcome: str | list[str],
        covariates: Names | None = None,
        **options: Unpack[EstimateDoseResponseOptions],
    ) -> Any:
        """Estimates how an outcome depends on a treatment's amount, from a table. It gives the mean
        `outcome` if every row had each of `doses`, and no number for a dose that such rows hardly
        ever get. A list of outcomes gives a study of each, with p-values adjusted for their
        number."""
        return self._study(
            self._connection.doses.EstimateDoseResponse,
            ESTIMATE_DOSE_RESPONSE,
            options,
            dataset=table,
            treatment=treatment,
            outcome=outcome,
            covariates=covariates
        )

    @overload
    def estimate_effect(
        self,
        table: TableLike,
        *,
        treatment: str,
        outcome: str | None = None,
        covariates: Names | None = None,
        **options: Unpack[EstimateEffectOptions],
    ) -> Study: ...

    @overload
    def estimate_effect(
        self,
        table: TableLike,
        *,
        treatment: str,
        outcome: list[str] | None = None,
        covariates: Names | None = None,
        **options: Unpack[EstimateEffectOptions],
    ) -> StudyGroup: ...

    def estimate_effect(
        self,
        table: TableLike,
        *,
        treatment: str,
        outcome: str | list[str] | None = None,
        covariates: Names | None = None,
        **options: Unpack[EstimateEffectOptions],
    ) -> Any:
        """Estimates what a treatment did, from a table. It compares rows that are alike in
        `covariates`. With no `outcome` the study gives balance alone, so a design can be settled
        blind. A `graph` chooses the covariates, and rejects any given that would bias the estimate.
        A list of outcomes gives a study of each, with p-values adjusted for their number."""
        return self._study(
            self._connection.effects.EstimateEffect,
            ESTIMATE_EFFECT,
            options,
            dataset=table,
            treatment=treatment,
            outcome=outcome,
            covariates=covariates
        )

    def train_effect_model(
        self,
        table: TableLike,
        *,
        treatment: str,
        outcome: str,
        covariates: Names,
        **options: Unpack[TrainEffectModelOptions],
    ) -> EffectModel:
        """Trains a model of individual effects, as the next version of the model it names."""
        return self._study(
            self._connection.effects.TrainEffectModel,
            TRAIN_EFFECT_MODEL,
            options,
            dataset=table,
            treatment=treatment,
            outcome=outcome,
            covariates=covariates
        )

    def estimate_impact(
        self,
        table: TableLike,
        *,
        unit: str | None = None,
        time: str,
        treatment: str,
        outcome: str,
        **options: Unpack[EstimateImpactOptions],
    ) -> Impact:
        """Estimates what an intervention did, from units followed over time. The table has a row
        for each `unit` and `time`, or many for each `group` and `time`, or else is one series. The
        method and the scale are chosen to suit the data, and the result says which and why."""
        return self._study(
            self._connection.impacts.EstimateImpact,
            ESTIMATE_IMPACT,
            options,
            dataset=table,
            unit=unit,
            time=time,
            treatment=treatment,
            outcome=outcome
        )

    def plan_impact(
        self,
        table: TableLike,
        *,
        unit: str | None = None,
        time: str,
        outcome: str,
        periods: int,
        **options: Unpack[PlanImpactOptions],
    ) -> ExperimentPlan:
        """Finds the smallest effect that an experiment over time could detect, from a past without
        it. The experiment is rehearsed on the last `periods`, in the units that are to be
        `treated`, in `treated_units` drawn at random, or in one series."""
        return self._study(
            self._connection.impacts.PlanImpact,
            PLAN_IMPACT,
            options,
            dataset=table,
            unit=unit,
            time=time,
            outcome=outcome,
            periods=periods
        )

    @overload
    def estimate_with_instrument(
        self,
        table: TableLike,
        *,
        treatment: str,
        outcome: str,
        instruments: Names | None = None,
        covariates: Names | None = None,
        **options: Unpack[EstimateWithInstrumentOptions],
    ) -> InstrumentStudy: ...

    @overload
    def estimate_with_instrument(
        self,
        table: TableLike,
        *,
        treatment: str,
        outcome: list[str],
        instruments: Names | None = None,
        covariates: Names | None = None,
        **options: Unpack[EstimateWithInstrumentOptions],
    ) -> StudyGroup: ...

    def estimate_with_instrument(
        self,
        table: TableLike,
        *,
        treatment: str,
        outcome: str | list[str],
        instruments: Names | None = None,
        covariates: Names | None = None,
        **options: Unpack[EstimateWithInstrumentOptions],
    ) -> Any:
        """Estimates what a treatment did, from instruments that moved it. An instrument must be as
        good as random among rows alike in `covariates`, and reach the outcome only through the
        treatment. A `graph` finds such columns, or checks those given. A list of outcomes gives a
        study of each, with p-values adjusted for their number."""
        return self._study(
            self._connection.instruments.EstimateWithInstrument,
            ESTIMATE_WITH_INSTRUMENT,
            options,
            dataset=table,
            treatment=treatment,
            outcome=outcome,
            instruments=instruments,
            covariates=covariates
        )

    def train_network(
        self,
        table: TableLike,
        *,
        target: str,
        **options: Unpack[TrainNetworkOptions],
    ) -> Network:
        """Trains a network, as the next version of the model it names. It reads only the permitted
        inputs."""
        return self._study(
            self._connection.networks.TrainNetwork,
            TRAIN_NETWORK,
            options,
            dataset=table,
            target=target
        )

    def plan_trial(
        self,
        table: TableLike,
        *,
        outcome: str,
        covariates: Names | None = None,
        **options: Unpack[PlanTrialOptions],
    ) -> ExperimentPlan:
        """Finds the smallest effect that a trial could detect, from past rows. They need no
        treatment, only the `outcome` and any `covariates` that the trial's analysis will use. Given
        an `effect` or a `lift`, it also finds the size that would detect that."""
        return self._study(
            self._connection.planning.PlanTrial,
            PLAN_TRIAL,
            options,
            dataset=table,
            outcome=outcome,
            covariates=covariates
        )

    def estimate_survival(
        self,
        table: TableLike,
        *,
        treatment: str,
        time: str,
        event: str,
        horizon: float,
        covariates: Names | None = None,
        **options: Unpack[EstimateSurvivalOptions],
    ) -> SurvivalStudy:
        """Estimates what a treatment did to the time until an event. `time` is how long each row
        was followed, and risks are compared at `horizon`. A row whose follow-up ended with no
        `event` is censored. Both the treatment and the censoring may depend on `covariates`. Other
        levels of `event` compete with it. Rows may begin late, at `entry`, and a `unit` may start
        the treatment during follow-up."""
        return self._study(
            self._connection.survival.EstimateSurvival,
            ESTIMATE_SURVIVAL,
            options,
            dataset=table,
            treatment=treatment,
            time=time,
            event=event,
            horizon=horizon,
            covariates=covariates
        )

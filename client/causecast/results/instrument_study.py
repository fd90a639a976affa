"""The result of a study with instruments."""

import math
from typing import ClassVar

from causecast.results.study_result import StudyResult
from causecast.v1 import instruments_pb2
from causecast.wording import listed, rounded

METHODS = {
    "learned": "two-stage least squares with learned models",
    "2sls": "two-stage least squares",
    "aipw": "the doubly robust ratio of AIPW effects",
}


class InstrumentStudy(StudyResult, message=instruments_pb2.InstrumentStudy):
    """`ci_low`, `ci_high` and `p_value` hold however weak the instruments are, so the limits may
    be lopsided or infinite. `wald_low` and `wald_high` are the usual ones."""

    TABLES: ClassVar = {"stages": "What one more unit of each instrument does"}

    @property
    def verdict(self) -> str:
        study = self._message
        treatment, instruments = self.label(study.treatment), self.instrument_names
        if math.isinf(study.ci_high - study.ci_low):
            return (
                f"The data cannot tell how much {treatment} changes {self.label(study.outcome)}: "
                f"it moves too little with {instruments}."
            )
        cause = self.cause(is_amount=not study.has_binary_treatment)
        share = ""
        if study.HasField("complier_share"):
            share = f" (about {study.complier_share:.0%} of all)"
        change = self.change(study, study.outcome, is_chance=study.has_binary_outcome)
        verb = "decides" if study.has_binary_treatment else "changes"
        verb = verb.removesuffix("s" * (len(study.instruments) > 1))
        return f"Among those for whom {instruments} {verb} {treatment}{share}, {cause} {change}."

    @property
    def instrument_names(self) -> str:
        return listed([self.label(name) for name in self._message.instruments])

    @property
    def details(self) -> list[str]:
        study = self._message

        def span(low: float, high: float) -> str:
            return " to ".join(
                str(end) if math.isinf(end) else rounded(end, study.std_error)
                for end in (low, high)
            )

        kept = " and ".join(span(one.low, one.high) for one in study.anderson_rubin) or "empty"
        lines = [
            f"By {METHODS[study.method]}, on {study.rows:,} rows ({study.dropped_rows:,} dropped), "
            f"given {listed(list(study.covariates)) or 'no covariates'}.",
            f"The estimate is {study.estimate:.5g}, with standard error {study.std_error:.5g}. The "
            f"first stage's robust F is {study.first_stage_f:,.2f}.",
            f"The {self.interval_name}, {span(study.ci_low, study.ci_high)}, and p = "
            f"{study.p_value:.3g} hold however weak the instruments are. The Anderson-Rubin set is "
            f"{kept}, and Wald's interval is {span(study.wald_low, study.wald_high)}.",
            f"A plain regression, which ignores hidden common causes, gives {study.naive:.5g}.",
        ]
        if study.HasField("overidentification_p_value"):
            p_value = study.overidentification_p_value
            lines.append(f"Hansen's test that the instruments agree gives p = {p_value:.3g}.")
        return [*lines, *filter(None, [study.graph_explanation])]

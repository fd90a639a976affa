"""The result of `estimate_discontinuity`."""

from typing import ClassVar

from causecast.results.study_result import StudyResult
from causecast.v1 import discontinuities_pb2


class DiscontinuityStudy(StudyResult, message=discontinuities_pb2.DiscontinuityStudy):
    """`ci_low`, `ci_high` and `p_value` allow for the estimate's bias, so the interval is centred
    on `bias_corrected`. `bins` and `fitted` are the frames behind the report's picture."""

    TABLES: ClassVar = {
        "sides": "Each side of the cutoff",
        "sensitivity": "The effect at other bandwidths",
        "balance": "The covariates' jumps, which should be none",
        "bins": "",
        "fitted": "",
    }

    @property
    def verdict(self) -> str:
        study = self._message
        change = self.change(study, study.outcome, is_chance=study.has_binary_outcome)
        cutoff = f"{study.cutoff:,.12g} {self.unit(study.running)}".rstrip()
        where = f"Where {self.label(study.running)} is near {cutoff}"
        if study.method == "sharp":
            return f"{where}, being at or above that cutoff {change}."
        verb = "decides" if study.has_binary_treatment else "changes"
        whom = f"among those for whom the cutoff {verb} {self.label(study.treatment)}"
        return (
            f"{where}, and {whom}, {self.cause(is_amount=not study.has_binary_treatment)} {change}."
        )

    @property
    def details(self) -> list[str]:
        study, (below, above) = self._message, self._message.sides
        lines = [
            f"By a polynomial of degree {study.degree} on each side, with a {study.kernel} kernel, "
            f"on {below.rows_within:,} rows below the cutoff and {above.rows_within:,} above.",
            f"The estimate is {study.estimate:.5g}, with standard error {study.std_error:.5g}. "
            f"Less its bias it is {study.bias_corrected:.5g}, with robust standard error "
            f"{study.robust_std_error:.5g}, which give the interval and p = {study.p_value:.2g}.",
            f"Against a smooth density of rows at the cutoff, p = {study.heaping_p_value:.2g}.",
        ]
        if study.HasField("first_stage"):
            stage = study.first_stage
            jump = f"{stage.estimate:.3g} ({stage.ci_low:.3g} to {stage.ci_high:.3g})"
            lines.append(f"At the cutoff, {self.label(study.treatment)} jumps by {jump}.")
        return lines + [f"The errors allow for {study.clusters:,} clusters."] * bool(study.clusters)

"""What a user may choose about a study of several arms."""

from dataclasses import dataclass

from causecast_models.effects.designs import DesignOptions
from causecast_models.errors import check_choice, invalid_option


@dataclass(frozen=True)
class ArmsOptions(DesignOptions):
    control: str = ""
    method: str = "auto"
    estimand: str = "ate"
    variance: str = "full"
    randomized: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("method", self.method, ("auto", "aipw", "ipw", "regression"))
        check_choice("estimand", self.estimand, ("ate", "ato"))
        check_choice("variance", self.variance, ("full", "sandwich"))
        if not self.outcome:
            raise invalid_option("outcome", "must be given")
        if self.estimand == "ato" and self.estimator != "ipw":
            raise invalid_option("estimand", "'ato' needs method 'ipw'")
        if not (self.covariates or self.randomized):
            raise invalid_option("covariates", "must be given, unless this is a randomized trial")

    @property
    def estimator(self) -> str:
        """In a trial, a regression in each arm is Lin's (2013), or the plain mean."""
        if self.method != "auto":
            return self.method
        return "ipw" if self.estimand == "ato" else "regression" if self.randomized else "aipw"

"""What a user may choose about a study of several arms."""

from dataclasses import dataclass

from causecast_models.effects.trials.options import TrialOptions
from causecast_models.errors import check_choice, invalid_option


@dataclass(frozen=True)
class ArmsOptions(TrialOptions):
    control: str = ""
    method: str = "auto"
    estimand: str = "ate"
    variance: str = "full"

    def __post_init__(self) -> None:
        super().__post_init__()
        # In a trial, a regression in each arm is Lin's (2013), or the plain mean.
        in_trial = "ipw" if self.estimand == "ato" else "regression"
        self.choose_method(("aipw", "ipw", "regression"), in_trial if self.randomized else "")
        check_choice("estimand", self.estimand, ("ate", "ato"))
        check_choice("variance", self.variance, ("full", "sandwich"))
        self.check_trial()
        if not self.outcome:
            raise invalid_option("outcome", "must be given")
        if self.estimand == "ato" and self.method not in ("learned", "ipw"):
            raise invalid_option("estimand", "'ato' needs the default method, or 'ipw'")
        if not (self.covariates or self.randomized):
            raise invalid_option("covariates", "must be given, unless this is a randomized trial")

"""What a user may choose about a study of the time to an event."""

import math
from dataclasses import dataclass

from causecast_models.effects.designs import DesignOptions
from causecast_models.errors import check_choice, invalid_option


@dataclass(frozen=True, kw_only=True)
class SurvivalOptions(DesignOptions):
    time: str = ""
    event: str = ""
    horizon: float = 0.0
    method: str = "auto"
    estimand: str = "ate"
    censoring: str = "covariates"
    treated_level: str = ""
    randomized: bool = False
    censored_level: str = ""
    entry: str = ""
    unit: str = ""
    treatment_time: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("time", "event"):
            if not getattr(self, name):
                raise invalid_option(name, "must be given")
        if self.outcome:
            raise invalid_option("outcome", "has no part here; give time and event")
        if self.unit and self.frequency_weights:
            raise invalid_option("unit", "names no one unit where there are frequency_weights")
        if self.unit and self.treatment_time:
            raise invalid_option("treatment_time", "is for a table with one row for each unit")
        if not 0 < self.horizon < math.inf:
            raise invalid_option("horizon", "is a time above 0, in the units of the time column")
        self.choose_method(("ipw", "aipw"), "" if self.covariates else "ipw")
        estimands = ("ate", "att", "atc", "ato")[: 3 if self.method == "aipw" else 4]
        check_choice("estimand", self.estimand, estimands, f"with method '{self.method}' ")
        check_choice("censoring", self.censoring, ("covariates", "independent"))

"""What a user may choose about a dose-response study."""

import math
from dataclasses import dataclass

from causecast_models.effects.designs import DesignOptions
from causecast_models.errors import invalid_option

# Judgements that bound the work: the band takes 50,000 draws for each dose.
MAX_DOSES = 200
MAX_KNOTS = 25
MAX_DEGREE = 5


@dataclass(frozen=True)
class DoseOptions(DesignOptions):
    doses: tuple[float, ...] = ()
    method: str = "auto"
    knots: int = 0
    degree: int = 2
    randomized: bool = False
    extrapolate: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.choose_method(("aipw", "regression", "ipw"), "" if self.covariates else "aipw")
        if not self.outcome:
            raise invalid_option("outcome", "must be given")
        if not (self.covariates or self.randomized):
            raise invalid_option("covariates", "must be given, unless the dose was randomized")
        if len(self.doses) > MAX_DOSES or not all(map(math.isfinite, self.doses)):
            raise invalid_option("doses", f"are up to {MAX_DOSES} numbers")
        if self.knots and (self.method == "ipw" or not 2 <= self.knots <= MAX_KNOTS):
            raise invalid_option("knots", f"is from 2 to {MAX_KNOTS}, and not for method 'ipw'")
        if not 1 <= self.degree <= MAX_DEGREE:
            raise invalid_option("degree", f"is from 1 to {MAX_DEGREE}")
        if self.degree != DoseOptions.degree and self.method != "ipw":
            raise invalid_option("degree", "applies only to method 'ipw'; the others have knots")

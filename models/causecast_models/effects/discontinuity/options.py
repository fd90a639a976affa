"""What a user may choose about a study of a discontinuity."""

import math
from dataclasses import dataclass

from causecast_models.effects.designs import RowOptions
from causecast_models.errors import check_choice, invalid_option

MAX_DEGREE = 3
"""Higher polynomials give noisy estimates and poor intervals (Gelman and Imbens 2019)."""


@dataclass(frozen=True, kw_only=True)
class DiscontinuityOptions(RowOptions):
    running: str = ""
    cutoff: float | None = None
    treated_level: str = ""
    bandwidth: float = 0.0
    bias_bandwidth: float = 0.0
    bandwidth_rule: str = "mserd"
    degree: int = 1
    kernel: str = "triangular"
    variance: str = "nn"
    mass_points: str = "adjust"

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("running", "outcome"):
            if not getattr(self, name):
                raise invalid_option(name, "must be given")
        if self.cutoff is None or not math.isfinite(self.cutoff):
            raise invalid_option("cutoff", "must be given, as a value of the running column")
        if not 0 <= self.bandwidth < math.inf:
            raise invalid_option("bandwidth", "is a distance from the cutoff, above 0")
        if not 0 <= self.bias_bandwidth < (math.inf if self.bandwidth else 1e-300):
            raise invalid_option("bias_bandwidth", "is a distance above 0, and needs bandwidth")
        if not 0 <= self.degree <= MAX_DEGREE:
            raise invalid_option("degree", f"is from 0 to {MAX_DEGREE}")
        check_choice("bandwidth_rule", self.bandwidth_rule, ("mserd", "cerrd", "msetwo"))
        check_choice("kernel", self.kernel, ("triangular", "uniform", "epanechnikov"))
        check_choice("variance", self.variance, ("nn", "hc1"))
        check_choice("mass_points", self.mass_points, ("adjust", "off"))

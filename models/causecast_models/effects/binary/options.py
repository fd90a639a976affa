"""What a user may choose about a study."""

from dataclasses import asdict, dataclass, field

from causecast_models.effects.sample import CovariateOptions
from causecast_models.effects.trials.options import TrialOptions
from causecast_models.errors import check_choice, invalid_option

CHECKS = ("e_value", "rosenbaum", "placebo", "methods")
MAX_NEIGHBOURS = 100
DEFAULTS = {"method": "learned", "estimand": "att", "outcome_model": "logistic"}
TRIAL_DEFAULTS = {"method": "regression", "estimand": "ate", "outcome_model": "linear"}
"""Lin's (2013) regression, which with no covariates is the difference in means."""


@dataclass(frozen=True)
class Columns(CovariateOptions):
    """The part that each column of the table plays. With no outcome, a study gives balance."""

    treated_level: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.treatment:
            raise invalid_option("treatment", "must be given")


@dataclass(frozen=True)
class MatchingOptions:
    """The options that only matching takes."""

    k: int | None = None
    """Unless given, it is 1 or, for the default method with replacement, grows with the rows."""
    replace: bool = True
    distance: str = "score"
    caliper: float | None = None
    """In standard deviations of the score, or of its logit if that is the distance."""
    calipers: dict[str, float] = field(default_factory=dict)
    """On covariates, in their standard deviations."""
    caliper_scale: str = "sd"
    order: str = "score"
    exact: tuple[str, ...] = ()
    bias_correction: bool = False
    tie_tolerance: float = 1e-10
    """On the squared standardised distance. This gives the same sets as R's `Matching::Match`
    at `distance.tolerance = 0`, which exact equality does not."""


MATCHING_DEFAULTS = asdict(MatchingOptions())


@dataclass(frozen=True)
class StudyOptions(MatchingOptions, Columns, TrialOptions):
    method: str = ""
    estimand: str = ""
    outcome_model: str = ""
    """These three are filled in from `DEFAULTS` or `TRIAL_DEFAULTS`."""
    treated_share: float = 0.0
    variance: str = "full"
    trim: float = 0.0
    """Drop rows whose score is within this of 0 or 1."""
    by: str = ""
    id_column: str = ""
    checks: tuple[str, ...] = ()

    @property
    def is_learned(self) -> bool:
        return self.method == "learned"

    @property
    def is_matched(self) -> bool:
        """Whether there is an estimate by the textbook's matching."""
        return self.method == "matching" and bool(self.outcome)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.method == "auto":
            object.__setattr__(self, "method", "")
        if self.variance != "full" and not (self.method or self.randomized):
            object.__setattr__(self, "method", "matching")  # Such a variance reproduces R's.
        for name, default in (TRIAL_DEFAULTS if self.randomized else DEFAULTS).items():
            object.__setattr__(self, name, getattr(self, name) or default)
        self.check_trial()
        check_choice("outcome_model", self.outcome_model, ("logistic", "linear"))
        if self.treated_share and not (self.randomized and 0 < self.treated_share < 1):
            raise invalid_option("treated_share", "is between 0 and 1, and needs randomized=True")
        check_choice("distance", self.distance, ("score", "logit", "mahalanobis"))
        check_choice("caliper_scale", self.caliper_scale, ("sd", "raw"))
        check_choice("order", self.order, ("score", "data"))
        if self.order == "data" and self.replace:
            raise invalid_option("order", "matters only with replace=False")
        if not all(width > 0 for width in self.calipers.values()):
            raise invalid_option("calipers", "must be above 0")
        for check in self.checks:
            check_choice("checks", check, CHECKS)
        if {*self.checks} - {"e_value"} and any(map(any, self.trial_columns.values())):
            raise invalid_option("checks", "take no account of strata, propensity or denominator")
        if self.k is not None and not 1 <= self.k <= MAX_NEIGHBOURS:
            raise invalid_option("k", f"is from 1 to {MAX_NEIGHBOURS}")
        if not 0 <= self.trim < 0.5:
            raise invalid_option("trim", "is from 0 to below 0.5")
        if not 0 <= self.tie_tolerance <= 1:
            raise invalid_option("tie_tolerance", "is from 0 to 1")
        if self.caliper is not None and not self.caliper > 0:
            raise invalid_option("caliper", "must be above 0")
        if not self.outcome and (self.checks or self.by):
            raise invalid_option("by" if self.by else "checks", "needs an outcome")
        if self.cluster and self.variance != "full":
            raise invalid_option("cluster", "works only with the default variance")

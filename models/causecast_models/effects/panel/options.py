"""What a user may choose about an impact study."""

from dataclasses import dataclass
from typing import ClassVar

from causecast_models.errors import check_choice, invalid_option
from causecast_models.tables.audit import TableOptions

METHODS = ("auto", "did", "synthetic", "sdid", "counts", "imputation", "regression", "series")
IMPUTING = ("counts", "imputation")
"""The methods that fit every untreated cell, and so allow gaps and spells that end."""


@dataclass(frozen=True)
class ImpactOptions(TableOptions):
    REQUIRED: ClassVar[tuple[str, ...]] = ("time", "treatment", "outcome")

    unit: str = ""
    time: str = ""
    treatment: str = ""
    outcome: str = ""
    group: str = ""
    weights: str = ""
    method: str = "auto"
    scale: str = "auto"
    controls: str = "never"
    covariates: tuple[str, ...] = ()
    adjustment: str = "auto"
    anticipation: int = 0
    carryover: int = 0
    base_period: str = "universal"
    unbalanced: str = "refuse"
    variance: str = "corrected"
    level: float = 0.95

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("missing", self.gaps, ("refuse", "drop"))
        check_choice("method", self.method, METHODS)
        check_choice("scale", self.scale, ("auto", "additive", "proportional"))
        check_choice("controls", self.controls, ("never", "not_yet"))
        check_choice("adjustment", self.adjustment, ("auto", "learned", "dr", "regression", "ipw"))
        check_choice("base_period", self.base_period, ("universal", "varying"))
        check_choice("unbalanced", self.unbalanced, ("refuse", "drop", "keep"))
        check_choice("variance", self.variance, ("corrected", "analytic"))
        for name in self.REQUIRED:
            if not getattr(self, name):
                raise invalid_option(name, "must be given")
        for name in ("anticipation", "carryover"):
            if not 0 <= getattr(self, name) <= 10_000:
                raise invalid_option(name, "is a number of periods, from 0 to 10,000")
        if not 0.5 <= self.level < 1:
            raise invalid_option("level", "is from 0.5 to below 1, such as 0.95")
        if self.unit and self.group:
            raise invalid_option("group", "replaces unit; to group units, use cluster")
        if self.method == "counts" and self.scale == "additive":
            raise invalid_option("scale", "is always proportional with method 'counts'")
        if self.did_options and self.method not in ("auto", "did"):
            raise invalid_option(self.did_options[0], "works only with method 'did'")
        if self.is_series:
            named = ["method"] * (self.method not in ("auto", "series"))
            given = [name for name in ("cluster", "weights") if getattr(self, name)]
            for name in (*named, *given, *self.did_options):
                raise invalid_option(name, "needs several units; give unit or group")

    @property
    def is_series(self) -> bool:
        """Whether the table is one series, whose covariates are its control series."""
        return not (self.unit or self.group)

    @property
    def did_options(self) -> list[str]:
        """The options that were set and that only difference in differences has."""
        names = ["covariates"] * bool(self.unit) + ["controls", "adjustment", "base_period"]
        given = [n for n in (*names, "variance") if getattr(self, n) != getattr(ImpactOptions, n)]
        return [name for name in given if getattr(self, name) != "dr"]

    @property
    def learns(self) -> bool:
        """Whether the covariates' models are learned. With a named method they are not, unasked."""
        return self.adjustment == "learned" or self.adjustment == self.method == "auto"

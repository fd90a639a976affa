"""What a user may say about how a trial assigned its arms, and what it measures."""

from dataclasses import dataclass

from causecast_models.effects.designs import DesignOptions
from causecast_models.errors import invalid_option


@dataclass(frozen=True, kw_only=True)
class TrialOptions(DesignOptions):
    randomized: bool = False
    strata: tuple[str, ...] = ()
    propensity: str = ""
    denominator: str = ""

    @property
    def takes_any_count(self) -> bool:
        return self.has_trial_method

    @property
    def has_trial_method(self) -> bool:
        """Whether this is a trial with its default estimator, once the subclass has chosen."""
        chosen = vars(self)
        return (
            self.randomized
            and (chosen["method"], chosen["variance"]) == ("regression", "full")
            and chosen.get("outcome_model", "linear") == "linear"
        )

    @property
    def trial_columns(self) -> dict[str, tuple[str, ...]]:
        """For `select_rows`."""
        named = {"propensity": (self.propensity,), "denominator": (self.denominator,)}
        return {"strata": self.strata, **named}

    def check_trial(self) -> None:
        for name, columns in self.trial_columns.items():
            if any(columns) and not self.has_trial_method:
                complaint = "is for a trial: say randomized=True, and leave out method and variance"
                raise invalid_option(name, complaint)

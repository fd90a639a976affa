"""What a user may say about a table, wherever one is fitted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from causecast_models.errors import check_choice, invalid_option, listing

MISSING = ("refuse", "drop", "impute", "indicator")


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """The options of anything that fits a table inherit from this."""

    na_values: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Each column's codes for a missing value. An empty list says that all its values are real."""
    numeric: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    missing: str = ""
    drop_missing: bool = False
    """The same as `missing="drop"`."""
    cluster: str = ""
    independent: bool = False
    """Every row is a unit of its own, however alike some look."""
    baseline: tuple[str, ...] = ()
    """Covariates that were measured before the treatment, however like the outcome they are."""

    def __post_init__(self) -> None:
        check_choice("missing", self.gaps, MISSING)
        if self.drop_missing and self.gaps != "drop":
            raise invalid_option("drop_missing", f"contradicts missing='{self.missing}'")
        if self.cluster and self.independent:
            raise invalid_option("independent", "contradicts cluster")
        if both := set(self.numeric) & set(self.categorical):
            raise invalid_option("numeric", f"and categorical both name {listing(sorted(both))}")

    @property
    def gaps(self) -> str:
        """What to do about missing values: one of `MISSING`."""
        return self.missing or ("drop" if self.drop_missing else "refuse")

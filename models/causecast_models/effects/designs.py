"""The options that the designs share."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from numpy.typing import NDArray

from causecast_models.effects.sample import AnySample, CovariateOptions, Selection, select_rows
from causecast_models.errors import check_choice, invalid_option
from causecast_models.tables import Table


@dataclass(frozen=True)
class RowOptions(CovariateOptions):
    """For a table with a row for each unit, or for each set of identical units."""

    weights: str = ""
    level: float = 0.95
    _: KW_ONLY
    frequency_weights: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0.5 <= self.level <= 0.9999:
            raise invalid_option("level", "is from 0.5 to 0.9999, as in 0.95")

    @property
    def takes_any_count(self) -> bool:
        """Whether the variance allows for a row that stands for several units."""
        return False

    def read(self, completed: Selection, kind: type[AnySample], **own: NDArray[Any]) -> AnySample:
        """`own` are the `treatment` and any fields that `kind` adds."""
        return completed.read(kind, outcome=self.outcome, weights=self.weights, **own).sample


@dataclass(frozen=True)
class DesignOptions(RowOptions):
    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.treatment:
            raise invalid_option("treatment", "must be given")

    def choose_method(self, named: Sequence[str], plain: str = "") -> None:
        """Checks the subclass's `method`, and settles "auto". That is "learned", unless there is
        nothing to learn and the design gives a `plain` method."""
        method = vars(self)["method"]
        check_choice("method", method, ("auto", "learned", *named))
        object.__setattr__(self, "method", plain or "learned" if method == "auto" else method)

    def select_rows(self, table: Table, **shared: Sequence[str]) -> Selection:
        """For a design with a treatment and an outcome. `shared` are any further options, with the
        columns that they name."""
        roles = {"treatment": self.treatment, "outcome": self.outcome}
        return select_rows(table, self, roles, {**shared, "weights": (self.weights,)})

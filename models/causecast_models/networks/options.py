"""What a user may choose about a network."""

from dataclasses import dataclass, field

from causecast_models.errors import check_choice, check_range, invalid_option
from causecast_models.graphs.graph import Edge
from causecast_models.tables.audit import TableOptions


@dataclass(frozen=True)
class NetworkOptions(TableOptions):
    target: str
    columns: tuple[str, ...] = ()
    """By default those of a full graph or, without one, all."""
    partial: bool = False
    """The graph rules out only the reverse of its paths, and all else stays permitted."""
    forbidden: tuple[Edge, ...] = ()
    tiers: tuple[tuple[str, ...], ...] = ()
    positive: str = ""
    """Of two classes, the one that probabilities, signs and ranges speak of."""
    signs: dict[str, str] = field(default_factory=dict)
    """`+` if the prediction should never fall as that input rises, and `-` if never rise."""
    lowest: float | None = None
    highest: float | None = None
    augment: bool = False
    refine: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.target:
            raise invalid_option("target", "must be given")
        for sign in self.signs.values():
            check_choice("signs", sign, ("+", "-"))
        for edge in self.forbidden:
            check_choice("forbidden", edge.arrow, ("->", "--"))
        limits = [limit for limit in (self.lowest, self.highest) if limit is not None]
        if not all(abs(limit) < 1e100 for limit in limits) or limits != sorted(set(limits)):
            raise invalid_option("lowest", "and highest are finite numbers, in that order")
        check_range("seed", self.seed, 0)

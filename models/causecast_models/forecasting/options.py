"""What a user may choose about a forecaster."""

from dataclasses import dataclass, field

from causecast_models.errors import invalid_option

MAX_HORIZON = 400
_RANGES = {
    "horizon": (1, MAX_HORIZON),
    "threshold": (1, 10**7),
    "surge_window": (1, 366),
    "seed": (0, 2**31 - 1),
}


@dataclass(frozen=True)
class Link:
    """An edge of the user's graph. Since causes act with a lag, the edges may form cycles."""

    source: str
    target: str
    confidence: float = 1.0


@dataclass(frozen=True)
class ForecasterOptions:
    outcome: str
    treatments: dict[str, str] | None = None
    """Event type to `occurs`, `surge`, or nothing to decide from the data. None is every type."""
    mediators: tuple[str, ...] = ()
    """Types and covariates through which treatments act in their own period: not adjusted for."""
    known_ahead: tuple[str, ...] = ()
    """Covariates, such as holidays, whose value for the forecast date may be used."""
    horizon: int = 1
    threshold: int = 1
    surge_window: int = 7
    train_until: str = ""
    gate: bool = True
    bounds: bool = True
    bounds_weight: float | None = None
    """The mu of the constraint loss; chosen on the validation period if not given."""
    noise_augmentation: bool = False
    seed: int = 0
    knowledge: tuple[Link, ...] = ()
    """What causes what, among the event types and covariates: a prior that data can overrule."""
    causality_maps: bool = False
    timing: dict[str, str] = field(default_factory=dict)
    """Treatment to `immediate` or `lagged`."""

    def __post_init__(self) -> None:
        if not self.outcome:
            raise invalid_option("outcome", "must be given")
        ranges = _RANGES | ({} if self.bounds_weight is None else {"bounds_weight": (0, 1000)})
        for option, (low, high) in ranges.items():
            if not low <= (value := getattr(self, option)) <= high:
                raise invalid_option(option, f"is from {low} to {high:,}, not {value}")

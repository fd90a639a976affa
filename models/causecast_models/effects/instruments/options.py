"""What a user may choose about a study with instruments."""

from dataclasses import dataclass

from causecast_models.effects.designs import DesignOptions
from causecast_models.errors import check_choice, invalid_option


@dataclass(frozen=True)
class InstrumentOptions(DesignOptions):
    instruments: tuple[str, ...] = ()
    method: str = "auto"
    treated_level: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.outcome:
            raise invalid_option("outcome", "must be given")
        check_choice("method", self.method, ("auto", "learned", "2sls", "aipw"))

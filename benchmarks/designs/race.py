"""A case of the speed benchmark."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import pandas as pd

from causecast_models.tables import Table


@dataclass(frozen=True)
class Race:
    make: Callable[[int], pd.DataFrame]
    """A table of this many rows."""
    ours: Callable[[Table], object]
    peers: Mapping[str, Callable[[pd.DataFrame], object]]
    """Each contender may return its estimate, which is printed beside its time."""

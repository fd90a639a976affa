"""What a treatment did, from a table with one row for each unit.

Each design is a folder, as `binary` and `individual` are. The modules here and `learning` serve
them all, and assume nothing about the treatment.
"""

from causecast_models.effects.binary.options import StudyOptions
from causecast_models.effects.binary.results import Findings, Study
from causecast_models.effects.binary.study import estimate_effect

__all__ = ["Findings", "Study", "StudyOptions", "estimate_effect"]

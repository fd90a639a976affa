"""What a treatment did, from a table.

`study` drives every study, and each design is a folder that exports its `DESIGN`. The other modules
here and `learning` serve them all, and assume nothing about the treatment.
"""

from causecast_models.effects.binary import DESIGN
from causecast_models.effects.binary.options import StudyOptions
from causecast_models.effects.binary.results import Study
from causecast_models.effects.study import Findings

estimate_effect = DESIGN.run

__all__ = ["Findings", "Study", "StudyOptions", "estimate_effect"]

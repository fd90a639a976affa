"""The Python client. Start with `causecast.connect()`."""

from causecast.arms_study import ArmsStudy
from causecast.client import Client, connect
from causecast.dose_study import DoseStudy
from causecast.effect_model import EffectModel
from causecast.errors import DataWarning, Error, Note
from causecast.feed import Appended, Feed
from causecast.forecaster import Backtest, Forecaster
from causecast.graph import Graph, GraphCheck
from causecast.impact import Impact
from causecast.instrument_study import InstrumentStudy
from causecast.jobs import Job
from causecast.model import Model
from causecast.network import Direction, Network
from causecast.study import Study
from causecast.study_group import StudyGroup
from causecast.survival_study import SurvivalStudy
from causecast.uploads import Dataset

__all__ = [
    "Appended",
    "ArmsStudy",
    "Backtest",
    "Client",
    "DataWarning",
    "Dataset",
    "Direction",
    "DoseStudy",
    "EffectModel",
    "Error",
    "Feed",
    "Forecaster",
    "Graph",
    "GraphCheck",
    "Impact",
    "InstrumentStudy",
    "Job",
    "Model",
    "Network",
    "Note",
    "Study",
    "StudyGroup",
    "SurvivalStudy",
    "connect",
]

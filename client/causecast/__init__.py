"""The Python client. Start with `causecast.connect()`."""

from causecast.client import Client, connect
from causecast.errors import DataWarning, Error, Note
from causecast.results.arms_study import ArmsStudy
from causecast.results.comparison import VersionComparison
from causecast.results.discontinuity_study import DiscontinuityStudy
from causecast.results.dose_study import DoseStudy
from causecast.results.effect_model import EffectModel
from causecast.results.experiment_plan import ExperimentPlan
from causecast.results.feed import Appended, Feed
from causecast.results.forecaster import Backtest, Forecaster
from causecast.results.graph import Graph, GraphCheck
from causecast.results.impact import Impact
from causecast.results.instrument_study import InstrumentStudy
from causecast.results.model import Model
from causecast.results.network import Direction, Network
from causecast.results.study import Study
from causecast.results.study_group import StudyGroup
from causecast.results.survival_study import SurvivalStudy
from causecast.transport.jobs import Job
from causecast.transport.uploads import Dataset

__all__ = [
    "Appended",
    "ArmsStudy",
    "Backtest",
    "Client",
    "DataWarning",
    "Dataset",
    "Direction",
    "DiscontinuityStudy",
    "DoseStudy",
    "EffectModel",
    "Error",
    "ExperimentPlan",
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
    "VersionComparison",
    "connect",
]

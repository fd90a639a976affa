"""Generated from proto/ by `make protos`."""

import grpc

from causecast.v1.studies_pb2_grpc import StudyServiceStub
from causecast.v1.arms_pb2_grpc import ArmsServiceStub
from causecast.v1.datasets_pb2_grpc import DatasetServiceStub
from causecast.v1.discontinuities_pb2_grpc import DiscontinuityServiceStub
from causecast.v1.doses_pb2_grpc import DoseServiceStub
from causecast.v1.graphs_pb2_grpc import GraphServiceStub
from causecast.v1.effects_pb2_grpc import EffectServiceStub
from causecast.v1.forecasts_pb2_grpc import ForecastServiceStub
from causecast.v1.impacts_pb2_grpc import ImpactServiceStub
from causecast.v1.instruments_pb2_grpc import InstrumentServiceStub
from causecast.v1.models_pb2_grpc import ModelServiceStub
from causecast.v1.networks_pb2_grpc import NetworkServiceStub
from causecast.v1.planning_pb2_grpc import PlanningServiceStub
from causecast.v1.survival_pb2_grpc import SurvivalServiceStub

SERVICES = {'studies': 'StudyService', 'arms': 'ArmsService', 'datasets': 'DatasetService', 'discontinuities': 'DiscontinuityService', 'doses': 'DoseService', 'graphs': 'GraphService', 'effects': 'EffectService', 'forecasts': 'ForecastService', 'impacts': 'ImpactService', 'instruments': 'InstrumentService', 'models': 'ModelService', 'networks': 'NetworkService', 'planning': 'PlanningService', 'survival': 'SurvivalService'}


class Stubs:
    def __init__(self, channel: grpc.Channel) -> None:
        self.studies = StudyServiceStub(channel)
        self.arms = ArmsServiceStub(channel)
        self.datasets = DatasetServiceStub(channel)
        self.discontinuities = DiscontinuityServiceStub(channel)
        self.doses = DoseServiceStub(channel)
        self.graphs = GraphServiceStub(channel)
        self.effects = EffectServiceStub(channel)
        self.forecasts = ForecastServiceStub(channel)
        self.impacts = ImpactServiceStub(channel)
        self.instruments = InstrumentServiceStub(channel)
        self.models = ModelServiceStub(channel)
        self.networks = NetworkServiceStub(channel)
        self.planning = PlanningServiceStub(channel)
        self.survival = SurvivalServiceStub(channel)

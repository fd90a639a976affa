"""Models of individual effects."""

from causecast.calls.base import Calls
from causecast.results.effect_model import EffectModel
from causecast.transport.connection import resource
from causecast.v1 import effects_pb2


class EffectModelCalls(Calls):
    def effect_model(self, name: str) -> EffectModel:
        request = effects_pb2.GetEffectModelRequest(name=resource("models", name))
        message = self._connection.call(self._connection.effects.GetEffectModel, request)
        return EffectModel(self._connection, message, request.name)

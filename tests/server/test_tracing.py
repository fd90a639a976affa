"""A caller's trace reaches the logs and, if a collector is named, its spans."""

from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from opentelemetry.instrumentation.grpc import GrpcInstrumentorClient
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc
from opentelemetry.sdk.trace import TracerProvider

import causecast
from tests.harness import CONFOUNDED, Server, confounded, eventually, refused


class Collector(trace_service_pb2_grpc.TraceServiceServicer):
    def __init__(self):
        self.spans = []

    def Export(self, request, context):
        scopes = (scope for resource in request.resource_spans for scope in resource.scope_spans)
        self.spans += [span for scope in scopes for span in scope.spans]
        return trace_service_pb2.ExportTraceServiceResponse()


@pytest.fixture
def collector():
    server = grpc.server(ThreadPoolExecutor(2))
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(collector := Collector(), server)
    collector.url = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    yield collector
    server.stop(None)


def test_a_traceparent_reaches_the_log_and_a_malformed_one_does_not(server):
    headers = {"sound": f"00-{'a1' * 16}-{'b2' * 8}-01", "zeros": f"00-{'0' * 32}-{'b2' * 8}-01"}
    with grpc.insecure_channel(server.address) as channel:
        for name, header in (headers | {"junk": "anything"}).items():
            metadata = [("traceparent", header), ("x-request-id", name)]
            channel.unary_unary("/causecast.v1.ModelService/ListModels")(b"", metadata=metadata)
    traces = {line["request_id"]: line.get("trace_id") for line in server.lines}
    assert [traces[name] for name in ("sound", "zeros", "junk")] == ["a1" * 16, None, None]


def test_a_clients_span_leads_through_its_call_to_its_job(collector, tmp_path):
    GrpcInstrumentorClient().instrument(tracer_provider=(provider := TracerProvider()))
    try:
        with (
            Server(tmp_path, otlp_endpoint=collector.url) as server,
            causecast.connect(server.address) as cc,
        ):
            with provider.get_tracer("").start_as_current_span("") as own, refused("NOT_BINARY"):
                cc.estimate_effect(confounded().assign(t="Confidential"), **CONFOUNDED)
            eventually(lambda: "attempt ended" in server.log)
    finally:
        GrpcInstrumentorClient().uninstrument()

    trace_id = f"{own.get_span_context().trace_id:032x}"
    spans = {span.name.rpartition("/")[2]: span for span in collector.spans}
    call, job = spans["EstimateEffect"], spans["job study"]
    assert (call.trace_id.hex(), job.parent_span_id) == (trace_id, call.span_id)
    assert job.status.code == job.status.STATUS_CODE_ERROR
    assert "NOT_BINARY" in str(job.attributes)
    assert "Confidential" not in str(collector.spans)
    (ended,) = (line for line in server.lines if line["message"] == "attempt ended")
    assert ended["trace_id"] == trace_id

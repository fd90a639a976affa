"""The caller's trace (W3C Trace Context), carried through calls and jobs into their log lines.

With `otlp_endpoint`, each call and each attempt at a job is also an OpenTelemetry span. Like logs,
spans hold no error messages, which may quote a cell.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider

HEADER = "traceparent"
_FORMAT = re.compile(r"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")

traceparent: ContextVar[str] = ContextVar(HEADER, default="")
"""The header for whatever the present call or job hands on. It is empty outside a trace."""
_provider: "TracerProvider | None" = None


def trace_id() -> str:
    return traceparent.get()[3:35]


def start_exporting(endpoint: str) -> None:
    """For this process. The standard OTEL_* variables set the rest, such as sampling."""
    global _provider  # noqa: PLW0603
    if endpoint:
        from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import OTELResourceDetector, Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        resource = Resource.create({"service.name": "causecast"})
        _provider = TracerProvider(resource=resource.merge(OTELResourceDetector().detect()))
        _provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(endpoint)))


def flush() -> None:
    if _provider:
        _provider.force_flush()


@contextmanager
def span(name: str, parent: str, *, is_job: bool = False) -> Iterator[dict[str, str]]:
    """It gives attributes for the block to fill in. An `error.type` marks the span as failed."""
    traceparent.set(parent if _FORMAT.fullmatch(parent) else "")
    attributes: dict[str, str] = {}
    if not _provider:
        yield attributes
        return

    from opentelemetry import trace
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    propagator, headers = TraceContextTextMapPropagator(), {HEADER: traceparent.get()}
    kind = trace.SpanKind.CONSUMER if is_job else trace.SpanKind.SERVER
    own = _provider.get_tracer("causecast").start_span(name, propagator.extract(headers), kind)
    propagator.inject(headers, trace.set_span_in_context(own))
    traceparent.set(headers[HEADER])
    try:
        yield attributes
    finally:
        own.set_attributes(attributes)
        if "error.type" in attributes:
            own.set_status(trace.StatusCode.ERROR)
        own.end()

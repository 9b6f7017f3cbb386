"""OpenTelemetry spans under the GenAI conventions. Without an OTLP address it imports nothing."""

from __future__ import annotations

import contextlib
import functools
import json
import os
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from kourai_tui import __version__
from kourai_tui.core import extras
from kourai_tui.core.errors import ConfigError
from kourai_tui.core.plaintext import clip
from kourai_tui.state.keys import mask

if TYPE_CHECKING:
    from opentelemetry import trace

CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_PROVIDERS = {"responses": "openai", "gemini": "gcp.gemini", "xai": "x_ai", "mistral": "mistral_ai"}


class Span:
    """Does nothing while tracing is off."""

    def __init__(self, real: trace.Span | None = None) -> None:
        self._real = real

    def set(self, attributes: Mapping[str, str | float | list[str]]) -> None:
        if self._real:
            self._real.set_attributes(attributes)

    def content(self, name: str, value: Callable[[], Any]) -> None:
        """Prompts, replies and arguments, which are left out unless the user asked for them."""
        wanted = ("true", "span_only", "span_and_event")
        if self._real and os.environ.get(CONTENT, "").lower() in wanted:
            found = value()
            text = found if isinstance(found, str) else json.dumps(found)
            self.set({name: clip(mask(text), 500_000).encode(errors="replace").decode()})

    def fail(self, kind: str) -> None:
        """Only the kind is kept: an error's message may quote the project."""
        if self._real:
            from opentelemetry.trace import StatusCode

            self._real.set_attribute("error.type", kind)
            self._real.set_status(StatusCode.ERROR)


_OFF = contextlib.nullcontext(Span())


def start() -> str:
    """Load the exporter, which blocks. Says why there will be no traces, if some were asked for."""
    return _tracer()[1]


def order() -> contextlib.AbstractContextManager[Span]:
    return _span("invoke_workflow", "order", "gen_ai.workflow.name")


def agent(name: str, address: str = "") -> contextlib.AbstractContextManager[Span]:
    """With an `address`, the call to an agent that runs there."""
    if address:
        more = {"server.address": mask(address)}
        return _span("invoke_agent", name, "gen_ai.agent.name", "CLIENT", more)
    return _span("invoke_agent", name, "gen_ai.agent.name")


def chat(model: str, agent: str) -> contextlib.AbstractContextManager[Span]:
    """`model` is `provider/id`."""
    provider, _, name = model.partition("/")
    more = {"gen_ai.provider.name": _PROVIDERS.get(provider, provider), "gen_ai.agent.name": agent}
    return _span("chat", name or model, "gen_ai.request.model", "CLIENT", more)


def tool(name: str, call_id: str) -> contextlib.AbstractContextManager[Span]:
    more = {"gen_ai.tool.call.id": call_id, "gen_ai.tool.type": "function"}
    return _span("execute_tool", name, "gen_ai.tool.name", more=more)


def headers() -> dict[str, str]:
    """What a request must carry for the other side's spans to join this trace."""
    carrier: dict[str, str] = {}
    if _tracer()[0]:
        from opentelemetry import propagate

        propagate.inject(carrier)
    return carrier


@contextlib.contextmanager
def continued(carrier: Mapping[str, str]) -> Iterator[None]:
    """Spans and tasks begun in this block belong to the trace that a request's headers name."""
    if not _tracer()[0]:
        yield
        return
    from opentelemetry import context, propagate

    token = context.attach(propagate.extract(carrier))
    try:
        yield
    finally:
        context.detach(token)


def _span(
    operation: str, name: str, key: str, kind: str = "INTERNAL", more: Mapping[str, str] = {}
) -> contextlib.AbstractContextManager[Span]:
    if not (tracer := _tracer()[0]):
        return _OFF
    given = {"gen_ai.operation.name": operation, key: name, **more}
    attributes = {k: v[:200].encode(errors="replace").decode() for k, v in given.items()}
    return _recorded(tracer, f"{operation} {attributes[key]}", kind, attributes)


@contextlib.contextmanager
def _recorded(
    tracer: trace.Tracer, name: str, kind: str, attributes: Mapping[str, str]
) -> Iterator[Span]:
    from opentelemetry.trace import SpanKind

    with tracer.start_as_current_span(
        name,
        kind=SpanKind[kind],
        attributes=attributes,
        record_exception=False,
        set_status_on_exception=False,
    ) as real:
        span = Span(real)
        try:
            yield span
        except Exception as error:
            span.fail(getattr(error, "fault", type(error).__name__))
            raise


def _variable(name: str) -> str:
    general = os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or general


@functools.cache
def _tracer() -> tuple[trace.Tracer | None, str]:
    exporters = os.environ.get("OTEL_TRACES_EXPORTER", "")
    wanted = "otlp" in exporters if exporters else _variable("ENDPOINT")
    if not wanted or os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return None, ""
    if (protocol := _variable("PROTOCOL")) not in ("", "http/protobuf"):
        return None, f"No traces are sent: Kourai exports http/protobuf, not {protocol}."
    try:
        extras.require("traces")
        return _exporting(), ""
    except (ConfigError, ValueError) as error:
        return None, f"No traces are sent. {error}"


def _exporting() -> trace.Tracer:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    resource = Resource.create({"service.version": __version__})
    if str(resource.attributes.get("service.name")).startswith("unknown_service"):
        resource = resource.merge(Resource({"service.name": "kourai"}))
    # Not the global provider, so that libraries add no spans, and no prompts, of their own.
    provider = TracerProvider(resource=resource)
    # A collector that is down holds up the exit for this long.
    exporter = OTLPSpanExporter(timeout=None if _variable("TIMEOUT") else 3)
    provider.add_span_processor(BatchSpanProcessor(exporter))
    return provider.get_tracer("kourai", __version__)

"""OpenTelemetry spans under the GenAI conventions. Without an OTLP address it imports nothing."""

from __future__ import annotations

import contextlib
import functools
import json
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from kourai_tui import __version__
from kourai_tui.core import extras
from kourai_tui.core.errors import ConfigError
from kourai_tui.core.plaintext import clip
from kourai_tui.state.keys import mask

if TYPE_CHECKING:
    from opentelemetry import trace

CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
# The conventions' names for providers, where they differ from Kourai's.
_PROVIDERS = {"responses": "openai", "gemini": "gcp.gemini", "xai": "x_ai", "mistral": "mistral_ai"}
_CONTENT_CHARACTERS = 500_000
_ATTRIBUTE_CHARACTERS = 200
# A collector that is down holds up the exit for this long.
_EXPORT_SECONDS = 3


class Span:
    """A span that is being recorded. While tracing is off, its methods do nothing."""

    def __init__(self, real: trace.Span | None = None) -> None:
        self._real = real

    def set(self, attributes: Mapping[str, str | float | list[str]]) -> None:
        """Add attributes to the span."""
        if self._real:
            self._real.set_attributes(attributes)

    def content(self, name: str, value: Callable[[], Any]) -> None:
        """Add a prompt, a reply or arguments, but only if the user asked for content."""
        wanted = ("true", "span_only", "span_and_event")
        if self._real and os.environ.get(CONTENT, "").lower() in wanted:
            found = value()
            text = found if isinstance(found, str) else json.dumps(found)
            self.set({name: _encodable(clip(mask(text), _CONTENT_CHARACTERS))})

    def fail(self, kind: str) -> None:
        """Mark the span as failed. Only the kind is kept: a message may quote the project."""
        if self._real:
            from opentelemetry.trace import StatusCode

            self._real.set_attribute("error.type", kind)
            self._real.set_status(StatusCode.ERROR)


_OFF = contextlib.nullcontext(Span())


@dataclass(frozen=True)
class _TracingSetup:
    """The tracer if traces are sent. If they were asked for and are not, `problem` says why."""

    tracer: trace.Tracer | None = None
    problem: str = ""


def start() -> str:
    """Load the exporter, which blocks. If traces were asked for and cannot be sent, say why."""
    return _setup().problem


def order() -> contextlib.AbstractContextManager[Span]:
    """Return the span of a whole order."""
    return _span("invoke_workflow", "order", name_attribute="gen_ai.workflow.name")


def agent(name: str, address: str = "") -> contextlib.AbstractContextManager[Span]:
    """Return the span of an agent's work or, with an `address`, of the call to her there."""
    if not address:
        return _span("invoke_agent", name, name_attribute="gen_ai.agent.name")
    extra = {"server.address": mask(address)}
    return _span(
        "invoke_agent", name, name_attribute="gen_ai.agent.name", kind="CLIENT", extra=extra
    )


def chat(model: str, agent: str) -> contextlib.AbstractContextManager[Span]:
    """Return the span of one request to a model, which is named as `provider/id`."""
    provider, _, name = model.partition("/")
    extra = {"gen_ai.provider.name": _PROVIDERS.get(provider, provider), "gen_ai.agent.name": agent}
    return _span(
        "chat", name or model, name_attribute="gen_ai.request.model", kind="CLIENT", extra=extra
    )


def tool(name: str, call_id: str) -> contextlib.AbstractContextManager[Span]:
    """Return the span of one tool call."""
    extra = {"gen_ai.tool.call.id": call_id, "gen_ai.tool.type": "function"}
    return _span("execute_tool", name, name_attribute="gen_ai.tool.name", extra=extra)


def headers() -> dict[str, str]:
    """What a request must carry for the other side's spans to join this trace."""
    carrier: dict[str, str] = {}
    if _setup().tracer:
        from opentelemetry import propagate

        propagate.inject(carrier)
    return carrier


@contextlib.contextmanager
def continued(carrier: Mapping[str, str]) -> Iterator[None]:
    """Spans and tasks begun in this block belong to the trace that a request's headers name."""
    if not _setup().tracer:
        yield
        return
    from opentelemetry import context, propagate

    token = context.attach(propagate.extract(carrier))
    try:
        yield
    finally:
        context.detach(token)


def _span(
    operation: str,
    name: str,
    *,
    name_attribute: str,
    kind: str = "INTERNAL",
    extra: Mapping[str, str] = {},
) -> contextlib.AbstractContextManager[Span]:
    """Return a span called "OPERATION NAME", as the conventions have it."""
    tracer = _setup().tracer
    if not tracer:
        return _OFF
    given = {"gen_ai.operation.name": operation, name_attribute: name, **extra}
    attributes = {key: _encodable(value[:_ATTRIBUTE_CHARACTERS]) for key, value in given.items()}
    return _recorded(tracer, f"{operation} {attributes[name_attribute]}", kind, attributes)


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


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


def _otlp_setting(name: str) -> str:
    """Return an OTLP variable. The one for traces wins over the general one."""
    general = os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or general


@functools.cache
def _setup() -> _TracingSetup:
    if not _traces_wanted():
        return _TracingSetup()
    protocol = _otlp_setting("PROTOCOL")
    if protocol not in ("", "http/protobuf"):
        problem = f"No traces are sent: Kourai exports http/protobuf, not {protocol}."
        return _TracingSetup(problem=problem)
    try:
        extras.require("traces")
        return _TracingSetup(_exporting_tracer())
    except (ConfigError, ValueError) as error:
        return _TracingSetup(problem=f"No traces are sent. {error}")


def _traces_wanted() -> bool:
    if os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return False
    if exporters := os.environ.get("OTEL_TRACES_EXPORTER"):
        return "otlp" in exporters
    return bool(_otlp_setting("ENDPOINT"))


def _exporting_tracer() -> trace.Tracer:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    resource = Resource.create({"service.version": __version__})
    if str(resource.attributes.get("service.name")).startswith("unknown_service"):
        resource = resource.merge(Resource({"service.name": "kourai"}))
    # Not the global provider, so that libraries add no spans, and no prompts, of their own.
    provider = TracerProvider(resource=resource)
    # Given None, the exporter reads the user's own timeout.
    exporter = OTLPSpanExporter(timeout=None if _otlp_setting("TIMEOUT") else _EXPORT_SECONDS)
    provider.add_span_processor(BatchSpanProcessor(exporter))
    return provider.get_tracer("kourai", __version__)

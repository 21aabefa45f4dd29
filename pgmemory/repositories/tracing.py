"""Spans, by OpenTelemetry's conventions for a generative AI's memory. None has a stored text, a query or an error's."""

import functools
from collections.abc import Callable
from typing import Any, Literal, TypeVar, cast

from opentelemetry import trace

from pgmemory.models.message import Message
from pgmemory.models.results import Fact, Recalled
from pgmemory.transcripts.planning import Plan

F = TypeVar("F", bound=Callable[..., Any])
Operation = Literal["search_memory", "create_memory", "update_memory", "upsert_memory", "delete_memory"]

_tracer = trace.get_tracer("pgmemory")


def traced(operation: Operation) -> Callable[[F], F]:
    """For a method of a handle, or a function that takes one first."""

    def decorate(method: Callable[..., Any]) -> Any:
        fixed = {
            "gen_ai.operation.name": operation,
            "gen_ai.provider.name": "pgmemory",
            "code.function.name": f"{method.__module__}.{method.__qualname__}",
        }

        @functools.wraps(method)
        def spanned(handle: Any, /, *args: Any, **kwargs: Any) -> Any:
            span = _tracer.start_span(operation, kind=trace.SpanKind.CLIENT, attributes=fixed)
            if not span.is_recording():
                return method(handle, *args, **kwargs)
            span.set_attribute("gen_ai.memory.store.id", handle._scope.namespace)
            if thread_id := getattr(handle, "_thread_id", None):
                span.set_attribute("gen_ai.conversation.id", thread_id)
            with trace.use_span(
                span, end_on_exit=True, record_exception=False, set_status_on_exception=False
            ):
                try:
                    result = method(handle, *args, **kwargs)
                except Exception as error:
                    span.set_attribute("error.type", type(error).__qualname__)
                    span.set_status(trace.StatusCode.ERROR)
                    raise
                span.set_attributes(_records(result))
                return result

        return spanned

    return cast(Callable[[F], F], decorate)


def _records(result: object) -> dict[str, str | int]:
    match result:
        case Message() | Fact():
            return {"gen_ai.memory.record.id": result.id, "gen_ai.memory.record.count": 1}
        case Recalled():
            count = len(result.facts) + len(result.hits)
        case Plan():
            count = len(result.added)
        case list():
            count = len(result)
        case int():
            count = int(result)
        case _:
            return {}
    return {"gen_ai.memory.record.count": count}

"""Spans. The tracer is the test's own, so that no global provider is set."""

from asyncio import run

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import StatusCode

from pgmemory import Memory, MemoryStorage, Message, NotFound
from pgmemory.repositories import tracing


@pytest.fixture
def spans(monkeypatch):
    monkeypatch.delenv("OTEL_SDK_DISABLED", raising=False)
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(tracing, "_tracer", provider.get_tracer("test"))
    return exporter.get_finished_spans


def test_each_operation_has_its_span_and_none_has_a_text(store, spans):
    ana = store.for_user("ana")
    said = ana.thread("t").add("secret words")
    fact = ana.facts.remember("secret fact")
    ana.recall("secret query")
    ana.thread("t").update(said.id, content="secret edit")
    with pytest.raises(NotFound):
        ana.thread("t").update("secret id", content="secret edit")
    ana.facts.forget(fact.id)
    assert [span.name.removesuffix("_memory") for span in spans()] == [
        "create",
        "upsert",
        "search",
        "update",
        "update",
        "delete",
    ]
    added, _, recalled, _, failed, _ = (span.attributes for span in spans())
    assert (added["gen_ai.operation.name"], added["gen_ai.conversation.id"]) == ("create_memory", "t")
    assert (recalled["gen_ai.memory.store.id"], recalled["gen_ai.memory.record.count"]) == (
        store.namespace,
        2,
    )
    assert (failed["error.type"], spans()[4].status.status_code) == ("NotFound", StatusCode.ERROR)
    assert "secret" not in "".join(span.to_json() for span in spans())


def test_they_nest_under_the_callers_span_from_async_code_too(store, spans):
    storage = MemoryStorage(store=store)
    storage.recover_memory("role")

    async def turn():
        with tracing._tracer.start_as_current_span("turn"):
            await store.aio.thread("t").add("Hello")
            await store.aio.search("Hello")
            await storage.search_similar(Message("Hello"))
            Memory(store.thread("m")).add(Message("Hello"))

    run(turn())
    *inner, outer = spans()
    assert [span.parent.span_id for span in inner] == [outer.context.span_id] * 4

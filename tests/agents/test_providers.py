from asyncio import run

import pytest

from pgmemory import InvalidInput, Message
from pgmemory.agents import AggregateContextProvider, Context, ContextProvider, MemoryProvider


class Recorder(ContextProvider):
    def __init__(self, name, log):
        self.name, self.log = name, log

    async def __aenter__(self):
        self.log.append(f"enter {self.name}")
        return self

    async def __aexit__(self, *error):
        self.log.append(f"exit {self.name}")

    async def thread_created(self, thread_id):
        self.log.append(f"{self.name} {thread_id}")

    async def invoking(self, messages, **kwargs):
        return Context(self.name, [Message(self.name)], [self.name])

    async def invoked(self, request_messages, response_messages):
        raise RuntimeError("broken")


def test_a_provider_must_define_invoking():
    with pytest.raises(TypeError, match="invoking"):
        ContextProvider()


def test_an_aggregate_enters_calls_and_joins_in_order():
    log = []

    async def main():
        aggregate = AggregateContextProvider(Recorder("a", log))
        aggregate.add(Recorder("b", log))
        async with aggregate as provider:
            await provider.thread_created("t")
            return await provider.invoking("Hello")

    context = run(main())
    assert log == ["enter a", "enter b", "a t", "b t", "exit b", "exit a"]
    assert (context.instructions, context.tools) == ("a\n\nb", ["a", "b"])
    assert [message.content for message in context.messages] == ["a", "b"]
    assert run(AggregateContextProvider().invoking("Hello")) == Context(None, None, None)


def test_one_failing_provider_does_not_lose_anothers_turn(store):
    aggregate = AggregateContextProvider([Recorder("a", []), MemoryProvider(store, user_id="ana")])
    with pytest.raises(RuntimeError, match="broken"):
        run(aggregate.invoked("Hello", "Hi"))
    assert store.count() == 2


def test_an_aggregate_refuses_what_is_no_provider():
    with pytest.raises(InvalidInput, match="not int"):
        AggregateContextProvider([1])

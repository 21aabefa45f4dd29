from asyncio import run

import pytest
from google.adk import Agent, Runner
from google.adk.events import Event, EventActions
from google.adk.memory.memory_entry import MemoryEntry
from google.adk.models import BaseLlm, LlmResponse
from google.adk.sessions import InMemorySessionService
from google.adk.tools import load_memory, preload_memory
from google.genai import types

from pgmemory.integrations.adk import PgMemoryService
from tests.support import contents


class Scripted(BaseLlm):
    model: str = "scripted"
    prompts: list = []  # noqa: RUF012

    async def generate_content_async(self, llm_request, stream=False):
        self.prompts.append(str([content.model_dump() for content in llm_request.contents]))
        asks = "load_memory" in llm_request.tools_dict and "?" in (
            llm_request.contents[-1].parts[0].text or ""
        )
        part = (
            types.Part.from_function_call(name="load_memory", args={"query": "parrot"})
            if asks
            else types.Part(text="ok")
        )
        usage = types.GenerateContentResponseUsageMetadata(prompt_token_count=10, candidates_token_count=2)
        yield LlmResponse(content=types.ModelContent([part]), usage_metadata=usage, model_version="small")


@pytest.mark.parametrize("tool", [load_memory, preload_memory], ids=lambda tool: tool.name)
def test_a_runner_recalls_for_one_user_and_app(store, tool):
    memory, sessions, llm = PgMemoryService(store), InMemorySessionService(), Scripted()

    async def say(app, user, session_id, text):
        agent = Agent(name="guide", model=llm, tools=[tool])
        runner = Runner(
            app_name=app,
            agent=agent,
            session_service=sessions,
            memory_service=memory,
            auto_create_session=True,
        )
        async for _ in runner.run_async(
            user_id=user, session_id=session_id, new_message=types.UserContent(text)
        ):
            pass
        for _ in range(2):
            await memory.add_session_to_memory(
                await sessions.get_session(app_name=app, user_id=user, session_id=session_id)
            )
        return "Kiwi" in llm.prompts[-1]

    for text in ("My parrot is Kiwi", "Bye"):
        run(say("shop", "ana", "1", text))
    assert contents(store.messages()) == ["My parrot is Kiwi", "ok", "Bye", "ok"]
    asked = [
        run(say(*who, "What is my parrot called?"))
        for who in (("shop", "ana", "2"), ("shop", "bo", "1"), ("bank", "ana", "1"))
    ]
    assert (asked, store.count(contains="Kiwi")) == ([True, False, False], 1)
    assert {(row["agent"], row["model"]) for row in store.sql("SELECT * FROM pgmemory.token_usage")} == {
        ("guide", "small")
    }


def test_rewound_partial_and_deleted_events_are_not_recalled(store):
    memory, who = PgMemoryService(store), {"app_name": "shop", "user_id": "ana"}

    def said(text, **fields):
        return Event(author="user", invocation_id=text, content=types.UserContent(text), **fields)

    def found(query):
        return run(memory.search_memory(**who, query=query)).memories

    events = [said("parrot"), said("par", partial=True), said("undone")]
    run(memory.add_events_to_memory(**who, events=events))
    events += [
        Event(author="user", actions=EventActions(rewind_before_invocation_id="undone")),
        said("later"),
    ]
    run(memory.delete_memory(**who, memory_id=found("parrot")[0].id))
    for _ in range(2):
        run(memory.add_events_to_memory(**who, events=events))
    assert (contents(store.threads()[0].window()), found("parrot undone")) == (["later"], [])
    for text in ("Owns a cat", "Owns a dog"):
        run(memory.add_memory(**who, memories=[MemoryEntry(id="pet", content=types.UserContent(text))]))
    assert [entry.content.parts[0].text for entry in found("owns")] == ["Owns a dog"]


def test_bytes_are_left_out_of_a_response_and_a_member_deletes_her_own_words(store):
    team = store.for_user("ana", spaces=["team"]).space("team")
    said, who = team.thread("standup").add("We ship on Friday"), {"app_name": "shop", "user_id": "ana"}
    memory = PgMemoryService(store, spaces=["team"])
    run(memory.delete_memory(**who, memory_id=said.id))
    picture = types.Part.from_function_response(name="draw", response={"png": b"\xff\x00", "of": "a cat"})
    run(
        memory.add_events_to_memory(
            **who, events=[Event(author="guide", content=types.UserContent([picture]))]
        )
    )
    assert contents(store.messages()) == ['{"png": "[2 bytes were left out]", "of": "a cat"}']


def test_older_events_may_be_added_after_newer_ones(store):
    events = [Event(author="user", content=types.UserContent(f"note {number}")) for number in range(160)]
    for some in (events[40:], events):
        run(PgMemoryService(store).add_events_to_memory(app_name="shop", user_id="ana", events=some))
    assert store.count() == 160

import asyncio
import math
import sys
from datetime import UTC, date, datetime

import pytest
from metagpt.actions import UserRequirement
from metagpt.actions.action_node import ActionNode
from metagpt.schema import AIMessage, Document, Documents, Message, SystemMessage, UserMessage
from pydantic import BaseModel, Field, RootModel

import pgmemory
from pgmemory import LongTermMemory, MemoryStorage
from pgmemory.integrations.metagpt import PgMemory
from pgmemory.models.metagpt.codec import from_message, to_message
from tests.metagpt.scripted import Draft, Review, Writer


class Plan(BaseModel):
    steps: int
    due: date | None = None
    costs: dict[int, float] = {}
    tags: set[str] = set()
    owner: str = Field("", alias="Plan owner")


class Note(Message):
    seen_by: set[str] = Field(default_factory=set)
    at: datetime | None = None


class Envelope(BaseModel):
    letter: Message


class Scores(RootModel[list[int]]):
    pass


def local_model():
    class Local(BaseModel):
        n: int

    return Local(n=1)


def assigned(**fields):
    message = Message("assigned")
    for name, value in fields.items():
        setattr(message, name, value)
    return message


Output = ActionNode.create_model_class("Output", {"A b": (int, ...), "Rows": (list[list[str]], ...)})
FULL_PLAN = Plan(
    steps=2, due=date(2030, 1, 2), costs={1: math.inf}, tags={"x", "y"}, **{"Plan owner": "\x00"}
)

MESSAGES = {
    "plain": Message("hello"),
    "user": UserMessage("hello"),
    "system": SystemMessage(""),
    "ai": AIMessage("hello"),
    "routed": Message("hello", cause_by=Draft, sent_from=Writer, send_to={"bo", Writer}),
    "to all and one": Message("hello", send_to={"<all>", "bo"}),
    "another UserRequirement": Message("hello", cause_by="mine.UserRequirement"),
    "blanks": assigned(id="", cause_by="", role="", send_to=set()),
    "unstorable": Message("a\x00b\ud800", id="\x00", role="r" * 600, send_to={"", "\x00"}),
    "long id": Message("hello", id="a:b" * 300),
    "model": Message("hello", instruct_content=FULL_PLAN),
    "root model": Message("hello", instruct_content=Scores([1, 2])),
    "local model": Message("hello", instruct_content=local_model()),
    "documents": Message("hello", instruct_content=Documents(docs={"a.py": Document(content="pass")})),
    "node output": Message("hello", instruct_content=Output(**{"A b": 1, "Rows": [["x"]]})),
    "assigned dict": assigned(instruct_content={"n": 1}),
    "subclass": Note("hello", seen_by={"ana", "bo"}, at=datetime(2030, 1, 2, tzinfo=UTC)),
}


@pytest.mark.parametrize("message", MESSAGES.values(), ids=MESSAGES)
def test_a_message_comes_back_equal_and_is_the_same_row_again(thread, message):
    row = thread.get(thread.add(to_message(message)).id)
    assert from_message(row) == message
    assert to_message(from_message(row)) == row


def test_a_class_that_is_not_defined_is_not_imported_and_loses_no_value(thread):
    kept = {"class": "this:Note", "instruct_class": "this:Plan", "fields": {"mood": "calm"}}
    values = {"steps": 2, "_odd": None, "copy": [1]}
    thread.add("hello", id="1:0", instruct_content=values, payload={"metagpt": kept})
    [message] = PgMemory(thread).get()
    assert "this" not in sys.modules
    assert (message.mood, message.instruct_content.steps) == ("calm", 2)
    again = to_message(message)
    assert (again.instruct_content, again.payload) == (values, {"metagpt": kept})
    assert '"steps":2' in message.dump()


def test_a_class_that_has_changed_loses_no_value(thread):
    row = to_message(MESSAGES["model"])
    thread.add(row, instruct_content={"steps": "many"})
    assert PgMemory(thread).get()[0].instruct_content.steps == "many"


def test_stored_text_is_never_evaluated(thread, tmp_path):
    mapping = {"x": f"(str, open({str(tmp_path / 'ran')!r}, 'w').close())"}
    letter = {"content": "", "instruct_content": {"class": "X", "mapping": mapping, "value": {"x": ""}}}
    kept = {"class": "metagpt.schema:Message", "instruct_class": f"{__name__}:Envelope"}
    thread.add("hello", instruct_content={"letter": letter}, payload={"metagpt": kept})
    assert PgMemory(thread).get()[0].instruct_content.letter == letter
    assert list(tmp_path.iterdir()) == []


def test_our_memory_takes_and_gives_their_messages(thread):
    memory = pgmemory.Memory(thread)
    one, two = Message("one", id="0"), Message("two", id="0", cause_by=Draft, instruct_content=FULL_PLAN)
    memory.add_batch([one, two, one])
    assert memory.get() == PgMemory(thread).get() == [one, two]
    assert memory.get_by_action(UserRequirement) == [one]
    assert memory.find_news([two, Message("three", id="0")]) == [Message("three", id="0")]
    memory.delete(one)
    assert memory.delete_newest() == two
    assert memory.count() == 0

    memory = pgmemory.Memory(thread, ignore_id=True)
    memory.add_batch([Message("same"), Message("same")])
    assert memory.count() == 1


def test_memory_storage_finds_a_paraphrase_with_the_default_model(real_store):
    idea = Message("Write a cli snake game", instruct_content=FULL_PLAN)
    storage = MemoryStorage(store=real_store)
    storage.recover_memory("pm")
    assert [storage.add(idea), storage.add(idea)] == [True, False]

    later = MemoryStorage(store=real_store)
    assert later.recover_memory("pm") == [idea]
    assert asyncio.run(later.search_similar(UserMessage("Write a game of cli snake"))) == [idea]
    assert asyncio.run(later.search_similar(UserMessage("Book a hotel in Lisbon"))) == []


def test_long_term_memory_watches_what_a_role_watches(store):
    idea, draft = UserMessage("a story about a lighthouse"), Message("a draft", cause_by=Draft)
    memory = LongTermMemory(store.thread("monday"))
    memory.recover_memory("writer", Writer().rc)
    memory.add_batch([idea, draft])
    assert memory.get() == [idea, draft]

    later = LongTermMemory(store.thread("tuesday"))
    assert later.recover_memory("writer", Writer().rc) == [idea]
    review = Message("too long", cause_by=Review)
    assert asyncio.run(later.find_news([UserMessage("A story about a lighthouse!"), review])) == [review]
    later.delete(idea)
    assert later.recover_memory("writer") == []

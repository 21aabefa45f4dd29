import random

import pytest
from metagpt.actions import UserRequirement
from metagpt.memory import Memory
from metagpt.schema import AIMessage, Message, UserMessage

import pgmemory
from pgmemory import Conflict, InvalidInput
from pgmemory.integrations.metagpt import PgMemory
from tests.metagpt.scripted import Draft, Review
from tests.metagpt.test_codec import Plan
from tests.support import contents

WORDS = ["tea", "Tea time", "100%", "a_b", "", "机器学习", "nul\x00"]
ACTIONS = [UserRequirement, Draft, Review]


def some_message(rng):
    """From few enough parts that ids, texts and whole messages repeat."""
    if rng.random() < 0.2:
        message = rng.choice([UserMessage, AIMessage])(rng.choice(WORDS))
        message.id = rng.choice("ab")
        return message
    return Message(
        rng.choice(WORDS),
        id=rng.choice("ab"),
        role=rng.choice(["user", "assistant"]),
        cause_by=rng.choice(ACTIONS),
        send_to=rng.choice(["", "", "bo"]),
        instruct_content=rng.choice([None, None, Plan(steps=rng.randrange(2))]),
    )


def step(memory, rng):
    def known():
        held = memory.storage
        return rng.choice(held).model_copy(deep=True) if held and rng.random() < 0.8 else some_message(rng)

    operations = [
        (6, lambda: memory.add(some_message(rng))),
        (2, lambda: memory.add(known())),
        (3, lambda: memory.add_batch(some_message(rng) for _ in range(3))),
        (3, lambda: memory.delete(known())),
        (2, memory.delete_newest),
        (0.3, memory.clear),
        (1, memory.count),
        (1, lambda: memory.get(rng.randrange(4))),
        (1, lambda: memory.get_by_role("assistant")),
        (1, lambda: memory.get_by_content(rng.choice(WORDS))),
        (1, lambda: memory.try_remember(rng.choice(WORDS))),
        (1, lambda: memory.get_by_action(rng.choice(ACTIONS))),
        (1, lambda: memory.get_by_actions(set(rng.sample(ACTIONS, 2)))),
        (2, lambda: memory.find_news([known(), known()], k=rng.randrange(3))),
    ]
    [(_, operation)] = rng.choices(operations, [weight for weight, _ in operations])
    try:
        return operation()
    except ValueError as error:
        return type(error)


@pytest.mark.parametrize("ignore_id", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_it_behaves_as_stock_memory_across_restarts(thread, seed, ignore_id):
    stock, ours = Memory(ignore_id=ignore_id), PgMemory(thread, ignore_id=ignore_id)
    for turn in range(200):
        assert step(ours, random.Random(f"{seed} {turn}")) == step(stock, random.Random(f"{seed} {turn}"))
        assert ours == stock
        if turn % 7 == 0:
            ours = PgMemory(thread, ignore_id=ignore_id)
            assert ours.storage == stock.storage


def test_edits_to_messages_and_to_the_list_are_saved_by_the_next_call(thread):
    memory = PgMemory(thread)
    a, b, c = Message("cats", instruct_content=Plan(steps=1)), Message("b"), Message("c")
    memory.add_batch([a, b])
    edits = [
        lambda: setattr(a, "content", "databases"),
        lambda: setattr(a, "id", "0"),
        lambda: a.send_to.add("bo"),
        lambda: setattr(a.instruct_content, "steps", 2),
        lambda: memory.storage.insert(1, c),
        lambda: memory.storage.reverse(),
        lambda: setattr(memory, "storage", memory.storage[1:]),
    ]
    for edit in edits:
        edit()
        memory.count()
        assert PgMemory(thread).storage == memory.storage
    assert contents(memory.get()) == ["c", "databases"]
    assert thread.similar("databases")[0].distance < 0.01


def test_a_message_can_say_what_another_said_before_its_edit(thread):
    memory = PgMemory(thread)
    memory.add(Message("first", id="1"))
    memory.storage[0].content = "second"
    memory.add(Message("first", id="1"))
    assert PgMemory(thread).storage == [Message("second", id="1"), Message("first", id="1")]


def test_it_reads_rows_that_others_wrote_or_edited(thread):
    PgMemory(thread).add(UserMessage("my card is 4242"))
    thread.update(thread.messages()[0].id, content="my card is [removed]")
    thread.add("Be brief", id="rule:1", role="system", instruct_content={"words": 50})
    edited, added = PgMemory(thread).get()
    assert (type(edited), edited.content) == (UserMessage, "my card is [removed]")
    assert (added.id, added.role, added.send_to, added.instruct_content.words) == (
        "rule:1",
        "system",
        {"<all>"},
        50,
    )


def test_an_erased_message_is_not_written_again(store):
    memory = PgMemory(store.thread("t", user_id="ana"))
    memory.add(Message("private"))
    store.erase(user_id="ana")
    memory.storage[0].role = "Human"
    memory.add(Message("later"))
    assert contents(store.messages()) == ["later"]


def test_a_batch_that_cannot_be_stored_is_refused_whole_and_blocks_nothing(thread):
    memory = PgMemory(thread)
    broken = Message("")
    broken.content = None
    for bad in (broken, pgmemory.Message("ours"), "text"):
        with pytest.raises(InvalidInput):
            memory.add_batch([Message("good"), bad])
    memory.add(Message("later"))
    assert contents(memory.get_by_action(UserRequirement)) == contents(thread.messages()) == ["later"]


def test_another_users_thread_is_refused(store):
    PgMemory(store.thread("t", user_id="ana")).add(Message("private"))
    with pytest.raises(Conflict):
        PgMemory(store.thread("t", user_id="bo"))

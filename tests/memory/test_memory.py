import copy

import pytest
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from pgmemory import InvalidInput, Memory, Message, UserRequirement


def test_a_memory_with_no_arguments_does_all_that_metagpts_does(url, namespace, monkeypatch):
    monkeypatch.setenv("PGMEMORY_URL", url)
    monkeypatch.setenv("PGMEMORY_NAMESPACE", namespace)
    memory = Memory()
    one = Message(content="test message1", role="user1")
    two = Message(content="test message2", role="user2")
    three = Message(content="test message3", role="user1")

    memory.add(one)
    assert memory.count() == 1
    assert memory.delete_newest() == one
    assert memory.count() == 0

    memory.add_batch([one, two])
    both = [one, two]
    assert memory.index.get(one.cause_by) == both
    assert memory.get_by_role("user1") == [one]
    assert memory.get_by_content("test message") == memory.try_remember("test message") == both
    assert memory.get_by_action(UserRequirement) == memory.get_by_actions({UserRequirement}) == both
    assert (memory.get(k=1), memory.get(k=5), memory.get(None)) == ([two], both, both)
    assert memory.find_news([three]) == [three]
    assert Memory().count() == 0

    memory.delete(one)
    assert memory.get_by_role("user2") == memory.get() == [two]
    memory.clear()
    assert (memory.count(), len(memory.index)) == (0, 0)


ROLES, ACTIONS, TEXTS = ["user", "assistant"], ["Plan", "Code", None], ["", "a", "ab", "A%"]
# The id follows from the rest, since one id with two contents is a Conflict.
messages = st.builds(
    lambda text, role, action, twin: Message(
        text, role=role, cause_by=action, id=f"{text}{role}{action}{twin}"
    ),
    *map(st.sampled_from, (TEXTS, ROLES, ACTIONS, [0, 1])),
)


@pytest.mark.parametrize("ignore_id", [False, True])
def test_a_memory_behaves_as_a_list(store, ignore_id):
    def key(message):
        return message.id[:-1] if ignore_id else message.id

    @seed(5)
    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.memory, self.model = Memory(store.thread(), ignore_id=ignore_id), []

        @rule(batch=st.lists(messages, max_size=4))
        def add(self, batch):
            self.memory.add(*batch) if len(batch) == 1 else self.memory.add_batch(batch)
            for message in batch:
                if key(message) not in map(key, self.model):
                    self.model.append(message)

        @rule(message=messages, position=st.none() | st.integers(0, 9))
        def delete(self, message, position):
            if position is not None and self.model:
                message = self.model[position % len(self.model)]
            self.memory.delete(message)
            self.model = [kept for kept in self.model if key(kept) != key(message)]

        @rule()
        def delete_newest(self):
            assert self.memory.delete_newest() == (self.model.pop() if self.model else None)

        @rule(really=st.integers(0, 3))
        def clear(self, really):
            if really == 3:
                self.memory.clear()
                self.model = []

        @rule(k=st.integers(0, 5), others=st.lists(messages, max_size=3))
        def recent(self, k, others):
            assert self.memory.get(k) == self.memory.storage[-k:] == self.model[-k:]
            observed, known = others + self.model, set(map(key, self.model[-k:]))
            assert self.memory.find_news(observed, k) == [seen for seen in observed if key(seen) not in known]

        @rule(
            role=st.sampled_from(ROLES),
            text=st.sampled_from(TEXTS),
            actions=st.sets(st.sampled_from(ACTIONS[:2])),
        )
        def query(self, role, text, actions):
            assert self.memory.get_by_role(role) == [m for m in self.model if m.role == role]
            assert self.memory.get_by_content(text) == [m for m in self.model if text in m.content]
            assert self.memory.get_by_actions(actions) == [m for m in self.model if m.cause_by in actions]
            index = {action: [m for m in self.model if m.cause_by == action] for action in ACTIONS[:2]}
            assert dict(self.memory.index) == {action: found for action, found in index.items() if found}

        @rule(position=st.integers(-6, 6))
        def position(self, position):
            exists = -len(self.model) <= position < len(self.model)
            assert self.memory.get_by_position(position) == (self.model[position] if exists else None)

        @invariant()
        def holds_the_same(self):
            assert self.memory.storage == self.model
            assert self.memory.count() == len(self.model)

    run_state_machine_as_test(
        Machine,
        settings=settings(
            max_examples=25,
            stateful_step_count=25,
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        ),
    )


def test_the_views_are_live_and_read_only(thread):
    memory = Memory(thread)
    storage, index = memory.storage, memory.index
    message = thread.add("x")
    assert (len(storage), storage[-1], message in storage, "x" in storage) == (1, message, True, False)
    assert (index[UserRequirement], index.get("Other")) == ([message], None)
    assert not hasattr(storage, "append")
    with pytest.raises(IndexError):
        storage[1]
    assert copy.deepcopy(memory).get() == [message]


def test_a_message_with_a_known_id_and_other_content_is_not_the_same_one(thread):
    memory = Memory(thread)
    memory.add(Message("a", id="1"))
    memory.delete(Message("b", id="1"))
    assert len(memory.find_news([Message("b", id="1")])) == memory.count() == 1


def test_mistakes_are_explained(store, thread):
    for mistake, cause in [
        (lambda: Memory(store), r"store.thread\(\)"),
        (lambda: Memory(thread).add("text"), "expected a Message"),
        (lambda: Memory(thread).add_batch(Message("x")), "a list of messages"),
        (lambda: Memory(thread).get(-1), "k must be"),
    ]:
        with pytest.raises(InvalidInput, match=cause):
            mistake()

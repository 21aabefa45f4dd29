"""Whose an imported message is, and whose thread it goes into."""

import json

import pytest

from pgmemory import InvalidInput
from tests.support import contents
from tests.transfer.support import exported, jsonl

NODE = {"author": {"role": "user"}, "content": {"parts": ["Hi"]}}
NAMING_BOB = {
    "a message": [{"role": "user", "content": "Hi", "user_id": "bob"}],
    "a later message": [
        {"role": "system", "content": "Hi"},
        {"role": "user", "content": "Hi", "userId": "bob"},
    ],
    "a message in a list": {"messages": [{"role": "user", "content": "Hi", "user_id": "bob"}]},
    "sharegpt": [{"conversations": [{"from": "human", "value": "Hi", "user_id": "bob"}]}],
    "langchain": [{"type": "human", "data": {"content": "Hi", "user_id": "bob"}}],
    "chatgpt": [{"id": "c", "user_id": "bob", "mapping": {"n": {"message": NODE}}}],
    "claude": [{"uuid": "c", "user_id": "bob", "chat_messages": [{"sender": "human", "text": "Hi"}]}],
    "a wrapper": {"user_id": "bob", "conversations": [{"messages": [{"role": "user", "content": "Hi"}]}]},
    "csv": "user_id,text\nbob,Hi\n",
}


def by_user(store):
    return sorted((thread.user_id, contents(thread.messages())) for thread in store.threads())


@pytest.mark.parametrize("kind", NAMING_BOB)
def test_a_record_that_names_its_user_is_not_given_to_the_imports(load, store, kind):
    load(NAMING_BOB[kind], user_id="ana")
    [thread] = store.threads()
    assert {thread.user_id, *(message.user_id for message in thread.messages())} == {"bob"}


def table(rows, key):
    names = [name for name in (key, "user_id", "role", "content") if name]
    return "\n".join(
        ",".join(row) for row in [names, *([each.get(name, "") for name in names] for each in rows)]
    )


@pytest.mark.parametrize(
    "as_file", [table, lambda rows, key: jsonl(*rows), lambda rows, key: json.dumps(rows)]
)
@pytest.mark.parametrize(
    ("key", "name"),
    [
        ("thread_id", "1"),
        ("thread_id", "1.0"),
        ("conversation_id", "chat-01"),
        ("session_id", "main"),
        (None, None),
    ],
)
def test_sessions_whose_numbers_are_equal_or_missing_stay_apart(load, store, as_file, key, name):
    said = [
        ("ana", "user", "a?"),
        (None, "assistant", "a!"),
        ("bob", "user", "b?"),
        (None, "assistant", "b!"),
    ]
    said += [("ana", "user", "a??")]
    rows = [
        {"role": role, "content": text} | ({"user_id": user} if user else {}) | ({key: name} if key else {})
        for user, role, text in said
    ]
    load(as_file(rows[:2], key), user_id="cy")
    load(as_file(rows, key), user_id="cy")
    assert load(as_file(rows, key))["messages"] == 0
    assert by_user(store) == [("ana", ["a?", "a!", "a??"]), ("bob", ["b?", "b!"])]


@pytest.mark.parametrize(
    "rows", ["ana,user,a\nbob,user,b\n,assistant,whose", ",assistant,whose\nana,user,a\nbob,user,b"]
)
def test_a_reply_that_could_be_either_users_is_refused(load, store, rows):
    with pytest.raises(InvalidInput, match="could be anyone's"):
        load(f"user_id,role,text\n{rows}\n")
    assert store.count() == 0


def test_a_room_that_users_share_is_not_given_to_the_imports_user(load, store):
    load("room,user_id,text\nlobby,ana,1\nlobby,bob,2\nlobby,,3\n", user_id="cy")
    assert (store.thread("lobby").info().user_id, store.count(user_id="cy")) == (None, 0)


@pytest.mark.parametrize("users", [({"user_id": "ana"}, {}), ({}, {"user_id": "ana"})], ids=str)
def test_an_equal_number_does_not_join_a_users_thread_and_nobodys(load, store, users):
    load("thread,text\n1,Hello\n", **users[0])
    with pytest.raises(InvalidInput, match="--thread-prefix"):
        load("thread,text\n1,Something else\n", **users[1])
    assert load("thread,text\n1,Hello\n", **users[1])["already_stored"] == store.count() == 1


def test_applications_are_exported_and_never_merged(load, store, other):
    store.thread("t", application_id="shop").add("Hi")
    store.facts.remember("Pays monthly", key="plan", application_id="shop")
    load(exported(store), other)
    assert other.thread("t").info().application_id == other.facts.current()[0].application_id == "shop"
    other.erase(whole_namespace=True)
    other.thread("t", application_id="clinic").add("Hi")
    with pytest.raises(InvalidInput, match="another user, space or application"):
        load(exported(store), other)

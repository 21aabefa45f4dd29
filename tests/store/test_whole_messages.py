"""Content parts, usage and errors, OpenAI's codec, and what a chat screen needs."""

import json
from asyncio import run

import pytest
from openai.types.chat import ChatCompletionMessage
from openai.types.completion_usage import CompletionUsage

from pgmemory import Conflict, InvalidInput, Message, NotFound
from pgmemory.agents import MemoryProvider, build_prompt
from pgmemory.transfer import import_files
from tests.support import contents
from tests.transfer.support import exported

IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA", "detail": "low"}}
PARTS = [{"type": "text", "text": "What is this?"}, IMAGE]


def call(id_="c1", **more):
    return {"id": id_, "type": "function", "function": {"name": "look", "arguments": '{"a": 1}'}} | more


CHAT = [
    {"role": "developer", "content": [{"type": "text", "text": "Be brief", "cache_control": {"type": "x"}}]},
    {"role": "user", "content": [IMAGE], "name": "Ana María"},
    {"role": "assistant", "content": None, "refusal": "I cannot"},
    {"role": "user", "content": PARTS},
    {"role": "assistant", "tool_calls": [call(extra_content={"google": {"thought_signature": "s"}})]},
    {"role": "tool", "tool_call_id": "c1", "content": "", "name": "look"},
    {"role": "assistant", "content": "", "tool_calls": [call("c2")], "reasoning_content": "Hm"},
    {"role": "tool", "tool_call_id": "c2", "content": [{"type": "text", "text": "a cat"}]},
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": "c3", "type": "custom", "custom": {"name": "sh", "input": "ls"}}],
    },
    {"role": "tool", "tool_call_id": "c3", "content": "a.txt"},
    {
        "role": "assistant",
        "content": "A cat",
        "refusal": None,
        "annotations": [],
        "audio": None,
        "tool_calls": None,
        "name": None,
    },
]


@pytest.mark.parametrize(
    "chat",
    [
        *CHAT,
        {"role": "assistant", "content": "", "refusal": "No"},
        {"role": "assistant", "refusal": "No"},
        {"role": "assistant", "content": "Partly", "refusal": "No"},
        {"role": "assistant", "content": None, "function_call": {"name": "f", "arguments": "{}"}},
        {"role": "function", "name": "f", "content": "3"},
        {"role": "tool", "content": "answers nothing"},
        {"role": "user", "content": "hi", "tool_calls": [], "weight": 0},
    ],
    ids=lambda chat: str(chat)[:70],
)
def test_an_openai_dict_comes_back_equal(thread, chat):
    assert thread.get(thread.add(Message.from_openai(chat)).id).to_openai() == chat


def test_prompts_import_and_export_agree(store, thread, tmp_path):
    thread.add_many(CHAT[:3] + [Message.from_openai(chat) for chat in CHAT[3:]])
    thread.add("Approved", role="Product Manager")
    expected = [*CHAT, {"role": "user", "content": "Approved", "name": "Product_Manager"}]
    prompt = run(build_prompt(thread, max_tokens=5000))
    assert [prompt[at] for at in (0, 2, 7, 8, 11)] == [expected[at] for at in (0, 2, 7, 8, 11)]
    assert json.loads(exported(store, format="openai"))["messages"] == expected
    for format_ in ("openai", "pgmemory"):
        copy = store.with_namespace(store.namespace + format_)
        (tmp_path / "out").write_text(exported(store, format=format_))
        import_files(copy, tmp_path / "out")
        assert [message.to_openai() for message in copy.threads()[0].messages()] == expected


@pytest.mark.parametrize("batch", [1, 20])
def test_every_field_is_stored_and_exported(store, thread, batch, tmp_path):
    fields = {
        "role": "assistant",
        "model": "small",
        "usage": {"input_tokens": 3, "x": [1e30]},
        "is_error": True,
    }
    given = [Message(PARTS, **fields) for _ in range(batch)] + [Message("plain")]
    thread.add_many(given)
    assert thread.messages() == given
    assert (given[0].content, given[0].parts, given[-1].parts) == ("What is this?", PARTS, None)
    (tmp_path / "out").write_text(exported(store))
    import_files(copy := store.with_namespace(store.namespace + "2"), tmp_path / "out")
    assert copy.thread("t").messages() == given
    with pytest.raises(Conflict, match="parts"):
        thread.add("What is this?", id=given[0].id, **fields)


def test_the_sdks_objects_are_taken(thread):
    usage = CompletionUsage(prompt_tokens=5, completion_tokens=1, total_tokens=6)
    reply = thread.add(
        Message.from_openai(ChatCompletionMessage(role="assistant", refusal="No"), usage=usage)
    )
    assert (reply.content, reply.usage["prompt_tokens"]) == ("No", 5)


@pytest.mark.parametrize(
    ("bad", "named"),
    [
        ({"content": [IMAGE, {"type": "text", "text": 5}]}, r"messages\[1\]: content\[1\]"),
        (
            {"content": [IMAGE, {"type": "image_url", "image_url": {"url": "x" * 2**24}}]},
            r"content\[1\].*limit",
        ),
        (
            {"content": [{"type": "image_url", "image_url": {"url": "x" * 2**23}}] * 2},
            "all of its parts.*limit",
        ),
        ({"content": "hi", "name": "ana", "contnet": "x"}, "contnet"),
        ({"content": "hi", "is_error": "yes"}, "is_error"),
    ],
    ids=["invalid", "large", "large together", "typo", "flag"],
)
def test_a_bad_part_is_named_and_nothing_is_written(store, thread, bad, named):
    with pytest.raises(InvalidInput, match=named):
        thread.add_many(["fine", bad])
    assert store.threads() == []


def test_an_image_costs_a_fixed_number_of_tokens(thread):
    large = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "AB1/" * 500_000}}
    thread.add_many([Message([large]), Message([IMAGE]), Message([large])])
    assert [len(thread.window(max_tokens=budget)) for budget in (700, 800, 1600, 2400)] == [0, 1, 2, 3]


def test_no_edit_leaves_the_old_text_in_a_prompt(thread, db, namespace):
    first, second, third = thread.add_many([Message(PARTS), Message(PARTS), CHAT[2]])
    assert thread.update(first.id, metadata={"a": 1}).parts == PARTS
    assert thread.update(first.id, content="gone").to_openai() == {"role": "user", "content": "gone"}
    assert thread.update(first.id, content=[IMAGE]).content == ""
    assert thread.update(third.id, content="Yes").to_openai() == {"role": "assistant", "content": "Yes"}
    db.execute("UPDATE pgmemory.messages SET content = 'x' WHERE namespace = %s AND seq = 2", [namespace])
    assert thread.get(second.id).to_openai()["content"] == "x"
    second.content = "assigned"
    assert second.parts is None


def test_a_provider_takes_two_photos_for_two_messages(store):
    memory = MemoryProvider(store, user_id="ana")
    for url in ("https://example.com/1", "https://example.com/2"):
        photo = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}
        run(memory.invoked([photo], "A cat", thread_id="t"))
    assert store.count(role="user") == 2


def test_truncate_takes_back_what_follows(store):
    thread = store.thread("t", user_id="ana")
    kept, moved, _ = thread.add_many(["I live in Paris", "I moved to Rome", "Noted"])
    for message in (kept, moved):
        store.facts.remember(message.content, key="home", source=message)
    other = store.thread("u", user_id="ana").add("other", id=kept.id)
    with pytest.raises(InvalidInput, match="of thread 'u'"):
        thread.truncate(after=other)
    with pytest.raises(NotFound):
        thread.truncate(after="nothing")
    with pytest.raises(Conflict):
        store.thread("t", user_id="bo").truncate(after=kept)
    assert [thread.truncate(after=kept), thread.truncate(after=kept.id)] == [2, 0]
    assert contents(thread.messages()) == contents(store.facts.current()) == ["I live in Paris"]
    assert thread.add("again").seq == 4


def test_scrolling_back_gives_each_message_once(store, thread):
    thread.add_many(map(str, range(7)))
    for reader in (thread, store):
        seen = page = reader.messages(last=3)
        while page := reader.messages(before=page[0], last=3):
            seen = page + seen
        assert contents(seen) == list("0123456")
    assert contents(thread.messages(after=2, before=5)) == ["2", "3"]


def test_threads_are_filtered_and_paged(store):
    for number in range(6):
        thread = store.thread(f"t{number}", application_id="shop" if number else "blog")
        thread.set(metadata={"status": "open" if number % 2 == 0 else "closed"})
        thread.add("hi")
    assert [t.id for t in store.threads(metadata={"status": "open"}, limit=2, offset=1)] == ["t2", "t0"]
    assert [t.id for t in store.thread_infos(application_id="blog")] == ["t0"]

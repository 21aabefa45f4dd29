"""Coding agents' logs, which grow and are forked, and the logs that programs keep of their requests."""

import json
from datetime import UTC, datetime

import pytest

from pgmemory import InvalidInput
from tests.transfer.support import chat, jsonl, said, transcripts
from tests.transfer.test_claude_code import line

MARCH = datetime(2023, 3, 1, 10, tzinfo=UTC)
ASKED = [{"role": "user", "content": "When?"}]
REPLY = {"role": "assistant", "content": "At seven."}


def tokens(store):
    [row] = store.sql(
        "SELECT sum(input_tokens) i, sum(output_tokens) o, sum(cached_tokens) c FROM pgmemory.token_usage"
    )
    return tuple(row.values())


def codex(kind, **payload):
    return {"timestamp": "2025-10-01T09:00:00Z", "type": kind, "payload": payload}


def says(role, text):
    return codex("response_item", type="message", role=role, content=[{"type": "input_text", "text": text}])


def counted(total, last):
    usage = {"input_tokens": last, "cached_input_tokens": 1, "output_tokens": 2}
    info = {"total_token_usage": {"input_tokens": total}, "last_token_usage": usage}
    return codex("event_msg", type="token_count", info=info)


SESSION = [
    codex("session_meta", id="s1", cwd="/srv/shop", timestamp="2025-10-01T08:59:00Z"),
    says("developer", "<permissions instructions>None</permissions instructions>"),
    says("user", "# AGENTS.md instructions for /srv/shop\n\n<INSTRUCTIONS>\nBe brief\n</INSTRUCTIONS>"),
    says("user", "<environment_context>\n<cwd>/srv/shop</cwd>\n</environment_context>"),
    says("user", "# Context from my IDE setup:\n\n## My request for Codex:\nList the files"),
    codex("event_msg", type="user_message", message="List the files"),
    codex("turn_context", model="some-model"),
    codex("event_msg", type="token_count", info=None),
    codex("response_item", type="reasoning", summary=[], encrypted_content="x"),
    codex("response_item", type="function_call", name="shell", arguments='{"command": ["ls"]}', call_id="c1"),
    codex("response_item", type="function_call_output", call_id="c1", output="a.py"),
    counted(100, 100),
    counted(100, 100),
    codex("event_msg", type="agent_message", message="One file."),
    says("assistant", "One file."),
    counted(220, 120),
    codex("compacted", message="A summary"),
]
TURNS = [("user", "List the files"), ("assistant", ""), ("tool", "a.py"), ("assistant", "One file.")]


@pytest.mark.parametrize("written", [5, 10, 15, len(SESSION)])
def test_a_codex_log_gives_what_was_said_however_much_of_it_was_imported_before(load, store, written):
    load(jsonl(*SESSION[:written]))
    assert set(load(jsonl(*SESSION))["files"].values()) == {"codex"}
    _, call, result, reply = store.thread("s1").messages()
    assert said(store.thread("s1")) == TURNS
    assert (call.tool_calls[0].arguments, result.tool_call_id) == ('{"command": ["ls"]}', "c1")
    assert (reply.model, reply.created_at.hour, store.thread("s1").info().application_id) == (
        "some-model",
        9,
        "shop",
    )
    assert tokens(store) == (220, 4, 2)


def test_a_codex_fork_counts_only_its_own_tokens_and_a_rollback_withdraws(load, store):
    more = [
        says("user", "Wrong"),
        says("assistant", "Eh"),
        codex("event_msg", type="thread_rolled_back", num_turns=1),
    ]
    more += [says("user", "<my_tag>Thanks</my_tag>"), counted(250, 30), says("assistant", "Welcome")]
    load(jsonl(codex("session_meta", id="s2", forked_from_id="s1"), *SESSION, *more))
    for _ in range(2):
        load(jsonl(*SESSION))
    assert said(store.thread("s2")) == [*TURNS, ("user", "<my_tag>Thanks</my_tag>"), ("assistant", "Welcome")]
    assert tokens(store) == (250, 6, 3)


def test_an_early_codex_log_has_bare_items(load, store):
    header = {"id": "s0", "timestamp": "2023-03-01T10:00:00Z", "instructions": None}
    load(
        jsonl(
            header,
            {"record_type": "state"},
            *(each["payload"] for each in SESSION if each["type"] == "response_item"),
        )
    )
    assert said(store.thread("s0")) == TURNS
    assert {message.created_at for message in store.messages()} == {MARCH}


def replying(uuid, parent, content, output, **more):
    record = line(uuid, parent, "assistant", content, **more)
    record["message"] |= {"id": "r1", "usage": {"input_tokens": 90, "output_tokens": output}}
    return record


def test_a_claude_code_reply_grows_in_place_and_an_older_copy_changes_nothing(load, store):
    call = [{"type": "tool_use", "id": "c1", "name": "Read", "input": {}}]
    lines = [line("1", None, "user", "a"), replying("2", "1", "Look.", 1), replying("3", "2", call, 40)]
    for written in (2, 3, 2):
        assert load(jsonl(*lines[:written]))["clashes"] == {}
    _, reply = store.messages()
    assert (reply.content, len(reply.tool_calls), tokens(store)[:2]) == ("Look.", 1, (90, 40))


@pytest.mark.parametrize(
    "fork", [{"uuid": "2"}, {"uuid": "9", "forkedFrom": {"sessionId": "s"}}], ids=["same", "new"]
)
def test_a_reply_that_a_fork_copied_is_counted_once(load, store, fork):
    lines = [line("1", None, "user", "a"), replying("2", "1", "b", 5)]
    for _ in range(2):
        load(jsonl(lines[0] | {"sessionId": "f"}, lines[1] | {"sessionId": "f"} | fork))
        load(jsonl(*lines))
    assert (transcripts(store), tokens(store)[:2]) == ([["a", "b"]] * 2, (90, 5))


@pytest.mark.parametrize(
    "beside",
    [
        {"output": REPLY},
        {"output": "At seven."},
        {"output": {"messages": [*ASKED, REPLY]}},
        {"output": {"choices": [{"message": REPLY}]}},
        {
            "response": {
                "type": "message",
                "role": "assistant",
                "content": [{"type": "text", "text": "At seven."}],
            }
        },
        {"response": {"candidates": [{"content": {"role": "model", "parts": [{"text": "At seven."}]}}]}},
        {"completion": {"text": "At seven."}},
    ],
    ids=json.dumps,
)
@pytest.mark.parametrize("key", ["input", "messages"])
def test_a_reply_beside_its_request_is_kept(load, store, key, beside):
    load([{key: ASKED, **beside}])
    assert said(store.threads()[0]) == [("user", "When?"), ("assistant", "At seven.")]


def test_a_reply_is_not_stored_twice_and_one_that_cannot_be_read_is_told_of(load, store):
    assert load({"messages": [*ASKED, REPLY], "response": "At seven."})["messages"] == 2
    assert list(load({"messages": ASKED, "output": {"hour": 7}})["skipped"].values()) == [1]


@pytest.mark.parametrize(
    "content",
    [
        chat("a", "b", created_at="2023-03-01T10:00:00Z"),
        chat("a", "b", createdAt=1677664800000),
        chat("a", "b", metadata={"timestamp": "1 March 2023 10:00"}, created=3),
        [
            {"role": "system", "content": "a"},
            {"role": "user", "content": "b", "createdAt": "2023-03-01T10:00Z"},
        ],
        [{"role": "user", "content": "a", "response_time": 2.5, "datetime": "2023-03-01 10:00"}],
        "due_at,latency time,Asked At,question,answer\n2030-01-01,1.5,2023-03-01 10:00,a,b\n",
        [{"type": "human", "data": {"content": "a"}, "timestamp": 1677664800}],
    ],
)
def test_a_time_that_the_file_has_is_never_replaced_by_the_imports(load, store, content):
    load(content)
    assert {message.created_at for message in store.messages()} == {MARCH}


def test_a_log_of_events_is_not_taken_for_messages(load):
    with pytest.raises(InvalidInput, match="not in a format"):
        load(jsonl({"type": "run.started", "data": {}}, {"type": "user.said", "data": {"content": "Hi"}}))


@pytest.mark.parametrize(
    "keys", [("functionCall", "functionResponse"), ("function_call", "function_response")]
)
def test_geminis_calls_and_responses_are_paired(load, store, keys):
    made, got = keys
    calls = [{made: {"name": name, "args": {"city": "Graz"}}, "text": None} for name in ("sun", "rain")]
    results = [
        {got: {"name": "rain", "response": {"error": "Down"}}},
        {got: {"name": "sun", "response": {"h": 7}}},
    ]
    load(
        {
            "contents": [
                {"role": "model", "parts": [{"text": "Asking"}, *calls]},
                {"role": "user", "parts": results},
            ]
        }
    )
    asking, rain, sun = store.messages()
    assert (asking.content, asking.payload, asking.tool_calls[0].arguments) == (
        "Asking",
        None,
        {"city": "Graz"},
    )
    assert [sun.tool_call_id, rain.tool_call_id] == [call.id for call in asking.tool_calls]
    assert [(m.role, m.content, m.is_error) for m in (rain, sun)] == [
        ("tool", '{"error": "Down"}', True),
        ("tool", '{"h": 7}', False),
    ]


@pytest.mark.parametrize("under", [None, "conversations", "chats"])
@pytest.mark.parametrize("as_list", [False, True])
def test_chats_in_an_object_are_named_by_their_keys(load, store, under, as_list):
    chats = {"Trip": chat("a", "b"), "trip": chat("c"), "new": chat()}
    chats = {key: each["messages"] for key, each in chats.items()} if as_list else chats
    for added in (3, 0):
        assert load({"version": 2, under: chats} if under else chats)["messages"] == added
    assert {thread.id: thread.count() for thread in store.threads()} == {"Trip": 2, "trip": 1}


def test_a_recalled_block_in_a_log_is_not_stored(load, store):
    store.facts.remember("Uses tabs")
    block = store.recall("").text
    assert "Uses tabs" in block
    load(jsonl(SESSION[0], says("user", block), says("user", f"{block}\nFix the test")))
    texts = [f"<session-start-hook>{block}</session-start-hook>", block, f"{block}\nFix the build"]
    load(jsonl(*(line(str(n + 1), str(n), "user", text) for n, text in enumerate(texts))))
    assert sorted(message.content for message in store.messages()) == ["Fix the build", "Fix the test"]

"""The exports of Open WebUI, LibreChat, Grok and AI Studio, and the shapes of model APIs and LlamaIndex."""

import json
from datetime import UTC, datetime

import pytest

from pgmemory import InvalidInput, ToolCall
from tests.transfer.support import chat, exported, jsonl, said, sample, transcripts, zipped

PAIR = [("user", "a"), ("assistant", "b")]


def test_open_webui_follows_the_current_branch_and_takes_calls_out_of_the_text(load, store):
    done = load(sample("open-webui.json"))
    thread = store.thread("webui-1")
    assert said(thread) == [
        ("system", "Be brief."),
        ("user", "High tide in Setúbal?"),
        ("assistant", ""),
        ("tool", "14:10"),
        ("assistant", "At 14:10."),
    ]
    assert thread.get("d").tool_calls == [ToolCall(id="k1", name="tides", arguments='{"port": 7}')]
    assert (thread.info().title, thread.info().metadata) == ("Tides", {"tags": ["sea"]})
    assert done["skipped"] == {"messages on abandoned branches": 3, "pieces of reasoning": 1}


def test_open_webui_prefers_a_replys_items_to_their_rendering(load, store):
    reply = {"role": "assistant", "content": "rendered", "output": json.loads(sample("responses.json"))[1:]}
    load([{"history": {"messages": {"a": reply}}}])
    assert transcripts(store) == [["", "8 to 6", "", "none", "Until six."]]


def test_librechat_takes_the_newest_branch_of_a_tree_or_a_list(load, store, other):
    record = json.loads(sample("librechat.json"))
    load(record)
    [question] = record.pop("messagesTree")
    load(record | {"messages": [question, *question.pop("children")]}, other)
    messages = store.thread("libre-1").messages()
    assert [(m.role, m.sent_from, m.content, m.tool_call_id) for m in messages] == [
        ("system", None, "You bake.", None),
        ("user", None, "Flour for a pão?", None),
        ("assistant", "Baker", "", None),
        ("tool", "scale", "500", "k1"),
        ("assistant", "Baker", "500 g.", None),
    ]
    assert other.thread("libre-1").messages() == messages


def test_a_librechat_tree_can_be_deeper_than_a_stored_value(load):
    children = []
    for number in range(200):
        children = [{"messageId": number, "isCreatedByUser": True, "text": "a", "children": children}]
    assert load({"conversationId": "c", "messagesTree": children})["messages"] == 200


def test_grok_takes_the_newest_branch_and_leaves_the_accounts_other_files(load, store):
    files = {
        "ttl/prod-grok-backend.json": sample("grok.json"),
        "ttl/prod-mc-auth-mgmt-api.json": '{"user": {"email": "ana@example.com"}}',
        "ttl/prod-mc-asset-server/1/content": jsonl(chat("uploaded")),
    }
    assert len(load(zipped(files))["other_files"]) == 2
    [thread] = store.threads()
    assert (thread.id, said(thread)) == ("grok-1", [("user", "Moons of Mars, José?"), ("assistant", "Two.")])
    assert thread.get("c").created_at == datetime(2025, 3, 14, 9, 0, 3, tzinfo=UTC)


def test_ai_studio_gives_each_text_once_and_no_thought(load, store):
    load(sample("ai-studio.json"))
    [thread] = store.threads()
    assert said(thread) == [
        ("system", "Name birds."),
        ("user", ""),
        ("user", "Seen in Évora"),
        ("assistant", "A stork."),
    ]
    assert thread.messages()[1].payload == {"imported": {"parts": [{"driveimage": {"id": "photo"}}]}}
    assert {m.created_at for m in thread.messages()} == {datetime(2025, 3, 14, 9, 0, 1, tzinfo=UTC)}


@pytest.mark.parametrize("saved", [str, json.dumps, lambda text: {"chat_store": json.loads(text)}])
def test_llamaindex_gives_a_thread_for_each_key(load, store, saved):
    load(saved(sample("llamaindex.json")))
    question, call, result = store.thread("Ana").messages()
    assert (question.content, question.payload, result.content) == ("Add the café bill", None, "4")
    assert call.tool_calls == [ToolCall(id=result.tool_call_id, name="add", arguments={"a": 2})]
    assert said(store.thread("bo")) == [("assistant", "Hello")]


@pytest.mark.parametrize(
    "shape",
    [
        lambda items: items,
        lambda items: jsonl(*items),
        lambda items: {"object": "list", "data": items},
        lambda items: {"input": items[:4], "output": items[4:]},
        lambda items: {"input": "Is the café open?", "output": items[1:]},
    ],
)
def test_responses_items_become_calls_and_results(load, store, shape):
    done = load(shape(json.loads(sample("responses.json"))))
    messages = store.messages()
    assert [(m.role, m.content, m.tool_call_id) for m in messages] == [
        ("user", "Is the café open?", None),
        ("assistant", "", None),
        ("tool", "8 to 6", "k1"),
        ("assistant", "", None),
        ("tool", "none", "mcp_1"),
        ("assistant", "Until six.", None),
    ]
    assert messages[1].tool_calls == [ToolCall(id="k1", name="hours", arguments='{"day": 1}')]
    assert done["skipped"] == {"pieces of reasoning": 1}


@pytest.mark.parametrize(
    "beside",
    [
        {"system": [{"type": "text", "text": "Be"}, {"type": "text", "text": "kind", "cache_control": {}}]},
        {"instructions": "Be\nkind"},
        {"systemInstruction": {"parts": [{"text": "Be\nkind"}]}},
    ],
)
@pytest.mark.parametrize("label", [{}, {"id": "t"}])
def test_a_system_prompt_beside_the_messages_is_the_first_of_them(load, store, beside, label):
    assert [load(chat("a", "b", **beside, **label))["messages"] for _ in range(2)] == [3, 0]
    [thread] = store.threads()
    assert (said(thread), thread.info().metadata) == ([("system", "Be\nkind"), *PAIR], {})


def test_the_key_of_a_logged_request_is_not_stored(load, store):
    load(chat("a", api_key="SECRET", headers={"Authorization": "SECRET"}, model="small"))
    assert "SECRET" not in exported(store)
    assert store.threads()[0].info().metadata == {"model": "small"}


@pytest.mark.parametrize(
    "content",
    [
        [{"sender": "user", "text": "a"}, {"sender": "assistant", "text": "b"}],
        {"history": [{"speaker": "User", "content": "a"}, {"author": {"role": "assistant"}, "content": "b"}]},
        {
            "contents": [
                {"role": "user", "parts": [{"text": "a"}]},
                {"role": "model", "parts": [{"text": "b"}]},
            ]
        },
        {"memory": chat("a", "b")["messages"]},
        chat({"type": "text", "text": "a"}, {"content_type": "text", "parts": ["b"]}),
        chat("a", [{"type": "text", "text": {"value": "b"}}]),
        [{"role": role, "message": {"content": [{"type": "text", "text": text}]}} for role, text in PAIR],
        [{"from": "human", "value": [{"text": "a"}]}, {"from": "gpt", "value": {"text": "b"}}],
    ],
)
def test_the_speaker_and_the_words_are_found_where_programs_put_them(load, store, content):
    load(content)
    assert [said(thread) for thread in store.threads()] == [PAIR]


def test_only_a_tools_result_is_stored_as_json_text(load, store):
    load([*chat("a", {"score": 1})["messages"], {"role": "tool", "content": {"value": 2, "unit": "kg"}}])
    _, answer, result = store.messages()
    assert (answer.content, answer.payload) == ("", {"imported": {"parts": [{"score": 1}]}})
    assert result.content == '{"value": 2, "unit": "kg"}'


@pytest.mark.parametrize("message", [{"said": "a"}, {"content": {"said": "a"}}])
def test_messages_whose_text_is_under_an_unknown_key_are_refused(load, store, message):
    with pytest.raises(InvalidInput, match=r"no message has text.*\(said\)"):
        load({"messages": [{"role": "user", **message}]})
    assert store.count() == 0


def test_a_table_from_librechat_says_who_spoke_by_a_flag(load, store):
    load("sender,text,isCreatedByUser\nUser,a,true\nGPT-4o,b,false\n")
    assert [said(thread) for thread in store.threads()] == [PAIR]


@pytest.mark.parametrize("key", ["sessionId", "conversationId", "threadId"])
def test_messages_name_their_conversation_in_camel_case(load, store, key):
    load(jsonl(*({"role": role, "content": text, key: name} for name in "xy" for role, text in PAIR)))
    assert [said(store.thread(name)) for name in "xy"] == [PAIR, PAIR]


def test_a_thought_is_not_what_the_model_said(load, store):
    reply = {"role": "model", "parts": [{"text": "Let me see.", "thought": True}, {"text": "b"}]}
    load(json.dumps({"contents": [{"role": "user", "parts": [{"text": "a"}]}, reply]}))
    assert [said(thread) for thread in store.threads()] == [PAIR]


@pytest.mark.parametrize("logged", [lambda reply: reply, lambda reply: {"response": reply}])
def test_a_logged_completion_follows_its_request_without_its_reasoning(load, store, logged):
    parts = [{"type": "reasoning", "text": "Let me see."}, {"type": "text", "text": "b"}]
    reply = {"choices": [{"message": {"role": "assistant", "content": parts}}]}
    load(json.dumps({"messages": [{"role": "user", "content": "a"}], **logged(reply)}))
    assert [said(thread) for thread in store.threads()] == [PAIR]


def test_twelve_digits_are_a_date_and_its_minute(load, store):
    load("time,role,text\n202405061030,user,a\n")
    assert store.messages()[0].created_at == datetime(2024, 5, 6, 10, 30, tzinfo=UTC)

import json
from datetime import UTC, datetime

import pytest

from pgmemory import InvalidInput, ToolCall
from tests.support import contents
from tests.transfer.support import SAMPLES, chat, exported, jsonl, said, sample, timeless, transcripts


def test_each_format_is_told_by_its_content(load):
    found = {name: [*load(sample(name))["files"].values()] for name in SAMPLES}
    assert found == {
        "ai-studio.json": ["ai-studio"],
        "chat.csv": ["csv"],
        "chatgpt.json": ["chatgpt"],
        "claude-code.jsonl": ["claude-code"],
        "claude.json": ["claude"],
        "grok.json": ["grok"],
        "langchain.json": ["langchain"],
        "librechat.json": ["librechat"],
        "llamaindex.json": ["llamaindex"],
        "mem0.json": ["mem0"],
        "open-webui.json": ["open-webui"],
        "openai.jsonl": ["openai"],
        "responses.json": ["openai"],
        "sharegpt.json": ["sharegpt"],
        "team.json": ["metagpt"],
    }


@pytest.mark.parametrize("name", SAMPLES)
def test_the_order_of_keys_the_layout_and_the_encoding_do_not_matter(load, store, other, name):
    text = sample(name)
    load(text)
    if name.endswith(".json"):
        turned = json.loads(text, object_pairs_hook=lambda pairs: dict(reversed(pairs)))
        text = json.dumps(turned, indent=2, ensure_ascii=False)
    load(text.replace("\n", "\r\n").encode("utf-16"), other)
    assert timeless(other) == timeless(store)


def test_openai_keeps_calls_parts_repeated_turns_and_identical_conversations(load, store):
    load(sample("openai.jsonl"))
    assert transcripts(store) == [
        ["Be brief.", "Weather in Évora?", "", "31 °C", "Hot."],
        ["What is this?", ""],
        ["yes", "yes"],
        ["yes", "yes"],
    ]
    [result] = store.messages(role="tool")
    call = store.thread(result.thread_id).messages()[2].tool_calls
    assert call == [ToolCall(id=result.tool_call_id, name="weather", arguments='{"city": "Évora"}')]
    [picture] = store.messages(contains="What is this?")
    assert picture.parts[1]["image_url"] == {"url": "data:image/png;base64,AAAA"}


@pytest.mark.parametrize(
    "shape",
    [
        lambda messages: messages,
        lambda messages: [messages],
        lambda messages: [{"Messages": messages}],
        lambda messages: {"conversations": [{"messages": messages}]},
        lambda messages: jsonl(*messages),
        lambda messages: f"```json\n// saved by hand\n{json.dumps(messages)}\n```\n",
    ],
)
def test_openai_messages_are_found_however_they_are_wrapped(load, store, shape):
    load(shape([{"Role": " USER", "Content": "hi"}, {"role": "Assistant"}]))
    assert [said(thread) for thread in store.threads()] == [[("user", "hi"), ("assistant", "")]]


def test_messages_that_name_their_session_are_sorted_into_threads(load, store):
    load(jsonl(*({"session_id": s, "role": "user", "content": text} for s, text in ["a1", "b2", "a3"])))
    assert contents(store.thread("a").messages()) == ["1", "3"]
    assert contents(store.thread("b").messages()) == ["2"]


def test_a_result_with_no_id_answers_the_open_call_of_its_tool(load, store):
    def asks(name):
        return {"role": "assistant", "function_call": {"name": name, "arguments": "{}"}}

    messages = [asks("a"), {"role": "user", "content": "Never mind"}, asks("b"), asks("a")]
    load([*messages, {"role": "function", "name": "a", "content": "1"}], thread_id="t")
    *_, call, result = store.thread("t").messages()
    assert (result.role, result.tool_call_id) == ("tool", call.tool_calls[0].id)


def test_chatgpt_follows_the_current_branch_and_counts_the_rest(load, store):
    done = load(sample("chatgpt.json"))
    thread = store.thread("gpt-1")
    assert said(thread) == [
        ("user", "Add the café bill"),
        ("assistant", "2 + 2"),
        ("tool", "4"),
        ("assistant", "It is 4."),
    ]
    question, call, result, answer = thread.messages()
    assert (call.tool_calls[0].name, call.tool_calls[0].id) == ("python", result.tool_call_id)
    assert question.created_at == datetime(2024, 5, 26, 10, 0, 2, tzinfo=UTC)
    assert (answer.created_at, answer.model) == (result.created_at, "small")
    assert thread.info().title == "Sums"
    assert done["skipped"] == {
        "hidden messages": 2,
        "messages on abandoned branches": 1,
        "conversations with no messages": 1,
    }


def test_chatgpt_without_a_current_node_takes_the_newest_branch(load, store):
    load(sample("chatgpt.json").replace('"current_node": "n7",', ""))
    assert contents(store.thread("gpt-1").messages()) == ["Add the café bill", "2 + 2", "4", "It is 4."]


def test_a_loop_of_parents_is_refused(load):
    with pytest.raises(InvalidInput, match=r"line 1: .*loop"):
        load([{"id": "c", "current_node": "a", "mapping": {"a": {"parent": "b"}, "b": {"parent": "a"}}}])


def test_claude_splits_a_message_at_its_tool_results(load, store):
    done = load(sample("claude.json"))
    question, call, result, _ = (thread := store.thread("claude-1")).messages()
    assert said(thread) == [
        ("user", "Next train to Évora?"),
        ("assistant", "Looking."),
        ("tool", "9:02"),
        ("assistant", "At 9:02."),
    ]
    assert call.tool_calls == [
        ToolCall(id=result.tool_call_id, name="timetable", arguments={"to": "Évora", "limit": 1})
    ]
    assert question.payload["imported"]["attachments"][0]["extracted_content"] == "9:02"
    assert said(store.thread("claude-2")) == [("user", "Hello"), ("assistant", "Hello to you.")]
    assert done["skipped"] == {"messages on abandoned branches": 1}


def test_claude_keeps_the_messages_from_before_there_were_branches(load, store):
    parents = {"a": None, "b": None, "c": "b", "d": "gone"}
    messages = [
        {"uuid": k, "sender": "human", "text": k, "parent_message_uuid": p} for k, p in parents.items()
    ]
    load([{"uuid": "t", "chat_messages": messages}])
    assert transcripts(store) == [["a", "b", "c", "d"]]


def test_sharegpt_pairs_calls_and_results_by_position(load, store):
    load(sample("sharegpt.json"))
    messages = store.thread("share-1").messages()
    assert [m.role for m in messages] == [
        "system",
        "user",
        "assistant",
        "assistant",
        "tool",
        "tool",
        "assistant",
    ]
    cities = {call.id: call.arguments["city"] for message in messages for call in message.tool_calls}
    assert {cities[m.tool_call_id]: m.content for m in messages[4:6]} == {"Évora": "9:00", "Oslo": "10:00"}


def test_langchain_keeps_identical_turns_and_roles_of_its_own(load, store):
    load(sample("langchain.json"))
    [thread] = store.threads()
    assert said(thread) == [
        ("system", "Be kind."),
        ("user", "café"),
        ("user", "café"),
        ("assistant", ""),
        ("tool", "done"),
        ("critic", "Too strong."),
    ]
    assert thread.get("run-1").tool_calls == [ToolCall(id="k1", name="brew", arguments={"cups": 2})]
    assert all(message.payload is None for message in thread.messages())


@pytest.mark.parametrize("ids_ignored", [False, True])
def test_metagpt_gives_each_message_once_in_order_and_no_key(load, store, ids_ignored):
    text = sample("team.json")
    for message_id in ("m1", "m2", "m3") if ids_ignored else ():
        text = text.replace(f'"{message_id}"', '"0"')
    done = load(text)
    [thread] = store.threads()
    assert said(thread) == [("user", "Write a menu"), ("Product Manager", "Soup"), ("Reviewer", "Approved")]
    idea, draft, _ = thread.messages()
    assert (idea.cause_by, idea.send_to) == ("UserRequirement", set())
    assert (draft.cause_by, draft.send_to, draft.instruct_content) == (
        "menu.Write",
        {"Reviewer"},
        {"dish": "soup"},
    )
    assert done["skipped"] == {"copies of a message in several memories": 2}
    assert "SECRET" not in exported(store)


def test_metagpt_reads_a_history_that_is_a_memory_and_keeps_real_repeats(load, store):
    again = {"id": "0", "content": "Again", "role": "user"}
    roles = {"A": {"rc": {"memory": {"storage": [again]}}}}
    load({"env": {"history": {"storage": [again, again]}, "roles": roles}})
    assert transcripts(store) == [["Again", "Again"]]


def test_metagpt_keeps_the_message_that_a_failed_role_dropped_from_its_memory(load, store):
    role = {
        "rc": {"memory": {"storage": [{"id": "a", "content": "1"}]}},
        "latest_observed_msg": {"id": "b", "content": "2"},
    }
    load({"env": {"roles": {"A": role, "B": {}}}})
    assert transcripts(store) == [["1", "2"]]


def test_mem0_gives_facts(load, store):
    load(sample("mem0.json"))
    home, tea = store.facts.current(user_id="ana")
    assert (home.content, home.valid_from) == ("Lives in Évora", datetime(2024, 5, 26, 10, tzinfo=UTC))
    assert (tea.agent_id, tea.metadata) == ("cook", {"cups": 2, "run_id": "r1"})
    assert store.count() == 0


def test_a_mem0_memory_lasts_through_its_expiration_date(load, store):
    days = {"over": "2020-01-31", "trial": "2999-01-31", "unreadable": "soon", "lasting": None}
    done = load({"results": [{"memory": text, "expiration_date": day} for text, day in days.items()]})
    assert {fact.content: fact.expires_at for fact in store.facts.current()} == {
        "trial": datetime(2999, 2, 1, tzinfo=UTC),
        "unreadable": None,
        "lasting": None,
    }
    assert done["skipped"] == {"messages and facts that have expired": 1}


def test_what_python_and_browsers_write_beyond_json_is_read(load, store):
    load('[{"role": "user", "content": "half \\ud83d, nul \\u0000", "n": 123456789012345678901, "x": NaN}]')
    [message] = store.messages()
    assert message.content == "half \ufffd, nul \ufffd"
    assert message.payload == {"imported": {"n": 123456789012345678901}}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", "is empty"),
        ('{"a": 1}', "line 1: this JSON is not in a format"),
        (b"\x89PNG\r\n\x1a\n\x00\x00\xff", "not in a format that pgmemory reads, nor a table"),
        (jsonl(chat("a"), {"messages": [{"content": "b"}]}), "line 2: message 1: it has no role"),
        (jsonl(chat("a"), {"messages": "b"}), "line 2: messages must be a list"),
        (jsonl(chat("a"), {"prompt": "b"}), "line 2: the record is not in the openai format"),
        (
            '[\n{"role": "user", "content": "a"},\n{"role": "user" "content": "b"}]',
            "line 3: this is not valid JSON",
        ),
        ('[\n{"role": "user", "content": "a"},\n{"role": "us', "line 3: .*cut short"),
        (jsonl(chat("a")).encode() + b'{"messages": ["caf\xe9"]}', "line 2: .*--encoding cp1252"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_line(load, content, expected):
    with pytest.raises(InvalidInput, match=f"file1.*{expected}"):
        load(content)

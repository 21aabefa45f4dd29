import asyncio

import pytest
from anthropic.types import Message as AnthropicMessage
from google.genai.types import GenerateContentResponseUsageMetadata
from psycopg.types.json import Jsonb
from pydantic_ai.usage import RequestUsage

from pgmemory.agents import build_prompt
from tests.support import contents

ASKED = {"role": "user", "content": "Where is A17?"}
ARGUMENTS, FOUND = {"order": "A17"}, {"depot": "北京"}
FOUND_TEXT = '{"depot": "北京"}'
CALL = {"toolCallId": "c1", "toolName": "track"}
SAID = {"type": "text", "text": "Looking"}
ANSWER = {"role": "assistant", "content": "In Beijing"}
STEP = {"type": "step-start"}
LAST_PART = {"type": "text", "text": "In Beijing", "state": "done"}

FORMS = {
    "anthropic": [
        ASKED,
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "Hm", "signature": "x"},
                SAID,
                {"type": "tool_use", "id": "c1", "name": "track", "input": ARGUMENTS},
            ],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": FOUND_TEXT}]},
        ANSWER,
    ],
    "ai sdk": [
        ASKED,
        {"role": "assistant", "content": [SAID, {"type": "tool-call", **CALL, "input": ARGUMENTS}]},
        {
            "role": "tool",
            "content": [{"type": "tool-result", **CALL, "output": {"type": "json", "value": FOUND}}],
        },
        ANSWER,
    ],
    "ai sdk 4": [
        ASKED,
        {"role": "assistant", "content": [SAID, {"type": "tool-call", **CALL, "args": ARGUMENTS}]},
        {"role": "tool", "content": [{"type": "tool-result", **CALL, "result": FOUND}]},
        ANSWER,
    ],
    "ai sdk ui": [
        {"id": "u", "role": "user", "parts": [{"type": "text", "text": "Where is A17?"}]},
        {
            "id": "a",
            "role": "assistant",
            "parts": [
                STEP,
                SAID,
                {
                    "type": "tool-track",
                    "toolCallId": "c1",
                    "state": "output-available",
                    "input": ARGUMENTS,
                    "output": FOUND,
                },
                STEP,
                LAST_PART,
            ],
        },
    ],
    "ai sdk 4 ui": [
        ASKED,
        {
            "role": "assistant",
            "content": "LookingIn Beijing",
            "createdAt": "2026-01-01T00:00:00Z",
            "parts": [
                SAID,
                {
                    "type": "tool-invocation",
                    "toolInvocation": {**CALL, "state": "result", "args": ARGUMENTS, "result": FOUND},
                },
                LAST_PART,
            ],
        },
    ],
}
PROMPT = [
    ASKED,
    {
        "role": "assistant",
        "content": "Looking",
        "tool_calls": [
            {"id": "c1", "type": "function", "function": {"name": "track", "arguments": '{"order": "A17"}'}}
        ],
    },
    {"role": "tool", "content": FOUND_TEXT, "tool_call_id": "c1"},
    ANSWER,
]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("how", ["add", "add_many", "record"])
def test_calls_and_results_get_their_own_rows(thread, form, how):
    for messages in FORMS[form] if how == "add" else [FORMS[form]]:
        getattr(thread, how)(messages)
    assert asyncio.run(build_prompt(thread, max_tokens=500))[1:] == PROMPT[1:]
    assert thread.record(FORMS[form]) == thread.record(PROMPT) == []


def test_the_responses_apis_items_are_recorded(thread):
    items = [
        ASKED,
        {"type": "reasoning", "id": "rs_1", "summary": []},
        {
            "type": "function_call",
            "id": "fc_1",
            "call_id": "c1",
            "name": "track",
            "arguments": '{"order": "A17"}',
        },
        {"type": "function_call_output", "call_id": "c1", "output": FOUND_TEXT},
        {
            "type": "message",
            "role": "assistant",
            "status": "completed",
            "content": [{"type": "output_text", "text": "In Beijing"}],
        },
    ]
    assert (len(thread.record(items)), thread.record(items)) == (5, [])
    assert asyncio.run(build_prompt(thread, max_tokens=500)) == [
        ASKED,
        PROMPT[1] | {"content": None},
        *PROMPT[2:],
    ]


def test_a_ui_message_grows_under_its_id(thread):
    def tool(name, **state):
        return {
            "type": "dynamic-tool",
            "toolName": name,
            "toolCallId": name,
            "input": {},
            "state": "input-available",
        } | state

    failed, done = (
        tool("x", state="output-error", errorText="No"),
        tool("y", state="output-available", output="Yes"),
    )
    for parts in ([SAID], [SAID, tool("x"), done], [SAID, failed, done, STEP, LAST_PART]):
        thread.record([FORMS["ai sdk ui"][0], {"id": "a", "role": "assistant", "parts": [STEP, *parts]}])
    _, asked, *results, answer = thread.window()
    assert ([call.name for call in asked.tool_calls], answer.content) == (["x", "y"], "In Beijing")
    assert [(each.content, each.is_error) for each in results] == [("Yes", False), ("No", True)]


def test_an_sdks_reply_is_stored_with_its_model_usage_and_reasoning(store, thread):
    reply = AnthropicMessage(
        id="msg_1",
        type="message",
        model="m",
        usage={"input_tokens": 9, "output_tokens": 2},
        **FORMS["anthropic"][1],
    )
    stored = thread.record([ASKED, reply])[1]
    assert (stored.id, stored.model, stored.usage["input_tokens"], stored.tool_calls[0].name) == (
        "msg_1",
        "m",
        9,
        "track",
    )
    assert thread.record([ASKED, {"role": "assistant", "content": reply.content}]) == []
    assert stored.payload["blocks"][0]["thinking"] == "Hm"
    assert "Hm" not in str(thread.update("msg_1", content="Hidden").payload)


def test_results_keep_their_images_and_the_users_words_stay_apart(thread):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "eA=="}}
    results = [
        {"type": "tool_result", "tool_use_id": "a", "content": [{"type": "text", "text": "A map"}, image]},
        {"type": "tool_result", "tool_use_id": "b", "content": "No", "is_error": True},
    ]
    assert thread.add([*results, {"type": "text", "text": "Hurry"}]).content == "Hurry"
    first, second, _ = thread.messages()
    assert (first.parts[1]["image_url"]["url"], second.is_error) == ("data:image/png;base64,eA==", True)
    assert contents(thread.messages(role="user")) == ["Hurry"]


@pytest.mark.parametrize(
    "usage",
    [
        RequestUsage(input_tokens=100, output_tokens=20, cache_read_tokens=60),
        GenerateContentResponseUsageMetadata(
            prompt_token_count=100,
            candidates_token_count=5,
            thoughts_token_count=15,
            cached_content_token_count=60,
        ),
        {
            "promptTokenCount": 90,
            "toolUsePromptTokenCount": 10,
            "candidatesTokenCount": 5,
            "thoughtsTokenCount": 15,
        }
        | {"totalTokenCount": 120, "cachedContentTokenCount": 60},
        {
            "promptTokenCount": 100,
            "candidatesTokenCount": 20,
            "thoughtsTokenCount": 15,
            "totalTokenCount": 120,
        }
        | {"cachedContentTokenCount": 60},
        {"inputTokens": 30, "outputTokens": 20, "cacheReadInputTokens": 60, "cacheWriteInputTokens": 10},
        {"inputTokens": 100, "outputTokens": 20, "cachedInputTokens": 60},
        {"inputTokens": 100, "outputTokens": 20, "inputTokenDetails": {"cacheReadTokens": 60}},
        {"promptTokens": 100, "completionTokens": 20, "cachedInputTokens": 60},
    ],
)
def test_usage_adds_up_as_each_provider_gives_it(store, thread, call, usage):
    stored = thread.add("Hi", role="assistant", usage=usage)
    call("add_message", "t", "assistant", "Hi", usage=Jsonb(stored.usage))
    assert store.sql("SELECT input_tokens, output_tokens, cached_tokens FROM pgmemory.token_usage") == [
        {"input_tokens": 200, "output_tokens": 40, "cached_tokens": 120}
    ]


def ui(*parts, **fields):
    return [FORMS["ai sdk ui"][0], {"id": "a", "role": "assistant", "parts": list(parts), **fields}]


def done(call_id, output):
    return {
        "type": "tool-track",
        "toolCallId": call_id,
        "state": "output-available",
        "input": {},
        "output": output,
    }


def test_a_ui_message_whose_tools_are_pruned_keeps_its_rows_and_its_redaction(thread):
    rows = thread.record(ui(STEP, done("c", "found"), STEP, SAID, STEP, LAST_PART))
    thread.update(rows[-1].id, content="In [hidden]")
    thread.record([*ui(STEP, STEP, SAID, STEP, LAST_PART), "Thanks"])
    assert contents(thread.window())[1:] == ["", "found", "Looking", "In [hidden]", "Thanks"]
    thread.remove("a")
    thread.record(ui(STEP, done("c", "found"), STEP, SAID, STEP, LAST_PART))
    assert contents(thread.messages()) == ["Where is A17?", "Thanks"]


def test_a_reply_that_is_regenerated_under_its_id_is_another_and_both_are_paid_for(store, thread):
    for name in ("old", "new"):
        thread.record(ui()[:1])
        reply = [done(name, f"{name} result"), {"type": "text", "text": name}]
        thread.record(ui(*reply))
        thread.record(ui(*reply, usage={"inputTokens": 5}))
    assert contents(thread.window())[1:] == ["", "new result", "new"]
    assert store.sql("SELECT input_tokens FROM pgmemory.token_usage") == [{"input_tokens": 10}]


def test_an_empty_id_is_none_and_approvals_citations_and_documents_read_as_they_should(thread):
    cited = [{"type": "text", "text": "It is "}, {"type": "text", "text": "sunny", "citations": [{"n": 1}]}]
    sent = [
        {"role": "user", "content": [{"type": "document", "source": {"type": "text", "data": "A report"}}]},
        {
            "role": "tool",
            "content": [{"type": "tool-approval-response", "approvalId": "p", "approved": True}],
        },
        {"role": "assistant", "content": cited},
        ui(LAST_PART, id="")[1],
    ]
    thread.record(sent)
    prompt = asyncio.run(build_prompt(thread, max_tokens=500))
    assert [message["content"] for message in prompt] == ["A report", "It is sunny", "In Beijing"]

"""A prompt is one that the chat API accepts, and whose start a provider can cache."""

from asyncio import run

import pytest
from openai.types.chat import ChatCompletionMessageParam
from pydantic import TypeAdapter

from benchmarks.recall.caching import repeated
from pgmemory import Message
from pgmemory.agents import AggregateContextProvider, Context, ContextProvider, MemoryProvider, build_prompt
from pgmemory.models.learning import Learned

PNG = "data:image/png;base64,iVBORw0KGgo="
IMAGE = {"type": "image_url", "image_url": {"url": PNG}}
WORDS = {"type": "text", "text": "Look"}
MESSAGE = TypeAdapter(ChatCompletionMessageParam)


def walked(value):
    """The SDK's lists are validated only as they are read."""
    if isinstance(value, dict):
        return {key: walked(each) for key, each in value.items()}
    return value if isinstance(value, str | None) else [walked(each) for each in value]


def calls(*ids, name="find"):
    return {"role": "assistant", "tool_calls": [{"id": each, "name": name} for each in ids]}


CHATS = {
    "results with images": [
        calls("a", "b"),
        {"role": "tool", "tool_call_id": "a", "content": [IMAGE]},
        {"role": "tool", "tool_call_id": "b", "content": [WORDS, IMAGE]},
    ],
    "a reply with an image": [{"role": "assistant", "content": [WORDS, IMAGE]}],
    "instructions with an image": [{"role": "system", "content": [WORDS, IMAGE]}],
    "a file by its URL": [
        {
            "role": "user",
            "content": [WORDS, {"type": "file", "file": {"file_data": "https://example.invalid/a.pdf"}}],
        }
    ],
    "only a file by its URL": [
        {
            "role": "user",
            "content": [{"type": "file", "file": {"file_data": "https://example.invalid/a.pdf"}}],
        }
    ],
    "only an image in a reply": [{"role": "assistant", "content": [IMAGE]}],
    "other audio": [
        {
            "role": "user",
            "content": [WORDS, {"type": "input_audio", "input_audio": {"data": "AA==", "format": "ogg"}}],
        }
    ],
    "the Responses API's parts": [
        {
            "role": "user",
            "content": [{"type": "input_text", "text": "Look"}, {"type": "input_image", "image_url": PNG}],
        }
    ],
    "Anthropic's parts": [
        {
            "role": "user",
            "content": [
                WORDS,
                {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA=="}},
            ],
        }
    ],
    "an unknown part": [{"role": "user", "content": [WORDS, {"type": "hologram", "id": 1}]}],
    "thinking": [{"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm"}, WORDS]}],
    "blank turns": [
        {"role": "user", "content": ""},
        {"role": "assistant", "content": " "},
        {"role": "system", "content": ""},
    ],
    "an SDK's reply": [
        {
            "role": "assistant",
            "content": "Hi",
            "tool_calls": None,
            "function_call": None,
            "annotations": [],
            "audio": None,
        }
    ],
    "a late result": [calls("a"), "Hurry up", {"role": "tool", "tool_call_id": "a", "content": "found"}],
    "other providers' keys": [
        {"role": "assistant", "content": [WORDS | {"citations": [1]}], "reasoning_content": "Hm"},
        {
            "role": "assistant",
            "tool_calls": [
                {"id": "a", "index": 0, "type": "function", "function": {"name": "f", "arguments": "{}"}}
            ],
        },
        {"role": "tool", "tool_call_id": "a", "content": "x"},
    ],
    "a refusal": [{"role": "assistant", "content": None, "refusal": "No"}],
    "parsed arguments": [
        {
            "role": "assistant",
            "tool_calls": [
                {"id": "a", "type": "function", "function": {"name": "find", "arguments": {"q": 1}}}
            ],
        },
        {"role": "tool", "tool_call_id": "a", "name": "find", "content": ""},
    ],
    "odd names": [
        {"role": "critic", "name": "Ana Lima", "content": "Hm"},
        calls("a", name="files.read"),
        {"role": "tool", "tool_call_id": "a", "content": "x"},
    ],
}


@pytest.mark.parametrize("name", CHATS)
def test_a_prompt_has_only_what_the_sdk_knows_and_recording_it_changes_nothing(thread, name):
    thread.add_many(
        ["Hello", Message("Hi", role="assistant"), *CHATS[name], Message("Done", role="assistant"), "Thanks"]
    )
    stored, prompt = thread.messages(), run(build_prompt(thread, max_tokens=8000))
    for before, message in zip([{}, *prompt], prompt, strict=False):
        assert walked(MESSAGE.validate_python(message)) == message
        assert message["content"] or message.keys() & {"tool_calls", "tool_call_id", "refusal"}
        assert message["role"] != "tool" or before.keys() & {"tool_calls", "tool_call_id"}
    assert not any(refused in str(prompt) for refused in ("files.read", "Ana Lima", "'file_data': 'http"))
    assert str(prompt).count("base64") == str(CHATS[name]).count("base64")
    thread.record([*prompt, {"role": "assistant", "content": "Bye"}])
    assert thread.messages()[:-1] == stored


def test_a_call_keeps_the_reasoning_that_its_provider_wants_back(thread):
    thread.add_many(
        [
            "Go",
            calls("a") | {"reasoning_content": "Hm"},
            {"role": "tool", "tool_call_id": "a", "content": "x"},
        ]
    )
    assert run(build_prompt(thread, max_tokens=500))[1]["reasoning_content"] == "Hm"


def test_a_reply_is_not_taken_for_a_call_that_was_removed(thread):
    said = ["Hello there", Message("Hi", role="assistant"), "Weather in Oslo?", calls("a")]
    call = thread.add_many([*said, {"role": "tool", "tool_call_id": "a", "content": "Sunny"}])[3]
    thread.remove(call.id)
    prompt = run(build_prompt(thread, max_tokens=500))
    assert len(thread.record([*prompt, {"role": "assistant", "content": "It is sunny"}])) == 1


def test_a_long_thread_is_cut_at_the_same_place_for_many_turns(thread):
    thread.add_many([Message("word " * 30, role=role) for _ in range(200) for role in ("user", "assistant")])
    prompts = []
    for n in range(30):
        thread.add(f"Question {n}")
        prompts.append(run(build_prompt(thread, max_tokens=1200)))
        thread.add("word " * 60, role="assistant")
    assert repeated(prompts) > 65


def prompts_of_a_chat(store, max_tokens, then=list):
    ana, prompts = store.for_user("ana"), []
    for n in range(30):
        ana.facts.remember(f"Owns thing{n}")
    thread, memory = ana.thread(), MemoryProvider(ana)
    for n in range(30):
        thread.add(f"What of thing{n}?")
        prompts.append(
            run(build_prompt(thread, instructions="Be kind.", memory=memory, max_tokens=max_tokens))
        )
        thread.add(f"Thing {n} is fine. " * (30 + n % 7 * 5), role="assistant")
        then()
    return prompts


@pytest.mark.parametrize(("max_tokens", "share"), [(20_000, 80), (4000, 60)])
def test_a_prompt_repeats_the_start_of_the_last(store, max_tokens, share):
    prompts = prompts_of_a_chat(store, max_tokens)
    assert repeated(prompts) > share
    assert all("<memories>" in prompt[-2]["content"] for prompt in prompts)
    assert min(len(str(prompt)) for prompt in prompts[15:]) > 3000


def test_a_summary_that_changes_with_each_turn_does_not_break_the_cache(store):
    prompts = prompts_of_a_chat(
        store, 4000, lambda: store.learn(lambda batch: Learned(summary=f"Up to {batch.messages[-1].seq}"))
    )
    assert ("Up to 58" in prompts[-1][-3]["content"], repeated(prompts) > 60) == (True, True)


def test_another_providers_instructions_stay_instructions(store):
    class Rules(ContextProvider):
        async def invoking(self, messages, **kwargs):
            return Context("Speak French.")

    ana = store.for_user("ana")
    ana.facts.remember("Is deaf")
    ana.thread("t").add("Hello")
    memory = AggregateContextProvider([MemoryProvider(ana), Rules()])
    system, block, _ = run(build_prompt(ana.thread("t"), memory=memory, max_tokens=500))
    assert (system["content"], block["role"], "Is deaf" in block["content"]) == (
        "Speak French.",
        "user",
        True,
    )

"""A support agent that is sent a photo and has a failing tool, and what SQL then says about it. It needs no LLM.

    python examples/support_analytics.py

The model is scripted and the clock is simulated, so the answers are the same on every run. It uses $PGMEMORY_URL or
the embedded server, in a namespace of its own that it erases at the end.
"""

import asyncio
import uuid
from datetime import UTC, datetime, timedelta
from typing import Any

import pgmemory
from pgmemory import Message, Thread
from pgmemory.agents import build_prompt

PHOTO = {"type": "image_url", "image_url": {"url": "https://example.com/parcel.jpg"}}
MODEL_SECONDS = 1
TOOL_SECONDS = {"track_parcel": 2, "inspect_photo": 5}

QUESTIONS = {
    "Cost by user, at $2 and $8 for a million tokens": """
        SELECT user_id, round(sum(input_tokens * 2 + output_tokens * 8) / 1e6, 4) AS dollars
        FROM pgmemory.token_usage GROUP BY user_id ORDER BY user_id""",
    "Latency by agent": """
        SELECT agent, count(*) AS turns, avg(latency_seconds) AS mean_seconds, max(latency_seconds) AS worst_seconds
        FROM pgmemory.turns GROUP BY agent""",
    "Errors by tool": """
        SELECT name, count(*) AS calls, avg(is_error::int)::float AS error_rate, avg(delay_seconds) AS seconds
        FROM pgmemory.tool_calls GROUP BY name ORDER BY name""",
}


def model(prompt: list[dict[str, Any]]) -> dict[str, Any]:
    """Stands in for a chat API, and answers in its form."""
    last = prompt[-1]
    if last["role"] == "tool":
        return {"role": "assistant", "content": f"The answer is: {last['content']}", "refusal": None}
    name = (
        "inspect_photo" if isinstance(last["content"], list) and PHOTO in last["content"] else "track_parcel"
    )
    call = {"id": f"call-{len(prompt)}", "type": "function", "function": {"name": name, "arguments": "{}"}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def run_tool(name: str, user_id: str | None) -> str:
    if name == "track_parcel" and user_id == "bo":
        raise TimeoutError("the carrier did not answer")
    return "the box is dented" if name == "inspect_photo" else "it comes on Friday"


def turn(thread: Thread, content: str | list[dict[str, Any]]) -> None:
    now = datetime.now(UTC)
    thread.add(content, created_at=now)
    while True:
        answer = model(asyncio.run(build_prompt(thread, max_tokens=4000)))
        now += timedelta(seconds=MODEL_SECONDS)
        usage = {"prompt_tokens": 1000, "completion_tokens": 50}
        reply = thread.add(Message.from_openai(answer, model="scripted", usage=usage, created_at=now))
        if not reply.tool_calls:
            return
        for call in reply.tool_calls:
            try:
                result, failed = run_tool(call.name, thread.user_id), False
            except TimeoutError as error:
                result, failed = str(error), True
            now += timedelta(seconds=TOOL_SECONDS[call.name])
            thread.add(result, role="tool", tool_call_id=call.id, is_error=failed, created_at=now)


def main() -> None:
    with pgmemory.connect(namespace=f"support-example-{uuid.uuid4().hex}", embedder=None) as store:
        try:
            ana, bo = (store.thread(user_id=user, agent_id="support") for user in ("ana", "bo"))
            turn(ana, "Where is my parcel?")
            turn(ana, [PHOTO])
            turn(bo, "Where is mine?")
            for title, query in QUESTIONS.items():
                print(title)
                for row in store.sql(query):
                    print("  " + ", ".join(f"{name} {value}" for name, value in row.items()))
        finally:
            store.erase(whole_namespace=True)


if __name__ == "__main__":
    main()

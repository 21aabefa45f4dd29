"""A travel assistant that remembers across processes and threads. It needs no LLM.

    python examples/travel_planning.py

Each run of the assistant is a new process with a new thread. After a run, the store learns from it, and the thread is
cleared. Ana's second run still recalls her trip to New York; Bob, who asks the same, recalls nothing. It uses
$PGMEMORY_URL or the embedded server, in a namespace of its own that it erases at the end.
"""

import asyncio
import re
import subprocess
import sys
import uuid

import pgmemory
from pgmemory import Message
from pgmemory.agents import AgentThread, ChatMessageStore, MemoryProvider, build_prompt
from pgmemory.learning import Batch, Learned, NewFact


def learn_trips(batch: Batch) -> Learned:
    """A learner is any function from a batch of turns to facts. LLMLearner("openai:gpt-6.1-terra") asks a model."""
    return Learned(
        facts=[
            NewFact(f"Has a business trip to {city}", source=message, key="trip")
            for message in batch.messages
            if message.role == "user"
            for city in re.findall(r"hotel in ([A-Z]\w+(?: [A-Z]\w+)*)", message.content)
        ]
    )


def model(prompt: list[dict[str, str]]) -> str:
    """Stands in for a chat model, and like one, knows only what the prompt says."""
    recalled, question = (message["content"] for message in prompt[-2:])
    if "hotel" in question:
        return "Here are some suggestions: the Harbour Inn and the Parkside."
    if trip := re.search(r"trip to ([\w ]+)", recalled):
        return f"For your trip to {trip[1]}, the daily meal allowance is $75."
    return "That depends on the city. Where are you going?"


async def run_assistant(namespace: str, user: str, text: str) -> None:
    with pgmemory.connect(namespace=namespace) as store:
        memory = MemoryProvider(store.for_user(user))
        history = ChatMessageStore(store.for_user(user).thread())
        thread = AgentThread(message_store=history, context_provider=memory)

        question = Message(text)
        await thread.on_new_messages(question)
        prompt = await build_prompt(thread, instructions="You plan business trips.", max_tokens=2000)
        answer = Message(model(prompt), role="assistant")
        await thread.on_new_messages(answer)
        await memory.invoked(question, answer)

    memories = [line for line in prompt[-2]["content"].splitlines() if line.startswith("- ")]
    print(f"{user}: {text}")
    for line in memories or ["nothing"]:
        print(f"  recalled: {line.removeprefix('- ')}")
    print(f"assistant: {answer.content}\n")


def main() -> None:
    namespace = f"travel-example-{uuid.uuid4().hex}"
    with pgmemory.connect(namespace=namespace) as store:
        try:
            for user, text in [
                ("ana", "I need to book a hotel in New York for 2 stays."),
                ("ana", "What's the daily meal allowance for the business trip?"),
                ("bob", "What's the daily meal allowance for the business trip?"),
            ]:
                subprocess.run([sys.executable, __file__, namespace, user, text], check=True)
                store.learn(learn_trips)
                store.threads(user_id=user)[0].clear()
            print(f"Kept {store.count()} messages and {len(store.facts.current())} fact.")
        finally:
            store.erase(whole_namespace=True)


if __name__ == "__main__":
    if len(sys.argv) == 4:
        asyncio.run(run_assistant(*sys.argv[1:]))
    else:
        main()

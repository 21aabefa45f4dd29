"""Assembling the messages of one call to a chat model."""

from collections.abc import Sequence
from typing import Any

from pgmemory.agents.chat import Chat, sendable
from pgmemory.agents.contexts import BaseContext, rendered
from pgmemory.agents.handles import async_thread
from pgmemory.agents.providers import Context, ContextProvider
from pgmemory.agents.threads import AgentThread, ChatMessageStore, served_thread
from pgmemory.aio import AsyncThread
from pgmemory.errors import InvalidInput, logger
from pgmemory.interfaces import MessageStoreInterface
from pgmemory.models import checks
from pgmemory.models.conversion import as_messages
from pgmemory.models.message import STANDING, Message
from pgmemory.models.window import TokenCounter, estimate_tokens, message_tokens
from pgmemory.prompts.quoting import summary_block
from pgmemory.repositories.thread import Thread


async def build_prompt(
    thread: AgentThread | MessageStoreInterface | Thread | AsyncThread,
    *,
    max_tokens: int,
    instructions: str | None = None,
    long_term: BaseContext | Sequence[BaseContext] | None = None,
    working: BaseContext | Sequence[BaseContext] | None = None,
    memory: ContextProvider | Context | None = None,
    count_tokens: TokenCounter = estimate_tokens,
) -> list[dict[str, Any]]:
    """OpenAI-style chat messages within `max_tokens`: one system message, then the thread's newest messages.

    The system message holds the instructions, both contexts, and what `memory` recalls (by default, an
    AgentThread's provider). If turns have to be cut, it also holds the thread's summary.
    Store the user's new message first. The thread's leading system messages, the
    latest request and the newest message with its call always stay; if they cannot fit, it is an InvalidInput.

    Examples:
        >>> _ = store.thread("trip").add("Hello")
        >>> asyncio.run(pgmemory.agents.build_prompt(store.thread("trip"), max_tokens=100))
        [{'role': 'user', 'content': 'Hello'}]
    """
    max_tokens = checks.whole_number(max_tokens, "max_tokens")
    if not isinstance(memory, ContextProvider | Context | None):
        raise InvalidInput(f"memory must be a ContextProvider or a Context, not {type(memory).__name__}")
    providers = [memory]
    if isinstance(thread, AgentThread):
        if thread.service_thread_id is not None:
            raise InvalidInput(
                "the model's service keeps this AgentThread's history, so there is no prompt to build; "
                "send it the new message and what the provider's invoking() gives"
            )
        if thread.message_store is None:
            raise InvalidInput("this AgentThread has no stored messages; call on_new_messages() first")
        providers.append(thread.context_provider)
        memory, thread = memory or thread.context_provider, thread.message_store
    fixed = [rendered(part) for part in (instructions, long_term, working) if part is not None]

    def cost(messages: Sequence[Message]) -> int:
        return sum(message_tokens(message, count_tokens) for message in messages)

    head = _system(fixed)
    room = max_tokens - cost(head)
    handle = None
    if isinstance(thread, ChatMessageStore) or not isinstance(thread, MessageStoreInterface):
        handle = thread.thread if isinstance(thread, ChatMessageStore) else async_thread(thread)
        handle = served_thread(handle, *providers)
        thread_id, history = handle.id, await handle.exchanges(max(room, 0), count_tokens)
    else:
        thread_id, history = None, as_messages(await thread.list_messages())
    chat = Chat(history, count_tokens)
    if chat.least > room:
        raise InvalidInput(
            f"max_tokens={max_tokens} cannot hold the instructions and contexts ({cost(head)} tokens) and the thread's "
            f"system messages, latest request and newest step ({chat.least} tokens); raise it, or shorten them"
        )

    # The conversation keeps two thirds of the room, or what it must.
    window, kept = chat.within(room), chat.within(room * 2 // 3)
    if isinstance(memory, ContextProvider):
        # Less what joining it to the system message costs.
        spare = max_tokens - cost(kept) - cost(_system([*fixed, " "])) - 1
        memory = await memory.invoking(
            kept, thread_id=thread_id, max_tokens=max(spare, 0), count_tokens=count_tokens
        )
    if memory is not None and (memory.instructions or memory.messages):
        fuller = _system([*fixed, memory.instructions or ""]) + as_messages(memory.messages)
        left = max_tokens - cost(fuller)
        if left >= chat.least:
            # No more than `kept`, since what is older may be among the memories.
            head, window = fuller, chat.within(min(left, cost(kept)))
        else:
            logger.warning("The provider's context was left out of a prompt of %d tokens.", max_tokens)
    if handle is not None and (summary := await _summary_of_the_rest(handle, history, chat, window)):
        # It comes out of the conversation's share, and takes half of the room at most.
        spare = min(max_tokens - cost(head) - chat.least, room // 2) - cost(_system([" "]))
        if block := summary_block(summary, spare, count_tokens):
            has_system = bool(head) and head[0].role == "system"
            fuller = _system([head[0].content if has_system else "", block]) + head[has_system:]
            if (left := max_tokens - cost(fuller)) >= chat.least:
                head, window = fuller, chat.within(min(left, cost(window)))
    # A context's own messages come after every instruction.
    system, examples = (head[:1], head[1:]) if head and head[0].role == "system" else ([], head)
    return list(
        map(Message.to_openai, [*system, *chat.leading, *sendable(examples), *window[len(chat.leading) :]])
    )


async def _summary_of_the_rest(
    thread: AsyncThread, history: list[Message], chat: Chat, window: list[Message]
) -> str | None:
    """The thread's summary, if the window leaves out a turn that it may cover."""
    sent = {message.seq for message in window}
    is_cut = any(message.seq not in sent for message in chat.messages)
    if not is_cut and (not history or history[-1].seq == len(history)):
        return None  # no seq is missing, which spares most prompts a query
    if (summary := await thread.summary()) is None:
        return None
    # A gap in seq does not prove that turns were cut, since deleted messages leave one too.
    is_cut = is_cut or any(
        m.seq not in sent for m in sendable(await thread.messages(limit=len(history) + 1, metadata=STANDING))
    )
    return summary.text if is_cut else None


def _system(parts: Sequence[str]) -> list[Message]:
    text = "\n\n".join(filter(None, parts))
    return [Message(text, role="system")] if text else []

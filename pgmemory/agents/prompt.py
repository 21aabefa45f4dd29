"""Assembling the messages of one call to a chat model."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from pgmemory.agents.chat import Chat, sendable, tokens
from pgmemory.agents.contexts import BaseContext, rendered
from pgmemory.agents.handles import async_thread
from pgmemory.agents.memory_provider import MemoryProvider
from pgmemory.agents.providers import Context, ContextProvider
from pgmemory.agents.threads import AgentThread, ChatMessageStore, served_thread
from pgmemory.aio import AsyncThread
from pgmemory.errors import InvalidInput, logger
from pgmemory.interfaces import MessageStoreInterface
from pgmemory.models import chat_api, checks
from pgmemory.models.conversion import as_messages
from pgmemory.models.message import STANDING, Message
from pgmemory.models.window import MESSAGE_OVERHEAD, TokenCounter, estimate_tokens
from pgmemory.prompts.quoting import split_memories, summary_block
from pgmemory.repositories.thread import Thread

# The room that is set aside for a context whose budget is not known.
_USUAL_CONTEXT = 1000
_SHORT_THREAD = 10_000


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

    The system message holds the instructions and both contexts. What `memory` recalls (by default, an AgentThread's
    provider) is a user message just before the latest request, as is the thread's summary if turns have to be cut.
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
    count_tokens = cache(count_tokens)  # so that each text is counted once

    def cost(messages: Sequence[Message]) -> int:
        return tokens(messages, count_tokens)

    head = _system(fixed)
    room = max_tokens - cost(head)
    handle = None
    if isinstance(thread, ChatMessageStore) or not isinstance(thread, MessageStoreInterface):
        handle = thread.thread if isinstance(thread, ChatMessageStore) else async_thread(thread)
        handle = served_thread(handle, *providers)
        # More than fits, to see whether anything has to be cut, and all of a short thread.
        read = max(room * 3 // 2, min(room * 4, room + _SHORT_THREAD), 0)
        thread_id, history = handle.id, await handle.exchanges(read, count_tokens)
    else:
        thread_id, history = None, as_messages(await thread.list_messages())
    chat = Chat(history, count_tokens)
    if chat.least > room:
        raise InvalidInput(
            f"max_tokens={max_tokens} cannot hold the instructions and contexts ({cost(head)} tokens) and the thread's "
            f"system messages, latest request and newest step ({chat.least} tokens); raise it, or shorten them"
        )

    # Where history is cut must not depend on what is recalled, so memory has its room whether it uses it or not.
    budget = memory._max_tokens if isinstance(memory, MemoryProvider) else _USUAL_CONTEXT
    reserved = 0 if memory is None else min(budget + MESSAGE_OVERHEAD, room // 3)
    room -= reserved
    window, quoted = chat.within(room), []
    summary = await _summary_of_the_rest(handle, history, chat, window) if handle else None
    # It comes out of the conversation's share, and takes half of that at most.
    spare = min(room - chat.least, room // 2) - MESSAGE_OVERHEAD
    if summary and (block := summary_block(summary, spare, count_tokens)):
        quoted = [Message(block)]
        # Rounded up, so that a summary that grows a little moves no cut.
        window = chat.within(room - min(1 << cost(quoted).bit_length(), spare + MESSAGE_OVERHEAD))
    if isinstance(memory, ContextProvider):
        # Less what a message of its own, or joining it to the system message, costs.
        joining = max(cost(_system([*fixed, " "])) - cost(head) + 1, MESSAGE_OVERHEAD)
        spare = max_tokens - cost([*head, *quoted, *window])
        # What a cut has freed is for the turns to come. Memories would fill it with what no cache has.
        spare = (spare if len(window) == len(chat.messages) else min(spare, reserved)) - joining
        memory = await memory.invoking(
            window, thread_id=thread_id, max_tokens=max(spare, 0), count_tokens=count_tokens
        )
    examples: list[Message] = []
    if memory is not None:
        rules, block = split_memories(memory.instructions or "")
        added = (
            _system([*fixed, rules]),
            sendable(as_messages(memory.messages)),
            quoted + [Message(block)] * bool(block),
        )
        if (left := max_tokens - sum(map(cost, added))) < chat.least:
            logger.warning("The provider's context was left out of a prompt of %d tokens.", max_tokens)
        else:
            head, examples, quoted = added
            window = window if cost(window) <= left else chat.within(left)
    # A context's own messages come after every instruction.
    turns = window[len(chat.leading) :]
    latest = max((place for place, message in enumerate(turns) if message.role == "user"), default=0)
    return chat_api.accepted([*head, *chat.leading, *examples, *turns[:latest], *quoted, *turns[latest:]])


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

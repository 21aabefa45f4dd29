"""The pieces of an agent's loop, with no framework: threads, context providers, contexts and prompts."""

from pgmemory.agents.contexts import BaseContext, LongTermContext, WorkingContext
from pgmemory.agents.memory_provider import MemoryProvider
from pgmemory.agents.prompt import build_prompt
from pgmemory.agents.providers import AggregateContextProvider, Context, ContextProvider
from pgmemory.agents.threads import AgentThread, ChatMessageStore

__all__ = [
    "AgentThread",
    "AggregateContextProvider",
    "BaseContext",
    "ChatMessageStore",
    "Context",
    "ContextProvider",
    "LongTermContext",
    "MemoryProvider",
    "WorkingContext",
    "build_prompt",
]

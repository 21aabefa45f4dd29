"""A session for the OpenAI Agents SDK, and run hooks that record what its items do not say."""

from pgmemory.extras import needs

with needs("the OpenAI Agents SDK", extra="openai-agents"):
    from agents.memory import await_session_mutation  # noqa: F401

from pgmemory.integrations.openai_agents.hooks import PgRunHooks
from pgmemory.integrations.openai_agents.session import PgSession

__all__ = ["PgRunHooks", "PgSession"]

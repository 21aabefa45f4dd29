"""A capability for Pydantic AI: it records a run's messages, and recalls for each request to the model."""

from pgmemory.extras import needs

with needs("pydantic-ai-slim", extra="pydantic-ai"):
    import pydantic_ai  # noqa: F401

from pgmemory.integrations.pydantic_ai.capability import PgMemoryCapability

__all__ = ["PgMemoryCapability"]

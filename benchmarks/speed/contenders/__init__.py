"""Each store behind the same few calls. A peer's module imports that peer, so import it on demand."""

import os

# Before any peer is imported: none of them may report on the run.
os.environ.update(
    MEM0_TELEMETRY="False",
    LANGSMITH_TRACING="false",
    LANGCHAIN_TRACING_V2="false",
    OPENAI_AGENTS_DISABLE_TRACING="1",
)

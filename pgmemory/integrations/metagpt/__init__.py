"""MetaGPT's roles, with their memories kept in a store."""

from pgmemory.extras import needs

# There is no extra for it, since one of its pins no longer resolves.
_INSTALL = (
    "on Python 3.11, run `uv pip install --override FILE metagpt==0.8.2`, "
    'where FILE holds the line `lancedb ; sys_platform == "never"`'
)

with needs("MetaGPT 0.8.2", install=_INSTALL):
    from pgmemory.integrations.metagpt.attaching import attach
    from pgmemory.integrations.metagpt.memory import PgMemory

__all__ = ["PgMemory", "attach"]

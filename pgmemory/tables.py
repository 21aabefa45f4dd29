"""The tables, as SQLAlchemy Core objects: for `store.sql(select(...))` and an application's own queries."""

from pgmemory.schema.tables import *  # noqa: F403
from pgmemory.schema.tables import __all__ as __all__

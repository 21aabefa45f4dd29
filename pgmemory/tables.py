"""The tables and the views, as SQLAlchemy Core tables."""

from pgmemory.schema.tables import *  # noqa: F403
from pgmemory.schema.views import *  # noqa: F403

"""The errors that pgmemory raises. Each message names the cause and the fix, and never a password."""

import logging

# Where warnings go.
logger = logging.getLogger("pgmemory")


class PgMemoryError(Exception):
    """The base of every error that pgmemory raises."""


class InvalidInput(PgMemoryError, ValueError):
    """An argument cannot be used as given. Nothing was written."""


class NotFound(PgMemoryError, LookupError):
    """The message, thread or context does not exist, or has expired."""


class Conflict(PgMemoryError):
    """The write disagrees with what is stored, or another transaction holds it. Nothing was written."""


class NotYours(Conflict):
    """The thread is another user's. A server answers as if there were none."""


class Deleted(Conflict, NotFound):
    """The thread or the message was deleted while a consumer worked on it."""


class Unavailable(PgMemoryError):
    """The database cannot be reached, started or used by this role."""


class SchemaOutdated(PgMemoryError):
    """The database lacks the schema that this version needs, and migrating was switched off."""


class EmbeddingError(PgMemoryError):
    """The embedding model could not be loaded, failed, or returned something other than vectors."""

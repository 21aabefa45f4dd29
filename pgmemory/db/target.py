"""From what `connect()` was given (a URL, an Engine, a folder or nothing) to an Engine."""

import os
import re
import shutil
import ssl
import tempfile
import weakref
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import psycopg
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Engine, create_engine

from pgmemory.db.url import URL_EXAMPLE, libpq_url
from pgmemory.embedded import EmbeddedServer
from pgmemory.errors import InvalidInput
from pgmemory.schema.migrate import REVISION

POOL_SIZE = 10
APPLICATION_NAME = f"pgmemory {REVISION}"

# Each applies unless the URL sets it. Together they bound the wait for a host that has gone silent.
_CONNECTION_DEFAULTS = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "25000",
    "fallback_application_name": APPLICATION_NAME,
}
_URL = re.compile(r"postgres(?:ql)?(?:\+\w+)?://(.*)", re.IGNORECASE | re.DOTALL)
_MEANT_AS_URL = re.compile(
    r"""://                                         # any scheme, or a URL in quotes
      | ^(?![a-z]:[\\/])[^/\\]*[:@]                 # host:5432, user@host/db, postgresql:/db; not a drive
      | ^postgres(ql)?(\+\w+)?[;/]/                 # postgresql//host
      | (^|[\s;])(host|hostaddr|server|dbname|database|user|password|port|service)\s*=
    """,
    re.IGNORECASE | re.VERBOSE,
)

Location = str | os.PathLike[str] | Engine | None


@dataclass(frozen=True)
class Target:
    engine: Engine
    url: str
    # For the caller's own statements: it has transactions, and connections apart from the store's.
    callers_engine: Engine
    owns_engine: bool = True
    server: EmbeddedServer | None = None
    # Stops a temporary server, and deletes its folder.
    remove: Callable[[], object] | None = None


def open_target(location: Location) -> Target:
    """Start the embedded server if that is what `location` names. No connection is made yet."""
    if isinstance(location, Engine):
        require_psycopg(location)
        return Target(location, _url_of(location), location, owns_engine=False)
    place = locate(location)
    # Asking for each new connection brings a stopped server back.
    url: Callable[[], str] = (lambda: place) if isinstance(place, str) else place.start
    callers = create_engine("postgresql+psycopg://", creator=partial(_connect, url), pool_pre_ping=True)
    return Target(_engine(url), url(), callers, server=None if isinstance(place, str) else place)


def open_temporary() -> Target:
    """An embedded server in a new folder. If nothing removes it sooner, the end of this process does."""
    folder, creator = Path(tempfile.mkdtemp(prefix="pgmemory-")), os.getpid()
    folder.chmod(0o711)  # under root, the server runs as another account

    def remove() -> None:
        if os.getpid() == creator:  # a forked child leaves it to its parent
            EmbeddedServer(folder / "store").stop()
            shutil.rmtree(folder, ignore_errors=True)

    # On an object that lasts, since the store's URL may be in use after the store has been dropped.
    once = weakref.finalize(Target, remove)
    return replace(open_target(folder / "store"), remove=once)


def locate(location: str | os.PathLike[str] | None) -> str | EmbeddedServer:
    """A libpq URL, or the embedded server of a folder. Nothing is started."""
    if location is None:
        location = os.environ.get("PGMEMORY_URL") or None
    if location is None:
        return EmbeddedServer()
    if not isinstance(location, str | os.PathLike):
        raise InvalidInput(f"connect to a URL, a folder or a sync Engine, not a {type(location).__name__}")
    written = os.fspath(location).strip()
    if isinstance(location, str) and (url := _URL.fullmatch(written)):
        return libpq_url(url[1])
    # The text is not repeated in these errors: it may hold a password.
    if not written:
        raise InvalidInput(f"the location is empty; give a folder, or a URL such as {URL_EXAMPLE}")
    if _MEANT_AS_URL.search(written) and (isinstance(location, str) or written.startswith("postgres")):
        raise InvalidInput(
            f"the location looks like a connection string but is not a PostgreSQL URL; write {URL_EXAMPLE}, "
            "or start it with ./ if it is a folder"
        )
    return EmbeddedServer(Path(location))


def require_psycopg(engine: Engine) -> None:
    if engine.dialect.driver != "psycopg" or engine.dialect.is_async:
        raise InvalidInput(
            f"this engine uses {engine.dialect.name}+{engine.dialect.driver}; pgmemory needs one made by "
            "create_engine('postgresql+psycopg://...'), which is psycopg 3, not async"
        )


def _url_of(engine: Engine) -> str:
    # SQLAlchemy writes a space as +, or leaves it, and libpq takes neither.
    plain = engine.url.set(drivername="postgresql", query={}).render_as_string(hide_password=False)
    query = urlencode(engine.url.query, doseq=True, quote_via=quote)
    return plain.replace(" ", "%20") + (f"?{query}" if query else "")


def _connect(url: Callable[[], str], *, autocommit: bool = False) -> psycopg.Connection[Any]:
    # libpq reads the URL, so several hosts, sockets and every parameter work as they do in psql.
    options: dict[str, Any] = _CONNECTION_DEFAULTS | conninfo_to_dict(url()) | {"client_encoding": "utf8"}
    options |= _system_roots(options)
    return psycopg.connect(**options, autocommit=autocommit)


def _system_roots(options: dict[str, Any]) -> dict[str, str]:
    """What sslrootcert=system means. The OpenSSL in psycopg's wheel looks in a folder that no system has."""
    roots = options.get("sslrootcert", os.environ.get("PGSSLROOTCERT"))
    mode = options.get("sslmode", os.environ.get("PGSSLMODE", "verify-full"))
    # libpq refuses a weaker mode with the system's roots, and any OpenSSL obeys the two variables.
    if roots != "system" or mode != "verify-full" or {"SSL_CERT_FILE", "SSL_CERT_DIR"} & os.environ.keys():
        return {}
    import certifi

    return {"sslmode": mode, "sslrootcert": ssl.get_default_verify_paths().cafile or certifi.where()}


def _engine(url: Callable[[], str]) -> Engine:
    return create_engine(
        "postgresql+psycopg://",
        creator=partial(_connect, url, autocommit=True),
        isolation_level="AUTOCOMMIT",
        pool_size=POOL_SIZE,
        max_overflow=0,
        pool_use_lifo=True,
        pool_reset_on_return=None,  # a checkout does that itself
        use_native_hstore=False,
    )

"""From a URL as any PostgreSQL client writes it to one that libpq takes."""

import re
from urllib.parse import quote, unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict

from pgmemory.errors import InvalidInput

URL_EXAMPLE = "postgresql://user:password@host:5432/database"

# These only tune another client. Any other unknown parameter is refused: it may be a misspelt sslmode.
_IGNORED = {
    # Supabase
    "supa", "workaround", "pool_mode",
    # Prisma
    "pgbouncer", "schema", "connection_limit", "pool", "pool_timeout", "socket_timeout", "statement_cache_size",
    "max_connection_lifetime", "max_idle_connection_lifetime", "single_use_connections",
    # asyncpg, and SQLAlchemy's dialect for it
    "command_timeout", "max_cached_statement_lifetime", "max_cacheable_statement_size",
    "prepared_statement_cache_size", "async_fallback",
    # node-postgres
    "uselibpqcompat",
}  # fmt: skip
_RENAMED = {"ssl": "sslmode", "database": "dbname", "timeout": "connect_timeout"}
_SSL_MODES = {"true": "require", "1": "require", "no-verify": "require", "false": "disable", "0": "disable"}
# asyncpg takes the server's settings as parameters, and libpq takes them in `options`.
_SETTINGS = {
    "search_path", "timezone", "jit", "work_mem", "statement_timeout", "lock_timeout",
    "idle_in_transaction_session_timeout",
}  # fmt: skip
# As for libpq, a ? in the password does not begin the query.
_ADDRESS_AND_QUERY = re.compile(r"((?:[^@/]*@)?[^?]*)\??(.*)", re.DOTALL)
_NEON_HOST = re.compile(r"ep-[\w.-]+\.neon\.tech\.?", re.IGNORECASE)


def libpq_url(after_scheme: str) -> str:
    """The checked URL. An error never repeats it, since it may hold a password."""
    [(address, query), *_] = _ADDRESS_AND_QUERY.findall(after_scheme)
    query = _libpq_query(query)
    url = f"postgresql://{address}?{query}" if query else f"postgresql://{address}"
    try:
        parts = {key: str(value) for key, value in conninfo_to_dict(url).items()}
    except (psycopg.Error, ValueError) as error:
        unknown = re.search(r'invalid URI query parameter: "(\w+)"', str(error))
        problem = f"has an unknown parameter, {unknown[1]}" if unknown else "is malformed"
    else:
        # A stray @ or / moves part of the password into the host or port, which errors would then show.
        stray = any("@" in host[1:] and host[0] != "/" for host in parts.get("host", "").split(","))
        stray = stray or ("@" in parts.get("dbname", "") and "user" not in parts)
        if not stray and re.fullmatch(r"[\d,]*", parts.get("port", "")) and "\x00" not in url:
            return url
        problem = "has an invalid host or port"
    raise InvalidInput(
        f"the URL {problem}; write {URL_EXAMPLE}, with any @ / % or space in the password percent-encoded"
    )


def is_direct_neon(host: str, options: str) -> bool:
    """Neon's proxy gives each client a backend of its own, unless the endpoint's name ends in -pooler."""
    return bool(_NEON_HOST.fullmatch(host)) and "-pooler" not in f"{host} {options}".lower()


def _libpq_query(query: str) -> str:
    # The values stay percent-encoded, so that libpq checks them.
    given = dict(pair.partition("=")[::2] for pair in query.split("&") if "=" in pair)
    malformed = [pair for pair in query.split("&") if pair and "=" not in pair]
    params: dict[str, str] = {}
    schemas = {
        unquote(pair.removeprefix("schema=")) for pair in query.split("&") if pair.startswith("schema=")
    }
    if schemas - {"public", "pgmemory"}:
        raise InvalidInput(
            "the URL has schema=, but pgmemory's tables are always in the schema pgmemory, so stores that differ only "
            "in that would share their rows; leave it out, and give each a namespace (namespace=, --namespace or "
            "PGMEMORY_NAMESPACE)"
        )
    # Other clients read + as a space. Here it can only be one next to a -c.
    options = [re.sub(r"\+(?=-[c-])|(?<=-c)\+", "%20", given.pop("options"))] if "options" in given else []
    for name, value in given.items():
        if name.lower() in _SETTINGS:
            options.append(quote(f"-c {name}=" + re.sub(r"([\\\s])", r"\\\1", unquote(value))))
        elif name not in _IGNORED and _RENAMED.get(name) not in given:
            params[_RENAMED.get(name, name)] = value
    if options:
        params["options"] = "%20".join(options)
    _translate_tls(params)
    return "&".join([*(f"{name}={value.replace('=', '%3D')}" for name, value in params.items()), *malformed])


def _translate_tls(params: dict[str, str]) -> None:
    if mode := params.get("sslmode"):
        params["sslmode"] = _SSL_MODES.get(mode.lower(), mode)
    if (accept := params.pop("sslaccept", None)) is None:
        return
    # The URL is Prisma's, whose sslcert is the certificate to trust, and not the client's own.
    trusted = params.pop("sslcert", "system") if "sslkey" not in params else "system"
    if accept != "accept_invalid_certs" and params.get("sslmode") != "disable":
        params["sslmode"] = "verify-full"
        params.setdefault("sslrootcert", trusted)

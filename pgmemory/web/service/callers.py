"""Who is asking: from a request's key and headers to the store that it may reach."""

from dataclasses import dataclass
from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends, Header, Request
from fastapi.security import HTTPBearer
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException

from pgmemory.models import checks
from pgmemory.repositories.keys import ApiKeys
from pgmemory.repositories.serving import bounded, served
from pgmemory.repositories.store import Store
from pgmemory.web.service.problems import BadField, Forbidden, about

MAX_REPLY_BYTES = 20 * checks.MIB
_USER, _SPACES, _SPACE, _ZONE = "X-User-Id", "X-Spaces", "X-Space-Id", "X-Timezone"
_NO_OWNER = (
    f"name the user in {_USER}, or act in a space with {_SPACE}; "
    "to reach the general rows, use a key that was made with --shared"
)


@dataclass(frozen=True)
class Caller:
    store: Store
    # Why it may not write; None if it may.
    read_only: str | None
    has_users_key: bool

    @property
    def owner(self) -> str | None:
        return self.store.user_id or self.store.space_id


def admit(store: Store, keys: ApiKeys, headers: Headers) -> Caller:
    scheme, _, given = headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or (key := keys.find(given.strip())) is None:
        raise HTTPException(
            401,
            "send Authorization: Bearer KEY, with a key from `pgmemory keys create` that has not been revoked",
            {"WWW-Authenticate": "Bearer"},
        )
    user_id, space_id, spaces = _named(headers, _USER), _named(headers, _SPACE), _spaces(headers)
    read_only = "this key is read-only" if key.read_only else None
    if key.user_id is not None:
        if user_id not in (None, key.user_id):
            raise Forbidden(_USER, f"this key is one user's, and {_USER} names another; leave the header out")
        if not {*spaces, space_id} <= {*key.spaces, None}:
            raise Forbidden(
                _SPACE if space_id not in (None, *key.spaces) else _SPACES,
                "this key reads only the spaces that it was made with",
            )
        user_id, spaces = key.user_id, spaces or ([] if space_id else key.spaces)
        read_only = read_only or (
            space_id and "a user's key only reads its spaces; write with a backend's key"
        )
    elif user_id is None and space_id is None and not key.shared:
        if not spaces:
            raise Forbidden(_USER, _NO_OWNER)
        # What a caller with no login writes must not be shared, so it only reads those spaces.
        space_id, read_only = spaces[0], read_only or _NO_OWNER
    name = _named(headers, _ZONE)
    with about(_ZONE):
        zone = checks.optional_zone(name)
    tenant = store.with_namespace(key.namespace)
    reached = served(tenant.space(space_id) if space_id else tenant, user_id or ..., spaces, zone)
    return Caller(bounded(reached, MAX_REPLY_BYTES), read_only, key.user_id is not None)


def _named(headers: Headers, header: str) -> str | None:
    if len(values := _texts(headers, header)) > 1:
        raise BadField(header, "it is given more than once")
    with about(header):
        return checks.identifier(values[0], "it") if values else None


def _spaces(headers: Headers) -> list[str]:
    names = [name.strip() for value in _texts(headers, _SPACES) for name in value.split(",")]
    with about(_SPACES):
        return list(checks.spaces([unquote(name, errors="surrogateescape") for name in names if name]))


def _texts(headers: Headers, header: str) -> list[str]:
    try:
        return [value.encode("latin-1").decode() for value in headers.getlist(header)]
    except UnicodeDecodeError:
        raise BadField(header, "its bytes must be UTF-8") from None


async def _reader(
    request: Request,
    # The gate has read these. They are here for the OpenAPI document.
    key: Annotated[object, Depends(HTTPBearer(description="From `pgmemory keys create`."))],
    user: Annotated[
        str | None,
        Header(alias=_USER, description="With a backend's key, the user."),
    ] = None,
    spaces: Annotated[
        str | None,
        Header(
            alias=_SPACES,
            description="The spaces that searches also read: percent-encoded names, with commas.",
        ),
    ] = None,
    space: Annotated[
        str | None, Header(alias=_SPACE, description="The space to act in. A user is then its author.")
    ] = None,
    zone: Annotated[
        str | None,
        Header(alias=_ZONE, description="The user's zone, such as Asia/Tokyo. Days are that zone's."),
    ] = None,
) -> Store:
    caller: Caller = request.state.caller
    return caller.store


Reading = Annotated[Store, Depends(_reader)]


async def writer(store: Reading) -> Store:
    """It marks a route that writes, which `Route` closes to a read-only caller."""
    return store


Writing = Annotated[Store, Depends(writer)]

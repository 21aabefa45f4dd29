"""Who is asking: from a request's key and headers to the store that it may reach."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Header, Request
from fastapi.security import HTTPBearer
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException

from pgmemory.repositories.keys import ApiKeys
from pgmemory.repositories.store import Store
from pgmemory.web.service.problems import BadField, about

_USER = "X-User-Id"


@dataclass(frozen=True)
class Caller:
    store: Store
    read_only: bool


def admit(store: Store, keys: ApiKeys, headers: Headers) -> Caller:
    scheme, _, given = headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or (key := keys.find(given.strip())) is None:
        raise HTTPException(
            401,
            "send Authorization: Bearer KEY, with a key from `pgmemory keys create` that has not been revoked",
            {"WWW-Authenticate": "Bearer"},
        )
    named = _named_user(headers)
    if key.user_id is not None and named not in (None, key.user_id):
        raise HTTPException(403, f"this key is one user's, and {_USER} names another; leave the header out")
    tenant, user_id = store.with_namespace(key.namespace), key.user_id or named
    with about(_USER):
        return Caller(tenant.ownerless() if user_id is None else tenant.for_user(user_id), key.read_only)


def _named_user(headers: Headers) -> str | None:
    if len(values := headers.getlist(_USER)) > 1:
        raise BadField(_USER, "it is given more than once")
    try:
        return values[0].encode("latin-1").decode() if values else None
    except UnicodeDecodeError:
        raise BadField(_USER, "its bytes must be UTF-8") from None


async def _reader(
    request: Request,
    # The gate has read these two. They are here for the OpenAPI document.
    key: Annotated[object, Depends(HTTPBearer(description="From `pgmemory keys create`."))],
    user: Annotated[
        str | None,
        Header(alias=_USER, description="With a backend's key, the user. Without it, only ownerless rows."),
    ] = None,
) -> Store:
    caller: Caller = request.state.caller
    return caller.store


Reading = Annotated[Store, Depends(_reader)]


async def _writer(request: Request, store: Reading) -> Store:
    if request.state.caller.read_only:
        raise HTTPException(403, "this key is read-only")
    return store


Writing = Annotated[Store, Depends(_writer)]

"""Receiving a request's body, within limits on what it can cost."""

import asyncio
import re
from contextlib import AsyncExitStack
from itertools import islice

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Receive

from pgmemory.models.checks import MIB
from pgmemory.repositories.fairness import turn

# Room for one message of the largest size.
MAX_BODY_BYTES = 20 * MIB
# A value of two bytes can take a hundred once it is parsed.
MAX_VALUES = 500_000
# A tenant's larger bodies are in memory only so many at a time, and their senders must not fall silent.
SMALL_BYTES, _LARGE_AT_ONCE, SILENT_SECONDS = 64 * 1024, 2, 30

# All up to the next comma or opening bracket that is in no string.
_TO_NEXT_VALUE = re.compile(rb'(?:[^",\[{]++|"[^"\\]*+(?:\\.[^"\\]*+)*+"?)*+.?', re.DOTALL)


def require_length(length: int) -> None:
    if length > MAX_BODY_BYTES:
        raise HTTPException(
            413, f"the body is over the limit of {MAX_BODY_BYTES // MIB} MiB; send less at once"
        )


async def whole_body(receive: Receive, namespace: str, held: AsyncExitStack) -> bytes:
    """A large one keeps its tenant's turn for as long as `held` lasts."""
    chunks, length, is_large = [], 0, False
    while True:
        try:
            async with asyncio.timeout(SILENT_SECONDS if is_large else None):
                message = await receive()
        except TimeoutError:
            raise HTTPException(408, f"no more of the body came for {SILENT_SECONDS} s") from None
        if message["type"] != "http.request":
            raise ClientDisconnect
        chunks.append(message.get("body", b""))
        require_length(length := length + len(chunks[-1]))
        if length > SMALL_BYTES and not is_large:
            is_large = True
            await held.enter_async_context(turn("bodies", (namespace, _LARGE_AT_ONCE)))
        if not message.get("more_body"):
            break
    body = b"".join(chunks)
    if length > MAX_VALUES and await run_in_threadpool(_count_values, body) > MAX_VALUES:
        raise HTTPException(413, f"the body has over {MAX_VALUES:,} JSON values; send less at once")
    return body


def _count_values(body: bytes) -> int:
    return sum(1 for _ in islice(_TO_NEXT_VALUE.finditer(body), MAX_VALUES + 1))

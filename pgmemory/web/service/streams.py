"""Receiving a request's body and sending its reply, within limits on what they can cost."""

import asyncio
import json
import re
from contextlib import AsyncExitStack
from itertools import islice

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Send

from pgmemory.models.checks import MIB
from pgmemory.repositories.fairness import turn
from pgmemory.web.service.callers import Caller

# Room for one message of the largest size.
MAX_BODY_BYTES = 20 * MIB
# A value of two bytes can take a hundred once it is parsed.
MAX_VALUES = 500_000
# MCP's tools take texts, and its bodies are parsed on the event loop.
MAX_MCP_VALUES = 5_000
# Larger bodies are in memory only so many at a time, and their senders must not fall silent.
SMALL_BYTES, _OWNERS_LARGE, _TENANTS_LARGE, SILENT_SECONDS = 256 * 1024, 2, 5, 30

# All up to the next comma or opening bracket that is in no string.
_TO_NEXT_VALUE = re.compile(rb'(?:[^",\[{]++|"[^"\\]*+(?:\\.[^"\\]*+)*+"?)*+.?', re.DOTALL)


def require_length(length: int) -> None:
    if length > MAX_BODY_BYTES:
        raise HTTPException(
            413, f"the body is over the limit of {MAX_BODY_BYTES // MIB} MiB; send less at once"
        )


async def whole_body(receive: Receive, caller: Caller, held: AsyncExitStack, max_values: int) -> bytes:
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
            name = caller.store.namespace
            await held.enter_async_context(
                turn("bodies", ((name, caller.owner), _OWNERS_LARGE), (name, _TENANTS_LARGE))
            )
        if not message.get("more_body"):
            break
    body = b"".join(chunks)
    if not json.detect_encoding(body).startswith("utf-8"):
        raise HTTPException(415, "send the body as JSON in UTF-8")
    if length > max_values and await run_in_threadpool(_count_values, body, max_values + 1) > max_values:
        raise HTTPException(413, f"the body has over {max_values:,} JSON values; send less at once")
    return body


def _count_values(body: bytes, at_most: int) -> int:
    return sum(1 for _ in islice(_TO_NEXT_VALUE.finditer(body), at_most))


async def send_in_pieces(send: Send, message: Message) -> None:
    """The server takes a piece only when the last has left, so a client that does not read is given up on."""
    body = message.get("body", b"")
    if len(body) <= SMALL_BYTES:
        return await send(message)
    try:
        for start in range(0, len(body), SMALL_BYTES):
            async with asyncio.timeout(SILENT_SECONDS):
                await send({**message, "body": body[start : start + SMALL_BYTES], "more_body": True})
    except TimeoutError:
        raise ClientDisconnect from None
    return await send({**message, "body": b""})

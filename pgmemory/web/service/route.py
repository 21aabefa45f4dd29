"""What every route does around its own work: it waits for its tenant's turn, and reads its body with care."""

from collections.abc import Callable, Coroutine
from contextlib import AbstractAsyncContextManager
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import TypeAdapter, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from pgmemory.errors import Conflict, InvalidInput, NotFound
from pgmemory.repositories.fairness import for_reads, for_writes, turn
from pgmemory.web.service import exact_json, wording
from pgmemory.web.service.callers import Caller, writer
from pgmemory.web.service.streams import SMALL_BYTES


def in_turn(request: Request, *, writes: bool) -> AbstractAsyncContextManager[None]:
    caller: Caller = request.state.caller
    namespace = caller.store.namespace
    if not writes:
        return turn("requests", *for_reads(namespace, caller.owner))
    if caller.read_only:
        raise HTTPException(403, caller.read_only)
    return turn("requests", *for_writes(namespace, caller.owner, request.path_params.get("thread_id")))


class Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        writes = any(each.call is writer for each in self.dependant.dependencies)
        model: Any = self.body_field and self.body_field.field_info.annotation
        body = TypeAdapter(model)

        def parse(sent: bytes) -> Any:
            try:
                return body.validate_python(exact_json.loads(sent))
            except ValidationError as error:
                found = error.errors(include_url=False)[:2]
                raise RequestValidationError(
                    [{**each, "loc": ("body", *each["loc"])} for each in found]
                ) from None

        class Parsing(Request):
            parsed: Any = None

            async def json(self) -> Any:
                sent = await self.body()
                self.parsed = await run_in_threadpool(parse, sent) if len(sent) > SMALL_BYTES else parse(sent)
                return self.parsed

        async def serve(request: Request) -> Response:
            # Until the reply has been sent, since it is in memory for that long.
            await request.state.held.enter_async_context(in_turn(request, writes=writes))
            request = Parsing(request.scope, request.receive)
            try:
                return await handle(request)
            except (InvalidInput, NotFound, Conflict) as error:
                sent = [*getattr(request.parsed, "model_fields_set", ()), *request.query_params]
                raise wording.with_field(error, sent, list(request.path_params)) from None

        return serve

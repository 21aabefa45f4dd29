"""What every route does around its own work: it waits for its tenant's turn, and reads a large body off the loop."""

import json
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import TypeAdapter, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from pgmemory.repositories.fairness import for_reads, for_writes, turn
from pgmemory.web.service.callers import Caller, writer
from pgmemory.web.service.streams import SMALL_BYTES


class Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        writes = any(each.call is writer for each in self.dependant.dependencies)
        model: Any = self.body_field and self.body_field.field_info.annotation
        body = TypeAdapter(model)

        def parse(sent: bytes) -> object:
            try:
                return body.validate_python(json.loads(sent))
            except ValidationError as error:
                first = error.errors(include_url=False)[0]
                raise RequestValidationError([{**first, "loc": ("body", *first["loc"])}]) from None

        class Parsing(Request):
            async def json(self) -> Any:
                sent = await self.body()
                return await run_in_threadpool(parse, sent) if len(sent) > SMALL_BYTES else json.loads(sent)

        async def in_turn(request: Request) -> Response:
            caller: Caller = request.state.caller
            store = caller.store
            if not writes:
                limits = for_reads(store.namespace, caller.owner)
            elif caller.read_only:
                raise HTTPException(403, caller.read_only)
            else:
                limits = for_writes(store.namespace, caller.owner, request.path_params.get("thread_id"))
            # Until the reply has been sent, since it is in memory for that long.
            await request.state.held.enter_async_context(turn("requests", *limits))
            return await handle(Parsing(request.scope, request.receive))

        return in_turn

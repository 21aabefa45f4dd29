"""The two tools, sync and async."""

from collections.abc import Callable, Coroutine
from typing import Any

from anthropic.lib.tools import ToolError
from anthropic.tools.memory import BetaAbstractMemoryTool, BetaAsyncAbstractMemoryTool
from anthropic.types.beta import BetaCacheControlEphemeralParam

from pgmemory.agents.handles import served_store
from pgmemory.aio import AsyncStore
from pgmemory.errors import InvalidInput
from pgmemory.integrations.anthropic import commands
from pgmemory.integrations.anthropic.files import Files, inside
from pgmemory.models.checks import UserId
from pgmemory.repositories import Store, serving
from pgmemory.repositories.serving import is_for_visitors

Command = Callable[[Files, Any], str]


def _owners_store(store: Store | AsyncStore, user_id: UserId) -> Store:
    if is_for_visitors(served := served_store(store, user_id).sync):
        raise InvalidInput(
            "files are in no conversation's thread, so all visitors would share them; give a user's or a space's "
            "store or, for files that are general, the store that connect() gave"
        )
    return served


def _run(store: Store, command: Command, given: Any) -> str:
    try:
        if command is commands.view:
            return command(Files(store), given)
        with store.transaction() as atomic:
            files = Files(atomic)
            files.thread.set()  # which holds it, so that two edits of a file cannot lose one
            return command(files, given)
    except InvalidInput as error:
        raise ToolError(str(error)) from error


def _blocking(command: Command) -> Callable[..., str]:
    def method(self: "PgMemoryTool", given: Any = None) -> str:
        return _run(self._store, command, given)

    return method


def _awaitable(command: Command) -> Callable[..., Coroutine[Any, Any, str]]:
    async def method(self: "AsyncPgMemoryTool", given: Any = None) -> str:
        return await serving.off_loop(
            self._store, _run, self._store, command, given, writes=command is not commands.view
        )

    return method


class PgMemoryTool(BetaAbstractMemoryTool):
    """Use it where the SDK's `BetaLocalFilesystemMemoryTool` goes. The files are the store's owner's."""

    def __init__(
        self,
        store: Store | AsyncStore,
        *,
        user_id: UserId = ...,
        cache_control: BetaCacheControlEphemeralParam | None = None,
    ) -> None:
        super().__init__(cache_control=cache_control)
        self._store = _owners_store(store, user_id)

    view = _blocking(commands.view)
    create = _blocking(commands.create)
    str_replace = _blocking(commands.str_replace)
    insert = _blocking(commands.insert)
    delete = _blocking(commands.delete)
    rename = _blocking(commands.rename)
    clear_all_memory = _blocking(commands.clear)

    def history(self, path: str) -> list[str | None]:
        """Every text that the file has had, oldest first. They move with it, and are deleted with it."""
        return Files(self._store).history(inside(path))


class AsyncPgMemoryTool(BetaAsyncAbstractMemoryTool):
    """`PgMemoryTool`, for the SDK's async client."""

    def __init__(
        self,
        store: Store | AsyncStore,
        *,
        user_id: UserId = ...,
        cache_control: BetaCacheControlEphemeralParam | None = None,
    ) -> None:
        super().__init__(cache_control=cache_control)
        self._store = _owners_store(store, user_id)

    view = _awaitable(commands.view)
    create = _awaitable(commands.create)
    str_replace = _awaitable(commands.str_replace)
    insert = _awaitable(commands.insert)
    delete = _awaitable(commands.delete)
    rename = _awaitable(commands.rename)
    clear_all_memory = _awaitable(commands.clear)

    async def history(self, path: str) -> list[str | None]:
        return await serving.off_loop(self._store, Files(self._store).history, inside(path), writes=False)

"""Which thread each conversation of a file belongs in."""

from collections import Counter
from collections.abc import Sequence

from pgmemory.transfer.chats import Chat, unique
from pgmemory.transfer.storage.incoming import IncomingThread, variant
from pgmemory.transfer.storage.restoring import ThreadRestorer


class Namer:
    """For one file. No two of its conversations share a thread: a repeat of `name` gets `name~2`.

    A conversation with no id is named after its content. So if it has grown since an earlier import, its
    thread bears the name of one of its beginnings.
    """

    def __init__(self, threads: ThreadRestorer) -> None:
        self._threads = threads
        self._taken: Counter[str] = Counter()

    def name(self, chats: Sequence[Chat]) -> None:
        unsure = [(chat.thread, chat.names) for chat in chats if chat.names is not None]
        stored = self._threads.existing(name for _, names in unsure for name in names)
        stored |= self._threads.existing(thread.id for thread, _ in unsure if thread.id)
        for chat in chats:
            thread = chat.thread
            if chat.shares_id and chat.names is None and not self._threads.is_own(thread):
                thread.id = variant(thread.id, thread.user_id)
            name = thread.id if chat.names is None else self._choose(thread, chat.names, stored)
            thread.id = unique(name, self._taken)

    def _choose(self, thread: IncomingThread, names: list[str], stored: set[str]) -> str:
        whole = names[-1]
        # A label is for the first conversation that bears it, unless a stored thread has another under it.
        label = thread.id if thread.id not in self._taken else ""
        beginnings = [name for name in reversed(names) if name in stored and name != whole]
        if not label and not beginnings:
            return whole
        if whole in stored and (whole not in self._taken or self._threads.existing([self._next(whole)])):
            return whole
        if label and (label not in stored or self._threads.is_same_conversation(label, thread)):
            return label
        fitting = (
            name for name in beginnings if self._threads.is_same_conversation(self._next(name), thread)
        )
        return next(fitting, whole)

    def _next(self, name: str) -> str:
        taken = self._taken[name]
        return self._next(f"{name}~{taken + 1}") if taken else name

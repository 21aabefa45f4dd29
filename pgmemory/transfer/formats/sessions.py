"""Whose each conversation is, in files that have a row a message."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from pgmemory.errors import InvalidInput
from pgmemory.transfer.chats import Chat, Turn, build_chat
from pgmemory.transfer.reading import Reading

# "1", "s1", "chat-003", or "1.0" from pandas. Programs count these for each user, so two users' can be equal.
_NUMBER = re.compile(r"\D{0,16}\d{1,9}(\.0+)?")


def chats(
    reading: Reading, line: int, name: str, turns: Callable[[], Iterable[Turn]], *, is_session: bool
) -> Iterator[Chat]:
    """The conversations of the rows that share a thread's name, or have none. `turns` reads them in order.

    Several users under one name share a thread, which is then no user's. But a session, a number or a missing
    name says nothing of who talked to whom, so there each user gets a thread of their own.
    """
    together = name and not is_session and not _NUMBER.fullmatch(name)
    if together or len(_users(turns())) < 2:
        found = [build_chat(reading, line, turns(), thread_id=name or None)]
    else:
        found = []
        for user_id, own in _by_user(turns()).items():
            if chat := build_chat(reading, line, own, thread_id=name or None, user_id=user_id):
                found.append(replace(chat, shares_id=True))
    return filter(None, found)


def _users(turns: Iterable[Turn]) -> set[str]:
    users = set()
    try:
        for turn in turns:
            if turn.user_id:
                users.add(turn.user_id)
    except InvalidInput:
        return set()  # build_chat will say which message is at fault
    return users


def _by_user(turns: Iterable[Turn]) -> dict[str, list[Turn]]:
    """A row that names no user is a reply to the user who is waiting for one, if that can be only one."""
    by_user: dict[str, list[Turn]] = {}
    waiting: set[str] = set()
    answered = False
    for turn in turns:
        if turn.user_id:
            waiting = {turn.user_id} if answered else waiting | {turn.user_id}
            answered = turn.role != "user" and len(waiting) == 1
        elif len(waiting) == 1 and turn.role not in ("user", "system"):
            answered = True
        else:
            raise InvalidInput(
                "several users' rows have the same thread id, or none, and a row among them names no user, so it "
                "could be anyone's; fill in its user_id, or give each conversation an id of its own"
            )
        [user_id] = [turn.user_id] if turn.user_id else waiting
        by_user.setdefault(user_id, []).append(turn)
    return by_user

"""Conversations that are trees, because a question was edited or an answer made again."""

from collections.abc import Callable, Container, Iterator

from pgmemory.errors import InvalidInput

OFF_BRANCH = "messages on abandoned branches"


def branch(leaf: str | None, nodes: Container[str], parent: Callable[[str], str | None]) -> Iterator[str]:
    """The nodes from the root to this one."""
    path: dict[str, None] = {}
    while leaf is not None and leaf in nodes:
        if leaf in path:
            raise InvalidInput(f"its messages form a loop at {leaf!r:.80}; export the conversation again")
        path[leaf] = None
        leaf = parent(leaf)
    return reversed(path)

"""Conversations that are trees, because a question was edited or an answer made again."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from typing import NamedTuple

from pgmemory.errors import InvalidInput
from pgmemory.transfer.formats.values import Fields
from pgmemory.transfer.reading import Reading

OFF_BRANCH = "messages on abandoned branches"
# The parent of a message that opens its conversation, as Claude writes it.
ROOT = "00000000-0000-4000-8000-000000000000"


class Node(NamedTuple):
    id: str | None
    parent: str | None
    # As the file has it.
    time: object
    message: Fields


def shown(messages: Iterable[Node], leaf: str | None, reading: Reading) -> Iterator[Node]:
    """The branch that ends at the leaf, or else at the newest message; all, if they are not linked."""
    listed = list(messages)
    nodes = {node.id or str(number): node for number, node in enumerate(listed, 1)}
    if len(nodes) != len(listed) or not any(node.parent in nodes for node in listed):
        yield from listed
        return
    before: dict[str, str | None] = dict(zip(nodes, [None, *nodes], strict=False))
    children = Counter(node.parent or before[key] for key, node in nodes.items())

    if leaf not in nodes:
        leaves = (
            (reading.time(node.time) or reading.began, position, key)
            for position, (key, node) in enumerate(nodes.items())
            if key not in children
        )
        leaf = max(leaves, default=(None, 0, next(reversed(nodes))))[2]

    def parent_of(key: str) -> str | None:
        # Messages from before there were branches name no parent, or one that the export left out.
        parent = nodes[key].parent
        return (
            parent if parent and (parent == ROOT or parent in nodes or children[parent] > 1) else before[key]
        )

    path = list(branch(leaf, nodes, parent_of))
    reading.skip(OFF_BRANCH, len(nodes) - len(path))
    yield from (nodes[key] for key in path)


def branch(leaf: str | None, nodes: Container[str], parent: Callable[[str], str | None]) -> Iterator[str]:
    """The nodes from the root to this one."""
    path: dict[str, None] = {}
    while leaf is not None and leaf in nodes:
        if leaf in path:
            raise InvalidInput(f"its messages form a loop at {leaf!r:.80}; export the conversation again")
        path[leaf] = None
        leaf = parent(leaf)
    return reversed(path)

"""The geometry of the charts, which the templates draw as SVG."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import count

from pgmemory.web.dashboard.visit import Record

# The longest history that each unit shows, so that a chart has at most about 120 columns.
_UNITS = {"minute": 1 / 12, "hour": 4, "day": 120, "week": 730, "month": 3650, "year": 44_000}

# In pixels. A node's row is never lower than its label.
_FLOW_HEIGHT = 190
_RIBBON_HEIGHT = 36
_LABEL_HEIGHT = 18
_GAP = 8


def time_unit(span: timedelta) -> str:
    return next((unit for unit, days in _UNITS.items() if span <= timedelta(days=days)), "century")


def axis_top(highest: int) -> int:
    """A round number, not below `highest`, whose half is whole."""
    tops: Iterator[int] = (step * 10**power for power in count() for step in (2, 4, 6, 8, 10, 12, 14, 16))
    return next(top for top in tops if top >= highest)


@dataclass(frozen=True)
class Node:
    name: str | None
    total: int
    top: float
    height: float


@dataclass(frozen=True)
class Ribbon:
    handoff: Record
    path: str  # across a box 100 wide


@dataclass(frozen=True)
class Flow:
    """Senders on the left, recipients on the right, and between them a ribbon as thick as its messages."""

    senders: list[Node]
    recipients: list[Node]
    ribbons: list[Ribbon]
    height: float


def flow(handoffs: list[Record]) -> Flow:
    scale = min(_FLOW_HEIGHT, _RIBBON_HEIGHT * len(handoffs)) / sum(row["message_count"] for row in handoffs)
    senders, recipients = _nodes(handoffs, "sender", scale), _nodes(handoffs, "recipient", scale)
    left = {node.name: node.top for node in senders}
    right = {node.name: node.top for node in recipients}
    ribbons = []
    # In the nodes' own order, so that the ribbons of one node do not cross each other.
    for row in sorted(handoffs, key=lambda row: (left[row["sender"]], right[row["recipient"]])):
        start, end, thick = left[row["sender"]], right[row["recipient"]], row["message_count"] * scale
        path = (
            f"M0 {start:.1f}C50 {start:.1f} 50 {end:.1f} 100 {end:.1f}v{thick:.1f}"
            f"C50 {end + thick:.1f} 50 {start + thick:.1f} 0 {start + thick:.1f}z"
        )
        ribbons.append(Ribbon(row, path))
        left[row["sender"]] += thick
        right[row["recipient"]] += thick
    lowest = max(
        node.top + (node.height + max(node.height, _LABEL_HEIGHT)) / 2 for node in senders + recipients
    )
    return Flow(senders, recipients, ribbons, lowest)


def _nodes(handoffs: list[Record], side: str, scale: float) -> list[Node]:
    totals: Counter[str | None] = Counter()
    for row in handoffs:
        totals[row[side]] += row["message_count"]
    nodes, top = [], 0.0
    for name, total in totals.most_common():
        room = max(total * scale, _LABEL_HEIGHT)
        nodes.append(Node(name, total, top + (room - total * scale) / 2, total * scale))
        top += room + _GAP
    return nodes

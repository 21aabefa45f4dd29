"""What a workload hands back, in a form that is saved as JSON and printed as Markdown."""

from collections.abc import Sequence

from pydantic import BaseModel


class Target(BaseModel):
    goal: str
    measured: str
    met: bool


class Bar(BaseModel):
    label: str
    ms: float
    recall: float | None = None


class Result(BaseModel):
    title: str
    blocks: list[str]  # paragraphs and tables, in Markdown
    details: list[str] = []  # more of them, which the manual leaves out
    targets: list[Target] = []
    panels: dict[str, list[Bar]] = {}  # for the chart
    conditions: str = ""
    load: float = 0  # the machine's load average when the workload ended


def number(value: float) -> str:
    """Three significant digits, or the whole number."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def table(header: Sequence[str], rows: Sequence[Sequence[str]], *, labels: int = 1) -> str:
    """The first `labels` columns are set left, and the figures right."""
    rule = ["---"] * labels + ["--:"] * (len(header) - labels)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *rows))


def faster(goal: str, factor: float, ours_ms: float, peers_ms: dict[str, float]) -> list[Target]:
    """The target of being `factor` times faster than the fastest of these peers; none without peers."""
    if not peers_ms:
        return []
    name = min(peers_ms, key=peers_ms.__getitem__)
    ratio = peers_ms[name] / ours_ms
    return [Target(goal=f"{goal}: {factor:g}x", measured=f"{ratio:.2f}x ({name})", met=ratio >= factor)]

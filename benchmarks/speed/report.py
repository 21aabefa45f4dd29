"""Results as Markdown and as a chart, and their place in the manual."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.speed.results import Bar, Result, number, table

_START, _END = "<!-- figures: start -->", "<!-- figures: end -->"
_COLUMNS = 2
_OURS, _FLOOR, _PEER, _LOSSY = "#1f6fb2", "#9cc3e4", "#8c8c8c", "#d1495b"


def targets(results: Sequence[Result]) -> str:
    rows = [[t.goal, t.measured, "met" if t.met else "**missed**"] for r in results for t in r.targets]
    return table(["Target", "Measured", ""], rows, labels=3) if rows else ""


def section(result: Result) -> str:
    blocks = [f"### {result.title}", *result.blocks]
    if result.load > 2 * (os.cpu_count() or 1):
        blocks.append(
            f"The machine was busy during this run (load average {result.load:.0f}): times are noisy."
        )
    return "\n\n".join(blocks)


def in_full(result: Result) -> str:
    return "\n\n".join([section(result), *result.details])


def markdown(results: Sequence[Result], each: Callable[[Result], str] = in_full) -> str:
    conditions = list(dict.fromkeys(result.conditions for result in results))
    return "\n\n".join([*conditions, *map(each, results)]) + "\n"


def _colour(bar: Bar) -> str:
    if bar.recall is not None and bar.recall < 0.99:
        return _LOSSY
    return {"pgmemory": _OURS, "psycopg floor": _FLOOR}.get(bar.label, _PEER)


def draw(results: Sequence[Result], path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    panels = [panel for result in results for panel in result.panels.items()]
    if not panels:
        return
    heights = [
        max(len(bars) for _, bars in panels[n : n + _COLUMNS]) for n in range(0, len(panels), _COLUMNS)
    ]
    figure = Figure(figsize=(11, 0.5 + sum(0.55 + 0.23 * height for height in heights)), layout="constrained")
    grid = figure.add_gridspec(len(heights), _COLUMNS, height_ratios=heights, hspace=0.08)
    for position, (title, bars) in enumerate(panels):
        axes = figure.add_subplot(grid[divmod(position, _COLUMNS)])
        # A bar more than 50 times the first is cut, or the others could not be told apart.
        limit = min(max(bar.ms for bar in bars), 50 * bars[0].ms)
        drawn = axes.barh(
            [bar.label for bar in bars],
            [min(bar.ms, limit) for bar in bars],
            color=[_colour(b) for b in bars],
        )
        labels = [
            f"{'… ' if bar.ms > limit else ''}{number(bar.ms)} ms"
            + ("" if bar.recall is None else f", recall {bar.recall:.3f}")
            for bar in bars
        ]
        axes.bar_label(drawn, labels, padding=3, fontsize=9)
        axes.set(xlim=(0, limit * 1.65), xticks=[])
        axes.set_title(title, loc="left", fontsize=11, fontweight="bold")
        axes.invert_yaxis()
        axes.tick_params(length=0, labelsize=9)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.legend(
        handles=[Patch(color=_LOSSY, label="finds under 99% of the true top 10")],
        title="Median time, shorter is better. Each panel has its own scale; … marks a bar that was cut.",
        loc="outside lower center",
        frameon=False,
    )
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=110)


def publish(results: Sequence[Result], page: Path) -> None:
    """Replace the figures in the manual's page, and its chart."""
    before, _, rest = page.read_text(encoding="utf-8").partition(_START)
    _, end, after = rest.partition(_END)
    if not end:
        raise SystemExit(f"{page} has no lines {_START} and {_END} to put the figures between")
    page.write_text(f"{before}{_START}\n{markdown(results, section)}{_END}{after}", encoding="utf-8")
    draw(results, page.parents[1] / "images" / "performance.png")

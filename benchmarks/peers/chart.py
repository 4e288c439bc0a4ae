"""Tokens and seconds for each kind of work, at one catalogue size and model speed."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.peers.suite import WORK
from benchmarks.peers.tables import CODE_MODE, CREATE_AGENT, Cells, best

_SIZE = 500
_BARS = {
    "ReAct": (["react"], "#b8bec6"),
    "create_agent, best set-up": (CREATE_AGENT, "#7a8694"),
    "Code mode, best set-up": (CODE_MODE, "#e0a040"),
    "Planfold": (["planfold"], "#2f7fd1"),
    "Planfold, answer() where it fits": (["planfold", "planfold-answer"], "#123f73"),
}


def draw(cells: Cells, path: Path) -> None:
    _, size, speed = min(cells, key=lambda row: (abs(row[1] - _SIZE), row[2]), default=("", 0, ""))
    rows = {work: row for (work, *at), row in cells.items() if at == [size, speed]}
    figure = Figure(figsize=(10, 5.6), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, key, unit in zip(panels, ("tokens", "seconds"), ("{:,.0f}", "{:.1f}"), strict=True):
        for place, (label, (systems, colour)) in enumerate(_BARS.items()):
            values = [best(row, systems, key) or float("nan") for row in rows.values()]
            bars = axes.barh(
                [n + 0.17 * (place - 2) for n in range(len(rows))], values, 0.16, color=colour, label=label
            )
            axes.bar_label(bars, fmt=unit, fontsize=6.5, padding=2)
        axes.set(xscale="log", xlabel=f"{key.capitalize()} a request (log scale; less is better)")
        axes.margins(x=0.14, y=0.01)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks(range(len(rows)), [WORK[work] for work in rows])
    panels[0].invert_yaxis()
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False, fontsize=8
    )
    figure.suptitle(f"{size:,} tools, with a replayed perfect model ({speed})")
    figure.savefig(path, dpi=110)

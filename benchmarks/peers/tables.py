"""The runs as tables and a chart. A row's figures are means over its cases."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.markdown import table
from benchmarks.peers.suite import WORK
from benchmarks.peers.systems import SYSTEMS

Record = dict[str, Any]
Row = tuple[str, int, str]  # Work, catalogue size and model speed.
CREATE_AGENT, CODE_MODE = ("agent", "agent-search"), ("code", "code-final")


@dataclass(frozen=True)
class Cell:
    runs: list[Record]

    def __getitem__(self, key: str) -> float:
        if key == "tokens":
            return self["input_tokens"] + self["output_tokens"]
        return self["seconds"] / (self["ideal"] or 1) if key == "overhead" else fmean(run[key] for run in self.runs)


Cells = dict[Row, dict[str, Cell]]


def write_results(records: Iterable[Record], folder: Path) -> str:
    """Writes every figure to full.md and the chart to chart.png, and returns the summary."""
    from benchmarks.peers.chart import draw

    cells = _cells(records)
    (folder / "full.md").write_text(_full(cells) + "\n", encoding="utf-8")
    draw(cells, folder / "chart.png")
    speeds = dict.fromkeys(speed for _, _, speed in cells)
    return "\n\n".join(f"{speed} model\n\n{_summary(cells, speed)}" for speed in speeds)


def best(row: dict[str, Cell], systems: Iterable[str], key: str) -> float | None:
    """Of the set-ups that got the most cases right."""
    ran = [row[system] for system in systems if system in row]
    return min((cell[key] for cell in ran if cell["right"] == max(c["right"] for c in ran)), default=None)


def _cells(records: Iterable[Record]) -> Cells:
    cells: Cells = defaultdict(lambda: defaultdict(lambda: Cell([])))
    for run in sorted(records, key=lambda run: (run["speed"], list(WORK).index(run["work"]), run["tools"])):
        cells[run["work"], run["tools"], run["speed"]][run["system"]].runs.append(run)
    return {row: dict(systems) for row, systems in cells.items()}


def _summary(cells: Cells, speed: str) -> str:
    """Each peer's tokens and time over Planfold's. Like meets like: final_result() stands against answer()."""

    def own(cell: Cell | None) -> str:
        return f"{cell['tokens']:,.0f} / {cell['seconds']:.2f}" if cell else ""

    def against(row: dict[str, Cell], ours: str, peers: Iterable[str]) -> str:
        theirs = [best(row, peers, key) for key in ("tokens", "seconds")]
        if ours not in row or None in theirs:
            return ""
        ratios = [(peer or 0) / row[ours][key] for peer, key in zip(theirs, ("tokens", "seconds"), strict=True)]
        text = " / ".join(f"**{r:.2f}**" if r < 0.995 else f"{r:.2f}" if r < 10 else f"{r:.0f}" for r in ratios)
        right = best(row, peers, "right") or 0
        return text + " †" * (right < 1)

    rows = [
        [
            WORK[work] + " †" * (row["planfold"]["right"] < 1),
            f"{size:,}",
            own(row["planfold"]),
            f"{row['planfold']['overhead']:.3f}",
            *(against(row, "planfold", peers) for peers in (["react"], CREATE_AGENT, ["code"])),
            own(row.get("planfold-answer")),
            *(against(row, "planfold-answer", peers) for peers in (CREATE_AGENT, CODE_MODE)),
        ]
        for (work, size, at), row in cells.items()
        if at == speed and "planfold" in row
    ]
    header = ["Work", "Tools", "Planfold: tokens / s", "Over ideal", "ReAct", "create_agent", "Code mode"]
    return table([*header, "With `answer()`: tokens / s", "create_agent", "Code mode"], rows)


def _full(cells: Cells) -> str:
    counts = ("input_tokens", "cacheable_tokens", "output_tokens")
    rows = [
        [
            *(speed, WORK[work], f"{size:,}", SYSTEMS[system].label),
            f"{sum(run['right'] for run in cell.runs)}/{len(cell.runs)}",
            f"{cell['model_calls']:.1f}",
            *(f"{cell[key]:,.0f}" for key in counts),
            *(f"{cell[key]:.2f}" for key in ("seconds", "overhead")),
        ]
        for (work, size, speed), row in cells.items()
        for system in SYSTEMS
        if (cell := row.get(system))
    ]
    header = ["Model", "Work", "Tools", "System", "Right", "Model calls", "Tokens in", "Cacheable", "Tokens out"]
    return table([*header, "Seconds", "Over ideal"], rows)

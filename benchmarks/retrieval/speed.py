"""Time and memory of large catalogues, made up from the real ones. Each step runs in a process of its own."""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from planfold.retrieval import ToolIndex

from ..markdown import table
from .sets import make_tool, read_lines
from .vectors import CachedEmbeddings

_SETS = ("toolbench", "seal_tools", "livemcpbench", "toole_single")
_QUERIES_A_SET = 50


class _Copies(CachedEmbeddings):
    """Gives a made-up tool its original's vector with a little noise, which spares embedding 100,000 texts."""

    def encode(self, texts: list[str]) -> NDArray[np.float32]:
        vectors = super().encode([text.partition(" ")[2] if text.startswith("copy") else text for text in texts])
        noise = np.random.default_rng().normal(0, 0.02, vectors.shape) * (len(texts) > 1)
        return (vectors + noise).astype(np.float32)


def speed_table(data: Path, cache: Path, sizes: list[int]) -> str:
    rows = []
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", __name__, str(data), str(cache), str(size), folder]
            subprocess.run([*command, "build"], check=True)
            rows.append([f"{size:,}", *json.loads(subprocess.check_output([*command, "search"]))])
    return table(["Tools", "Open, s", "Search median, ms", "Search 95th percentile, ms", "Peak memory, GB"], rows)


def _measure(data: Path, cache: Path, size: int, folder: str, step: str) -> None:
    real = [row for name in _SETS for row in read_lines(data / name / "tools.jsonl")]
    tools = [make_tool(row | {"name": f"copy{n}_{row['name']}"}) for n, row in enumerate(islice(cycle(real), size))]
    if step == "build":
        ToolIndex(tools, embeddings=_Copies(cache), path=folder)
        return
    ToolIndex(tools[:9]).build()  # Imports and the embedder's load are the same for any size.
    started = time.perf_counter()
    index = ToolIndex(tools, path=folder)
    opened, times = time.perf_counter() - started, []
    for row in (row for name in _SETS for row in read_lines(data / name / "queries.jsonl")[:_QUERIES_A_SET]):
        started = time.perf_counter()
        index.search(row["query"], 12)
        times.append(1000 * (time.perf_counter() - started))
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    figures = [opened, statistics.median(times), statistics.quantiles(times, n=20)[-1], memory]
    print(json.dumps([f"{figure:.{digits}f}" for figure, digits in zip(figures, (2, 1, 1, 2), strict=True)]))


if __name__ == "__main__":
    _measure(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), *sys.argv[4:])

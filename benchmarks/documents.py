"""How long a plan takes over a large table and over a folder of PDFs, on a first run and on a second.

python -m benchmarks.documents [--rows N] [--pdfs N]
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

import xlsxwriter

from benchmarks.markdown import table

PAGES, LINES = 5, 40
# In a new process, so that only what is stored can help. Parses are counted where files are sent to the parser.
RUN = """
import json, sys, time
from planfold.graphs import create_agent
from planfold.models import ScriptedModel
from planfold.tools import load_tools
from planfold.tools.sources.formats.process import PARSER
parses, parse = [], PARSER.parse
PARSER.parse = lambda *args: parses.append(1) or parse(*args)
started, cpu = time.perf_counter(), time.process_time()
out = create_agent(ScriptedModel([sys.argv[2]]), load_tools(sys.argv[1])).invoke({"messages": [("user", "Go")]})
print(json.dumps([time.perf_counter() - started, time.process_time() - cpu, len(parses), out["messages"][-1].text]))
"""


def make_pdf(pages: Sequence[str | None], page_entries: str = "") -> bytes:
    """A page of None is a picture."""
    objects = ["<< /Type /Catalog /Pages 2 0 R >>", "", "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>"]
    for text in pages:
        if text is None:
            content = "612 0 0 792 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI"
        else:
            content = f"BT /F 10 Tf 14 TL 50 750 Td {' '.join(f'({line}) Tj T*' for line in text.splitlines())} ET"
        objects.append(f"<< /Length {len(content)} >>\nstream\n{content}\nendstream")
        objects.append(
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents {len(objects)} 0 R "
            f"/Resources << /Font << /F 3 0 R >> >> {page_entries} >>"
        )
    kids = " ".join(f"{5 + 2 * index} 0 R" for index in range(len(pages)))
    objects[1] = f"<< /Type /Pages /Count {len(pages)} /Kids [{kids}] >>"
    body, offsets = "%PDF-1.4\n", ""
    for number, content in enumerate(objects, 1):
        offsets += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    size = len(objects) + 1
    ending = f"trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n"
    return f"{body}xref\n0 {size}\n0000000000 65535 f \n{offsets}{ending}".encode("latin-1")


def write_expenses(path: Path, count: int) -> Decimal:
    """Gives the total of the travel rows, which is worked out in whole cents."""
    cents = [number * 7919 % 100_000 for number in range(count)]
    header = ["id", "day", "kind", "amount", "state"]
    rows = [
        [f"R{n:06}", date(2025, 1, 1) + timedelta(n % 365), ("travel", "meals")[n % 2], amount / 100, "approved"]
        for n, amount in enumerate(cents)
    ]
    if path.suffix == ".csv":
        path.write_text("\n".join(",".join(map(str, row)) for row in [header, *rows]), encoding="utf-8")
    else:
        with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate([header, *rows]):
                sheet.write_row(number, 0, row)
    return Decimal(sum(cents[::2])).scaleb(-2)


def summing_plan(name: str) -> str:
    return f'rows = read_table("{name}")\nanswer(sum(r["amount"] for r in rows if r["kind"] == "travel"))'


def plain_sum_seconds(path: Path, total: Decimal) -> float:
    """The CPU time of the same sum by `csv` and `Decimal`, at its best of three."""
    times = []
    for _ in range(3):
        started = time.process_time()
        with path.open(encoding="utf-8", newline="") as file:
            found = sum(Decimal(row["amount"]) for row in csv.DictReader(file) if row["kind"] == "travel")
        times.append(time.process_time() - started)
        assert found == total
    return min(times)


def write_leases(folder: Path, count: int) -> None:
    folder.mkdir()
    for number in range(count):
        clause = "Clause {}.{}: the tenant of unit u{} pays {} a month and keeps the stairs clear."
        pages = [
            "\n".join(clause.format(page, line, number, 500 + number + line) for line in range(LINES))
            for page in range(PAGES)
        ]
        (folder / f"lease-{number}.pdf").write_bytes(make_pdf(pages))


def measured(label: str, source: Path, plan: str, expected: str) -> tuple[list[str], float]:
    """The table's row, and the CPU time of the quicker run."""
    environment = os.environ | {"PLANFOLD_CACHE_DIR": str(source.parent / "cache")}
    command = [sys.executable, "-c", RUN, str(source), plan]
    runs = [json.loads(subprocess.check_output(command, env=environment)) for _ in range(2)]
    is_right = all(answer == expected for *_, answer in runs)
    cells = [f"{seconds:.1f} s, {parses:,} parsed" for seconds, _, parses, _ in runs]
    return [label, *cells, "yes" if is_right else "no"], min(cpu for _, cpu, _, _ in runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--pdfs", type=int, default=1000)
    options = parser.parse_args()
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in "expenses.csv", "expenses.xlsx":
            total = write_expenses(path := Path(scratch, name), options.rows)
            row, cpu = measured(f"Sum {options.rows:,} rows of `{path.suffix}`", path, summing_plan(name), str(total))
            results.append(row)
            if path.suffix == ".csv":
                plain = plain_sum_seconds(path, total)
                ratio = f"{cpu:.2f} s, against {plain:.2f} s by `csv` and `Decimal`: {cpu / max(plain, 1e-6):.0f} times"
        write_leases(folder := Path(scratch, "leases"), options.pdfs)
        plan = f'answer(search_documents("u{options.pdfs - 1}").split(",")[0])'
        row, _ = measured(f"Search {options.pdfs:,} PDFs", folder, plan, f"lease-{options.pdfs - 1}.pdf")
        results.append(row)
    print(table(["Plan", "First run", "Second run", "Right answer"], results))
    print(f"\nCPU time of the CSV sum: {ratio}.")


if __name__ == "__main__":
    main()

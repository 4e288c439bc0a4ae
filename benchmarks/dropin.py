"""How many of LangChain's own agent tests pass with Planfold's `create_agent` in place of LangChain's.

python -m benchmarks.dropin [--failures]

The tests come from PyPI's source distribution of the installed `langchain`, and are kept in Planfold's cache folder.
They need pip, pytest-asyncio, pytest-mock and pytest-timeout. Their models are LangChain's fakes.
"""

import argparse
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pytest

from benchmarks.dropin_causes import STREAMING, cause_of
from benchmarks.markdown import table
from planfold.configs.paths import cache_dir

ROOT = Path(__file__).resolve().parent.parent
AGENT_TESTS = "tests/unit_tests/agents"
# These start shells, reach providers, or check types and drawings.
LEFT_OUT = ("*shell*", "*_spec.py", "*integration*", "*typing*", "*diagram*")
NEEDED = {
    "pip": "pip",
    "pytest_asyncio": "pytest-asyncio",
    "pytest_mock": "pytest-mock",
    "pytest_timeout": "pytest-timeout",
}
Outcomes = dict[str, str | None]  # Each test that built an agent, with its error.


class Substitute:
    """A pytest plugin that puts a system's `create_agent` where the tests import it from."""

    def __init__(self, system: str) -> None:
        from langchain import agents
        from langchain.agents import factory

        from planfold.graphs import create_agent

        self.outcomes: Outcomes = {}
        self._create: Any = agents.create_agent if system == "langchain" else create_agent
        self._may_stream, self._has_built = system != "unstreamed", False
        for module in (agents, factory):
            vars(module)["create_agent"] = self._create_agent

    def _create_agent(self, model: Any, *arguments: Any, **options: Any) -> Any:
        self._has_built = True
        if not self._may_stream and hasattr(model, "disable_streaming"):
            model.disable_streaming = True
        return self._create(model, *arguments, **options)

    def pytest_runtest_logstart(self) -> None:
        self._has_built = False

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._has_built and report.when == "call" and not report.skipped:
            crash = getattr(report.longrepr, "reprcrash", None)
            self.outcomes[report.nodeid] = None if report.passed else crash.message if crash else report.longreprtext


def run_here(system: str, output: str, *tests: str) -> None:
    plugin = Substitute(system)
    options = ["-q", "--tb=line", "--noconftest", "--continue-on-collection-errors", "--timeout=20"]
    options += ["-p", "no:cacheprovider", "-c", os.devnull, "--rootdir=.", "-o", "asyncio_mode=auto"]
    pytest.main([*options, *(f"--ignore-glob={pattern}" for pattern in LEFT_OUT), *tests], [plugin])
    Path(output).write_text(json.dumps(plugin.outcomes))


def run(system: str, folder: Path, tests: list[str]) -> Outcomes:
    """In a new process, since the tests bind `create_agent` when they are imported."""
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    code = "import sys; from benchmarks.dropin import run_here; run_here(*sys.argv[1:])"
    # No test gets a key, so none can reach a provider or a tracer.
    variables = {name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")}
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "outcomes.json")
        command = [sys.executable, "-c", code, system, output, *tests]
        done = subprocess.run(
            command, cwd=folder, env=variables | {"PYTHONPATH": path}, capture_output=True, text=True, check=False
        )
        if not (outcomes := output.exists() and json.loads(output.read_text())):
            sys.exit(f"No test built an agent:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return outcomes


def fetch_tests() -> Path:
    release = f"langchain-{version('langchain')}"
    folder = cache_dir() / release
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            download = ["download", "--quiet", "--no-deps", "--no-binary=langchain", f"--dest={scratch}"]
            if subprocess.call([sys.executable, "-m", "pip", *download, release.replace("-", "==")]):
                sys.exit(f"pip could not download the source of {release}.")
            with tarfile.open(Path(scratch, f"{release}.tar.gz")) as archive:
                tests = [member for member in archive if member.name.startswith(f"{release}/tests/")]
                archive.extractall(scratch, tests, filter="data")
            Path(scratch, release).rename(folder)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--failures", action="store_true", help="list each failing test, with its cause and error")
    options = parser.parse_args()
    if missing := [package for module, package in NEEDED.items() if not find_spec(module)]:
        sys.exit(f"Install these first: {' '.join(missing)}")
    folder = fetch_tests()
    counted = [test for test, error in run("langchain", folder, [AGENT_TESTS]).items() if error is None]
    ours = run("planfold", folder, [AGENT_TESTS])
    failed = {test: error for test in counted if (error := ours.get(test, "It built no agent.")) is not None}
    unstreamed = run("unstreamed", folder, list(failed)) if failed else {}
    causes = {test: STREAMING if unstreamed.get(test, "") is None else cause_of(test) for test in failed}
    for test in sorted(failed, key=causes.__getitem__) if options.failures else ():
        error = " ".join((unstreamed.get(test) or failed[test]).split())
        print(f"{causes[test]}: {test.removeprefix(AGENT_TESTS + '/')}\n    {error[:300]}")
    print(table(["Cause of failure", "Tests"], Counter(causes.values()).most_common()))
    passed = len(counted) - len(failed)
    share = passed / len(counted)
    print(f"\n{passed} of the {len(counted)} tests of {folder.name} that build an agent pass ({share:.0%}).")


if __name__ == "__main__":
    main()

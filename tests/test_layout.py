import ast
import graphlib
import tomllib

import pytest

from planfold.graphs import create_agent
from planfold.models import ScriptedModel
from tests.helpers import ROOT

LAYERS = ["cli", "compare", "graphs", "nodes", "runtime", "prompts", "retrieval", "tools", "models", "configs"]
MAY_IMPORT = {folder: {*LAYERS[place + 1 :], *["plan"] * (place < 6)} for place, folder in enumerate(LAYERS)}
MAY_IMPORT["plan"] = {"configs"}


def imported(folder):
    """Our own folders, and then the names of other packages."""
    ours, others = set(), set()
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                ours.add((*path.relative_to(ROOT).parts[: -node.level], node.module or "")[0].partition(".")[0])
            elif isinstance(node, ast.Import | ast.ImportFrom):
                others.add((getattr(node, "module", None) or node.names[0].name).partition(".")[0])
    return ours - {folder}, others


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_are_relative_and_run_one_way(folder):
    ours, others = imported(folder)
    assert ours <= MAY_IMPORT[folder]
    assert not others & {"planfold", *MAY_IMPORT}


def module_graph():
    """Each module with those of ours that it imports, even if only for type annotations."""
    paths = [path.relative_to(ROOT) for folder in MAY_IMPORT for path in (ROOT / folder).rglob("*.py")]
    graph = {".".join(path.with_suffix("").parts): set() for path in paths}
    for path, imports in zip(paths, graph.values(), strict=True):
        for node in ast.walk(ast.parse((ROOT / path).read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                source = ".".join([*path.parts[: -node.level], *filter(None, [node.module])])
                imports |= {source, *(f"{source}.{alias.name}" for alias in node.names)} & graph.keys()
    return graph


def test_no_modules_import_each_other_in_a_circle():
    graph = module_graph()
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(graph)


@pytest.mark.parametrize(
    ("folder", "inside"),
    [
        ("plan", ["schedule", "check", "parse", "interpret", "provenance"]),
        ("runtime", ["execution", "storage"]),
        ("tools", ["sources", "core"]),
    ],
)
def test_imports_run_one_way_inside_a_folder(folder, inside):
    for module, imports in module_graph().items():
        for place, part in enumerate(inside):
            above = tuple(f"{folder}.{higher}." for higher in inside[:place])
            if module.startswith(f"{folder}.{part}."):
                assert not [name for name in imports if name.startswith(above)], module


def test_the_plan_language_imports_no_langchain():
    assert not [name for name in imported("plan")[1] if name.startswith("lang")]


def test_every_package_is_in_the_wheel():
    found = {path.parent.relative_to(ROOT).parts for folder in MAY_IMPORT for path in (ROOT / folder).rglob("*.py")}
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert set(listed) == {".".join(["planfold", *parts]) for parts in found}


def test_the_nodes_folder_holds_only_nodes():
    found = {path.stem for path in (ROOT / "nodes").glob("[!_]*.py")}
    assert found == create_agent(ScriptedModel([])).nodes.keys() - {"__start__"}

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.helpers import ROOT


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_imported_package_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    declared = {canonicalize_name(Requirement(line).name) for line in project["project"]["dependencies"]}
    folders = [ROOT.joinpath(*package.split(".")[1:]) for package in project["tool"]["setuptools"]["packages"]]
    imported = {name for folder in folders for path in folder.glob("*.py") for name in imported_packages(path)}
    providers = packages_distributions()
    assert "langgraph" in imported
    undeclared = [
        name
        for name in imported - sys.stdlib_module_names
        if declared.isdisjoint(map(canonicalize_name, providers.get(name, ())))
    ]
    assert not undeclared

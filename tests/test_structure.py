"""What import-linter's contracts cannot see: circles of single modules, and modules named in strings."""

import ast
import importlib
import pkgutil
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

PACKAGES = ("cuda_driver", "cuda_codegen", "cuda_dispatch", "cuda_jit")
DOTTED = re.compile(rf"\b(?:{'|'.join(PACKAGES)})(?:\.\w+)+")


def files(pattern):
    folders = [Path(importlib.import_module(package).__file__).parent for package in PACKAGES]
    return [file for folder in folders for file in folder.rglob(pattern)]


def strings():
    for file in files("*.py"):
        nodes = ast.walk(ast.parse(file.read_text()))
        yield from (node.value for node in nodes if isinstance(getattr(node, "value", None), str))
    for file in files("*.cpp"):
        yield from re.findall(r'PyImport_ImportModule\("(.*?)"\)', file.read_text())


def test_every_module_that_a_string_names_exists():
    """Such a string would otherwise go on matching nothing, silently, once its module has moved."""
    named = {name for text in strings() for name in DOTTED.findall(text)}
    assert {"cuda_driver.foreign", "cuda_codegen.numba_target.registry"} <= named
    for name in sorted(named):
        found = pkgutil.resolve_name(name)
        loader = getattr(found, "__loader__", None)
        assert "moved" not in type(loader).__module__, f"{name} is an old path"


@pytest.mark.parametrize("package", ["cuda_codegen", "cuda_jit"])
def test_each_old_path_leads_to_modules_that_exist(package):
    for old, homes in importlib.import_module(f"{package}._moved").MOVED.items():
        importlib.import_module(f"{package}.{old}")
        for home in homes.split():
            assert importlib.import_module(f"{package}.{home}").__file__


def test_no_modules_import_one_another_in_a_circle():
    """Imports inside functions and under TYPE_CHECKING count too."""
    graph = pytest.importorskip("grimp").build_graph(*PACKAGES, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "cuda_driver.stream" in imports["cuda_driver.context"]
    TopologicalSorter(imports).prepare()  # raises, and names the circle

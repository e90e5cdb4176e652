"""Rules of the package's shape that import-linter's layers do not cover."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import harness
from harness.runner.execute import Executor


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("harness", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)


def test_no_module_keeps_a_setting_for_the_whole_process():
    files = Path(harness.__file__).parent.rglob("*.py")
    assert [
        file for file in files if any(isinstance(n, ast.Global) for n in ast.walk(ast.parse(file.read_text())))
    ] == []


def test_the_executor_has_no_subclass():
    assert (Executor.__subclasses__(), Executor.__bases__) == ([], (object,))


def test_only_the_ray_launcher_imports_a_private_module_of_a_library():
    def imported(node):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import | ast.ImportFrom) else []
        return [node.module] if isinstance(node, ast.ImportFrom) else names

    root = Path(harness.__file__).parent
    found = {
        file.relative_to(root).parent.as_posix()
        for file in root.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if any("._" in name for name in imported(node))
    }
    assert found == {"runner/ray"}

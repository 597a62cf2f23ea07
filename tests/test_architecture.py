"""The rules of docs/architecture.md that import-linter cannot hold."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import cloudvigil as cv


def test_no_modules_import_one_another_even_inside_functions_or_for_types():
    graph = grimp.build_graph("cloudvigil", cache_dir=None)
    # The top package names everything public for type checkers, but imports it on first use.
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    TopologicalSorter(imports | {"cloudvigil": ()}).prepare()  # Its error names any cycle.
    assert "cloudvigil.core.errors" in imports["cloudvigil.core.settings"]


def test_no_two_classes_share_a_public_name():
    trees = [ast.parse(path.read_text()) for path in Path(cv.__file__).parent.rglob("*.py")]
    names = Counter(node.name for tree in trees for node in tree.body if type(node) is ast.ClassDef)
    assert [name for name, count in names.items() if count > 1 and name[0] != "_"] == []

"""The source uses only the public interface of torch, which a new release will keep."""

import ast
from pathlib import Path

import pytest
import torch

import cloudvigil

LAYER = torch.nn.Linear(1, 1)
OPTIMISER = torch.optim.Adam(LAYER.parameters())
TORCH_OBJECTS = (LAYER, OPTIMISER, torch.optim.lr_scheduler.StepLR(OPTIMISER, 1))
MEMBERS = {name for thing in TORCH_OBJECTS for name in dir(thing)}


def private(name):
    return name.startswith("_") and not name.endswith("__")


def private_uses(source):
    """Private names that are imported from torch, reached through it, or its objects' members."""
    nodes, imported, paths = list(ast.walk(ast.parse(source))), set(), []
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                path = f"{getattr(node, 'module', '')}.{alias.name}".strip(".").split(".")
                if path[0] == "torch":
                    imported.add(alias.asname or alias.name.split(".")[0])
                    paths += path
    # Nothing subclasses a tensor, so a method of ours may share a name with one of its members.
    members = MEMBERS | set(dir(torch.Tensor)) - {getattr(node, "name", None) for node in nodes}
    for node in nodes if imported else ():
        if isinstance(node, ast.Attribute):
            if node.attr in members or ast.unparse(node).split(".")[0] in imported:
                paths.append(node.attr)
        elif isinstance(node, ast.ClassDef):
            paths += MEMBERS & {getattr(member, "name", None) for member in node.body}
    return sorted(filter(private, paths))


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("import torch; torch._fused_adam_()", "_fused_adam_"),
        ("import torch as t; t.cpu._is_avx2_supported()", "_is_avx2_supported"),
        ("from torch.utils._pytree import tree_leaves", "_pytree"),
        ("from torch import nn; nn.Linear(1, 1)._parameters", "_parameters"),
        ("from torch import nn\nclass A(nn.Module):\n def _apply(self): ...", "_apply"),
    ],
)
def test_each_kind_of_private_use_is_found(source, name):
    assert private_uses(source) == [name]


def test_the_source_has_none():
    files = Path(cloudvigil.__file__).parent.rglob("*.py")
    found = {str(file): private_uses(file.read_text(encoding="utf-8")) for file in files}
    assert len(found) > 100
    assert {file: names for file, names in found.items() if names} == {}

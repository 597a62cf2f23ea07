"""Every public class and function is documented, with an example that runs."""

import doctest
import inspect
import pkgutil
import re
from enum import Enum
from importlib import import_module

import pytest

import cloudvigil as cv
from cloudvigil.core.saving import registry
from cloudvigil.core.settings import Settings

MODULES = [
    import_module(found.name)
    for found in pkgutil.walk_packages(cv.__path__, "cloudvigil.")
    if not found.name.endswith("__main__")
]
EXPORTED = [
    getattr(module, name) for module in (cv, *MODULES) for name in getattr(module, "__all__", ())
]
PUBLIC = {
    f"{thing.__module__}.{thing.__name__}": thing
    for thing in (*EXPORTED, *map(registry.model_class, registry._BUILT_IN))
    if inspect.isclass(thing) or inspect.isfunction(inspect.unwrap(thing))
}
EXAMPLES = {
    test.name: test
    for module in MODULES
    for test in doctest.DocTestFinder().find(module, globs={"__name__": "__main__"})
    if test.examples
}


def documented(thing):
    """The names under the docstring's Parameters or Attributes."""
    lines = re.findall(r"^(\S.*?(?= :(?: |$))|\*+\w+$)", inspect.getdoc(thing) or "", re.M)
    return {name.strip(" *") for line in lines for name in line.split(",")}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_an_example(name):
    assert re.search(r"^ *Examples\n *-+\n(.*\n)*? *>>> ", PUBLIC[name].__doc__ or "", re.M)


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_describes_its_parameters(name):
    thing = PUBLIC[name]
    if inspect.isclass(thing) and issubclass(thing, Settings):
        for field in thing.model_fields:
            owners = [vars(c).get("__pydantic_fields__", {}) for c in thing.__mro__]
            assert any(own[field].description for own in owners if field in own), field
    elif not (inspect.isclass(thing) and issubclass(thing, BaseException | Enum)):
        given = [p for p in inspect.signature(thing).parameters if not p.startswith("_")]
        assert set(given) <= documented(thing)


@pytest.mark.parametrize("name", [name for name in PUBLIC if inspect.isclass(PUBLIC[name])])
def test_public_methods_have_docstrings(name):
    thing = PUBLIC[name]
    own = [m for m in vars(thing) if not m.startswith(("_", "model_"))]
    methods = [
        m for m in own if callable(getattr(thing, m)) or isinstance(vars(thing)[m], property)
    ]
    assert [m for m in methods if not inspect.getdoc(getattr(thing, m))] == []


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert runner.run(EXAMPLES[name]).failed == 0

"""What a module's source refers to: its imports, wherever they stand, and its strings."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import resolve_name

_CREATES_MODEL = re.compile(r"cloudvigil\.(.*\.)?(create|model_class)")
_IMPORTS_BY_NAME = re.compile(r"importlib\.import_module|pkgutil\.resolve_name|__import__")
_RUNS_ANY_CODE = re.compile(
    r"exec|eval|runpy\..*|importlib\.(util\.spec_from|machinery\.).*|cloudvigil\.(.*\.)?load"
)


@dataclass(frozen=True, eq=False)
class ModuleUses:
    """What a module's source refers to."""

    references: frozenset[str]
    """Dotted names from other modules, wherever they are imported."""
    texts: frozenset[str]
    creates_models: bool
    finds_files: bool
    computed: frozenset[str]
    """The expressions, without `self.`, that name code to load."""


@lru_cache(maxsize=1024)
def scan(text: bytes, package: str) -> ModuleUses:
    """Read a module of `package`, without running it."""
    try:
        nodes = list(_running_nodes(ast.parse(text)))
        imports = [pair for node in nodes for pair in _imports(node, package)]
    except (SyntaxError, ImportError):
        # The job that imports this module fails, with Python's own message.
        nodes, imports = [], []
    aliases = {alias: target for alias, target in imports if alias}
    references, computed, creates_models = {target for _, target in imports}, set(), False
    for node in nodes:
        if isinstance(node, ast.Attribute) and "." in (name := _dotted(node, aliases)):
            references.add(name)
        elif isinstance(node, ast.Call):
            called, first = _dotted(node.func, aliases), next(iter(node.args), node)
            literal = first.value if isinstance(first, ast.Constant) else None
            if _CREATES_MODEL.fullmatch(called):
                creates_models = True
                if literal is None:
                    computed.add(ast.unparse(first).removeprefix("self."))
            elif _IMPORTS_BY_NAME.fullmatch(called) and str(literal or ".")[0] != ".":
                references.add(str(literal).replace(":", "."))
            elif _IMPORTS_BY_NAME.fullmatch(called) or _RUNS_ANY_CODE.fullmatch(called):
                computed.add(f"{called}()")
    texts = {n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)}
    finds_files = b"__file__" in text or any(
        name.startswith(("importlib.resources", "pkgutil.get_data")) for name in references
    )
    return ModuleUses(
        frozenset(references), frozenset(texts), creates_models, finds_files, frozenset(computed)
    )


def _running_nodes(tree: ast.AST) -> Iterator[ast.AST]:
    """Every node that is not under `if TYPE_CHECKING`."""
    pending = [tree]
    while pending:
        yield (node := pending.pop())
        skipped = isinstance(node, ast.If) and _last_name(node.test) == "TYPE_CHECKING"
        pending.extend(getattr(node, "orelse", ()) if skipped else ast.iter_child_nodes(node))


def _last_name(node: ast.AST) -> str:
    return str(getattr(node, "id", getattr(node, "attr", "")))


def _imports(node: ast.AST, package: str) -> Iterator[tuple[str, str]]:
    """The names that an import statement binds, each with the dotted name that it stands for."""
    if isinstance(node, ast.Import):
        for alias in node.names:
            yield alias.asname or "", alias.name
            if not alias.asname:
                top = alias.name.partition(".")[0]
                yield top, top
    elif isinstance(node, ast.ImportFrom):
        module = resolve_name("." * node.level + (node.module or ""), package)
        for alias in node.names:
            yield alias.asname or alias.name, f"{module}.{alias.name}"


def _dotted(node: ast.AST, aliases: dict[str, str]) -> str:
    """`cloudvigil.create` for `cv.create`; empty for an attribute of what was not imported."""
    attributes = []
    while isinstance(node, ast.Attribute):
        attributes.append(node.attr)
        node = node.value
    if not isinstance(node, ast.Name) or (attributes and node.id not in aliases):
        return ""
    return ".".join([aliases.get(node.id, node.id), *reversed(attributes)])

"""Papers by name. Each folder here is one, and registers itself when it is first asked for."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import iter_modules, resolve_name
from typing import Any

from cloudvigil.core.errors import ConfigError, suggest

ENTRY_POINT_GROUP = "cloudvigil.papers"


@dataclass(frozen=True)
class Paper:
    """What `register_paper` was given. `imported` turns each part into the object that it names."""

    title: str
    text: Path | Mapping[str, Any]
    protocols: Mapping[str, type | str]
    studies: Mapping[str, Any] | str
    claims: Callable[..., Any] | str
    figures: Mapping[str, Callable[..., Any]] | str
    budget: Callable[..., Any] | str | None = None
    data: Collection[str] = ()


_registered: dict[str, Paper] = {}


def register_paper(
    name: str,
    *,
    title: str,
    text: Path | Mapping[str, Any],
    studies: Mapping[str, Any] | str,
    claims: Callable[..., Any] | str,
    figures: Mapping[str, Callable[..., Any]] | str,
    protocols: Mapping[str, type | str] | None = None,
    budget: Callable[..., Any] | str | None = None,
    data: Collection[str] = (),
) -> None:
    """Make a paper available to configs, as `paper: <name>`, along with its protocols.

    `studies`, `claims`, `figures`, `budget` and each protocol may be given as
    `"module:attribute"`, which is imported only when it is needed.

    Parameters
    ----------
    name : str
        What configs call the paper.
    title : str
        A few words for a heading.
    text : Path or dict
        The paper's prose, as a YAML file or its contents. See `Text`.
    studies : dict of str to Study
        How the paper's experiments are recognised in a config.
    claims : callable
        Given each study's jobs and the `Text` of the claims, it returns a list of claims.
    figures : dict of str to callable
        For each section of the text, a function that is given each study's jobs and the section's
        `Text`, and yields paragraphs, tables and charts. A section with none is left out.
    protocols : dict of str to type, optional
        The paper's own subclasses of `Protocol`. Configs call each one `<name>/<key>`.
    budget : callable, optional
        Given a job's `JobSettings`, it yields a phrase for each way in which they fall short of the
        paper's. Without it no run counts as being at the paper's budget, so none refutes a claim.
    data : collection of str, optional
        The sources that are the paper's own data.

    Examples
    --------
    >>> from cloudvigil.experiments import Study, register_paper
    >>> from cloudvigil.experiments.papers import paper_named
    >>> register_paper(
    ...     "note",
    ...     title="A short note",
    ...     text={"introduction": ["It claims nothing."]},
    ...     studies={"main": Study("detection")},
    ...     claims=lambda studies, text: [],
    ...     figures={},
    ... )
    >>> paper_named("note").title
    'A short note'
    """
    if module := _built_in().get(name):
        # This does nothing when it is that very module that is registering.
        import_module(module)
        if name in _registered:
            raise ConfigError(f"{name!r} is the name of a built-in paper; choose another")
    _registered[name] = Paper(title, text, protocols or {}, studies, claims, figures, budget, data)


def paper_names() -> list[str]:
    """Every built-in, registered and installed paper."""
    return sorted({*_built_in(), *_registered, *entry_points(group=ENTRY_POINT_GROUP).names})


def paper_named(name: str) -> Paper:
    """The paper that a config's `paper` key names."""
    if module := _built_in().get(name):
        import_module(module)
    elif name not in _registered:
        for entry in entry_points(group=ENTRY_POINT_GROUP, name=name):
            entry.load()
            if name not in _registered:
                raise ConfigError(f"{entry.value} is installed as {name!r} but did not register it")
    if name not in _registered:
        raise ConfigError(f"unknown paper {name!r}; {suggest(name, paper_names())}")
    return _registered[name]


def imported(part: Any) -> Any:
    """The object that a `"module:attribute"` names. Any other object is returned as it is."""
    return resolve_name(part) if isinstance(part, str) else part


def _built_in() -> dict[str, str]:
    return {m.name.replace("_", "-"): f"{__name__}.{m.name}" for m in iter_modules(__path__)}

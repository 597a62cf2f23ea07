"""Typed keyword settings, declared once for Python, YAML, saved manifests and `help`."""

import inspect
import re
import textwrap
from collections.abc import Iterable, Mapping
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, ClassVar, get_type_hints

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.fields import FieldInfo

from cloudvigil.core.errors import ConfigError, suggest

if TYPE_CHECKING:
    from pydantic._internal._model_construction import ModelMetaclass
else:
    ModelMetaclass = type(BaseModel)

_PYDANTICS = frozenset(dir(BaseModel))
_UNION_MEMBERS = ("constrained-", "literal[")
_AFTER_PARAMETERS = re.compile(r"^(Attributes|See Also|Notes|References|Examples)\n-+$|\Z", re.M)


class _ShowsSettings(ModelMetaclass):
    """Has `help` and completion show a class's settings and methods, and nothing of pydantic's."""

    def __dir__(cls) -> list[str]:
        return _own_names(super().__dir__())

    @property
    def __signature__(cls) -> inspect.Signature:
        return inspect.Signature([_parameter(*field) for field in _nearest_first(cls).items()])

    @__signature__.setter
    def __signature__(cls, _: object) -> None:
        """pydantic assigns one of its own, which says no more than `**settings`."""


class Settings(BaseModel, metaclass=_ShowsSettings):
    """Immutable fields; an unknown or out-of-range one raises a `ConfigError` that names it.

    The fields and their docstrings become the class's signature and its Parameters section.
    """

    model_config: ClassVar[ConfigDict] = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,
        protected_namespaces=(),
        use_attribute_docstrings=True,
    )

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise ConfigError(self._describe(error.errors()[0])) from None

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        super().__pydantic_init_subclass__(**options)
        if entries := [_entry(cls, *field) for field in _nearest_first(cls).items()]:
            section = "\n".join(["Parameters", "----------", *entries])
            text = inspect.cleandoc(cls.__doc__ or "")
            place = next(_AFTER_PARAMETERS.finditer(text)).start()
            cls.__doc__ = f"{text[:place].rstrip()}\n\n{section}\n\n{text[place:]}".strip()

    def __dir__(self) -> list[str]:
        return _own_names(super().__dir__())

    @classmethod
    def _describe(cls, problem: Mapping[str, Any]) -> str:
        # A union reports one problem per member, under a name such as "constrained-int".
        path = [str(part) for part in problem["loc"] if not str(part).startswith(_UNION_MEMBERS)]
        key = ".".join(path)
        if problem["type"] == "extra_forbidden":
            return f"unknown setting {key!r}; {suggest(key, cls.model_fields)}"
        if problem["type"] == "missing":
            return f"{key} is required"
        if problem["type"] == "value_error":
            return f"{key}: {problem['ctx']['error']}".removeprefix(": ")
        message = problem["msg"].replace("Input should", "should")
        return f"{key}: {message}, not {problem['input']!r:.60}"


def _own_names(names: Iterable[str]) -> list[str]:
    return [
        name for name in names if not name.startswith(("__", "model_")) and name not in _PYDANTICS
    ]


def _nearest_first(cls: Any) -> dict[str, FieldInfo]:
    """The fields that the class declares, and then those of its bases."""
    declared = (name for base in cls.__mro__ for name in inspect.get_annotations(base))
    return {name: cls.model_fields[name] for name in declared if name in cls.model_fields}


def _type(field: FieldInfo) -> Any:
    """Without the validators and constraints that are nested in it."""
    return get_type_hints(SimpleNamespace(__annotations__={"type": field.annotation}))["type"]


def _parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    parameter = inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=_type(field))
    if field.is_required():
        return parameter
    return parameter.replace(
        default=field.get_default(call_default_factory=True, validated_data={})
    )


def _entry(cls: type, name: str, field: FieldInfo) -> str:
    """A setting in numpydoc's form. One that a subclass declares again keeps its meaning."""
    inherited = (getattr(base, "model_fields", {}).get(name) for base in cls.__mro__)
    meaning = next((own.description for own in inherited if own and own.description), "")
    kind = re.sub(r"\b(\w+\.)+(?=[A-Za-z])", "", inspect.formatannotation(_type(field)))
    fixed = not field.is_required() and not field.default_factory
    heading = f"{name} : {kind}" + (f", default {field.default!r}" if fixed else "")
    return f"{heading}\n{textwrap.indent(meaning, '    ')}".rstrip()

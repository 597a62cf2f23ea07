"""Typed keyword settings, declared once for Python, YAML and saved manifests."""

from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, ValidationError

from cloudvigil.core.errors import ConfigError, suggest


class Settings(BaseModel):
    """Immutable fields; an unknown or out-of-range one raises a `ConfigError` that names it."""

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


_UNION_MEMBERS = ("constrained-", "literal[")

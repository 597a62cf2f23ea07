"""Reading settings from YAML and from `--set`, without YAML's surprises."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from cloudvigil.core.errors import ConfigError

MOST_BYTES = 1_000_000
MOST_NODES = 100_000


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, which PyYAML would silently drop, and alias bombs."""

    def construct_document(self, node: yaml.Node) -> Any:
        pending, visited = [node], 0
        while pending:
            current, visited = pending.pop(), visited + 1
            if visited + len(pending) > MOST_NODES:
                raise ConfigError(f"expands to more than {MOST_NODES:,} values")
            if isinstance(current, yaml.MappingNode):
                _refuse_repeats([key for key, _ in current.value])
                pending.extend(part for pair in current.value for part in pair)
            elif isinstance(current, yaml.SequenceNode):
                pending.extend(current.value)
        return super().construct_document(node)


# YAML 1.1 reads `1e-3` as text.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), list("-+0123456789")
)


@contextmanager
def within(place: object) -> Iterator[None]:
    """Prefix a `ConfigError` with the file or key that it arose in."""
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{place}: {error}") from None


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping in a YAML file."""
    with within(path):
        if not path.is_file():
            raise ConfigError("no such file")
        if path.stat().st_size > MOST_BYTES:
            raise ConfigError(f"is larger than {MOST_BYTES:,} bytes")
        settings = _parse(path.read_bytes())
        if not isinstance(settings, dict):
            raise ConfigError("expected lines of `key: value`")
    return settings


def with_overrides(settings: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    """`settings` after each `a.b=value`, whose value is YAML."""
    for override in overrides:
        with within(f"--set {override}"):
            key, equals, text = override.partition("=")
            if not equals or not key:
                raise ConfigError("expected KEY=VALUE")
            settings = _with_value(settings, key.strip(), _parse(text))
    return settings


def _with_value(settings: Any, key: str, value: Any) -> dict[str, Any]:
    """A copy, since an alias may share this mapping with another key."""
    if not isinstance(settings, dict | None):
        raise ConfigError(f"{settings!r} has no key {key!r}")
    settings = settings or {}
    head, dot, rest = key.partition(".")
    if key in settings or not dot:
        return settings | {key: value}
    return settings | {head: _with_value(settings.get(head), rest, value)}


def _parse(text: str | bytes) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise ConfigError(f"{line}{error.problem}") from None
    except yaml.YAMLError as error:
        raise ConfigError(f"is not UTF-8 or UTF-16 text: {' '.join(str(error).split())}") from None
    except RecursionError:
        raise ConfigError("is nested too deeply") from None


def _refuse_repeats(keys: list[yaml.Node]) -> None:
    seen = set()
    for key in keys:
        line = f"line {key.start_mark.line + 1}"
        if not isinstance(key, yaml.ScalarNode):
            raise ConfigError(f"{line}: a key must be a plain name")
        if key.value in seen:
            raise ConfigError(f"{line}: the key {key.value!r} appears twice")
        seen.add(key.value)
        # A key such as `on` or `8` is a name, not a boolean or a number.
        key.tag = key.tag if key.value == "<<" else "tag:yaml.org,2002:str"

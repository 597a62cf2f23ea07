"""A paper's prose, kept apart from its code as Jinja templates in one YAML file."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, cast, get_args

from jinja2 import StrictUndefined, Template, TemplateError

from cloudvigil.core.errors import ConfigError, suggest
from cloudvigil.core.yaml_file import read_yaml
from cloudvigil.experiments.summaries import INTERVALS
from cloudvigil.experiments.verdicts import or_untested
from cloudvigil.report import Claim, Finding
from cloudvigil.report.claims import Origin


@dataclass(frozen=True)
class Text:
    """A paper's prose, or one part of it. Call it with a key to fill in that entry's template.

    The whole has an `introduction`, which is a list of paragraphs; `claims`, each with its
    `where`, `statement`, `paper` and `rule`; and `sections`, each with a `title` and whatever
    paragraphs and captions its figures ask for. A claim that the paper does not make has
    `origin: ours`, and one that opens the report has a `headline`, which names its effect. Every
    template can use the entries of `phrases`, and `intervals`, a sentence that says what ± means.

    Parameters
    ----------
    entries : dict
        Templates and further parts, by key.
    phrases : dict
        Values that every template can use.

    Examples
    --------
    >>> from cloudvigil.experiments import Text
    >>> text = Text.of({"sections": {"cost": {"caption": "CPU seconds on {{ data }}."}}})
    >>> text.part("sections").part("cost")("caption", data="smd")
    'CPU seconds on smd.'
    """

    entries: Mapping[str, Any]
    phrases: Mapping[str, str]

    @classmethod
    def of(cls, source: Path | Mapping[str, Any]) -> Self:
        """The whole of a paper's text, from its file or that file's contents."""
        entries = read_yaml(source) if isinstance(source, Path) else source
        whole = {"introduction": [], "claims": {}, "sections": {}, **entries}
        return cls(whole, {"intervals": INTERVALS, **entries.get("phrases", {})})

    def __call__(self, key: str, /, **values: Any) -> str:
        return self._filled(self._entry(key), values)

    def part(self, key: str) -> Self:
        """The entries under `key`."""
        return type(self)(self._entry(key), self.phrases)

    def paragraphs(self, key: str) -> list[str]:
        """An entry that is a list of paragraphs."""
        entry = self._entry(key)
        return [self._filled(each, {}) for each in (entry if isinstance(entry, list) else [entry])]

    def claim(self, key: str, findings: list[Finding], /, **values: Any) -> Claim:
        """The claim whose words are under `key`, filled in with `values`, and what we found."""
        part = self.part(key)
        where, statement, paper, rule = (
            part(field, **values) for field in ("where", "statement", "paper", "rule")
        )
        given = {f: part(f, **values) for f in ("origin", "headline") if f in part.entries}
        origin = given.get("origin", "paper")
        if origin not in get_args(Origin):
            raise ConfigError(f"the origin of the claim {key!r} must be paper or ours")
        found, headline = or_untested(findings), given.get("headline", "")
        return Claim(where, statement, paper, rule, found, cast(Origin, origin), headline)

    def _entry(self, key: str) -> Any:
        if key not in self.entries:
            raise ConfigError(f"the paper's text lacks {key!r}; {suggest(key, self.entries)}")
        return self.entries[key]

    def _filled(self, template: object, values: Mapping[str, Any]) -> str:
        try:
            text = Template(str(template), undefined=StrictUndefined).render(self.phrases, **values)
        except TemplateError as error:
            raise ConfigError(f"the paper's text {template!r:.60}: {error}") from None
        return " ".join(text.split())

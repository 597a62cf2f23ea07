"""The Python examples of each page run, top to bottom, and so do those of each release."""

import re
from pathlib import Path

import publish
import pytest

from cloudvigil.core.saving import registry

ROOT = Path(__file__).parents[1]
EXAMPLES = {
    page.name: code
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (code := "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.S | re.M)))
}
# Programs that follow a released manual keep working. Never edit these.
EXAMPLES |= {
    f"{file.parent.name}/{file.stem}": file.read_text()
    for file in sorted(ROOT.glob("tests/released/*/*.txt"))
    if file.read_text() not in EXAMPLES.values()
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_examples_run(page, tmp_path, monkeypatch):
    for name in registry._BUILT_IN:
        registry.model_class(name)
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    exec(compile(EXAMPLES[page], page, "exec"), names)
    assert len(names) > 2


@pytest.mark.parametrize("page", publish.PAGES, ids=lambda page: page.name)
def test_generated_parts_match_the_committed_results(page):
    text = page.read_text()
    assert publish.refreshed(text) == text, "run `python scripts/publish.py`"


@pytest.mark.parametrize("page", [*ROOT.glob("*.md"), *publish.PAGES], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]

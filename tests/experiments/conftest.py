import pytest

from cloudvigil.core.saving import registry

SMALL = """\
seeds: 2
datasets:
  fleet: {source: simulated, vms: 2, steps: 400, faults: [cpu_hog], fault_share: 0.3}
models:
  som: {model: domain-som, size: 5}
experiments:
  main: {datasets: [fleet], models: [som, random]}
"""


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "small.yaml"
    path.write_text(SMALL)
    return path


@pytest.fixture
def register(monkeypatch):
    """Register a model for one test, even under a built-in name."""
    registry.model_class("domain-som")
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))

    def add(name, model):
        model.registered_as = name
        registry._registered[name] = model

    return add

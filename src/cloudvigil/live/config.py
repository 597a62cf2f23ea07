"""The settings of `cloudvigil watch`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field

from cloudvigil.alerting import AlertRule
from cloudvigil.core.durations import Duration
from cloudvigil.core.saving.devices import Device
from cloudvigil.core.settings import Settings
from cloudvigil.core.yaml_file import read_yaml, within
from cloudvigil.live.endpoint import ADDRESS_ALONE, Endpoint
from cloudvigil.live.mitigation.settings import MitigationSettings
from cloudvigil.live.prometheus.queries import PLAIN_LABEL, Source

__all__ = ["WatchConfig"]

_HOUR, _DAY = 3600, 86_400
USUAL_BACKFILL, HISTORY_OF_A_STORE = 6 * _HOUR, 60 * _HOUR
_LabelName = Annotated[str, Field(pattern=f"^{PLAIN_LABEL.pattern}$")]


class WatchConfig(Settings):
    """What to watch, with which model, and where the results go.

    `read` takes these settings from a YAML file. A duration is a number of seconds, or text such as
    `90s` or `1h30m`.

    Examples
    --------
    >>> from cloudvigil.live.config import WatchConfig
    >>> config = WatchConfig(prometheus="http://localhost:9090", model="model", delay="2m")
    >>> config.delay, config.prometheus.vm_label
    (120.0, 'instance')
    """

    prometheus: Annotated[Source, ADDRESS_ALONE]
    """The server's address, or the settings of a `Source`."""
    model: Path
    """A folder that `cloudvigil fit` saved. Its metrics choose the queries; its step is used."""
    device: Device | None = None
    """Where a neural model runs. By default, where its own setting says."""
    state: Path = Path("state")
    """The watcher's own folder."""
    rule: AlertRule | None = None
    """Changes to the model's own rule for turning scores into incidents."""

    backfill: Duration | None = None
    """The history that a new model is fed first. Incidents that ended in it are not reported. By
    default it is six hours, or 60 if a metric can run out, since that takes two days to see."""
    delay: Duration = 30
    """A step is read this long after its time, so that its samples have arrived."""
    catch_up: Duration = Field(default=7 * _DAY, gt=0)
    """After an outage, at most this much is scored late."""
    forget_after: Duration = Field(default=_DAY, gt=0)
    """A VM that is silent for this long has left."""
    checkpoint_every: Duration = 900
    """How often the model's memory is saved. After a crash, the steps since are read again."""

    incidents: Path = Path("incidents.jsonl")
    """The file that gets a line when an incident opens, rises in severity, and ends."""
    alertmanagers: tuple[Annotated[Endpoint, ADDRESS_ALONE], ...] = ()
    """Every member of the cluster that is to get the alerts."""
    alert_labels: dict[_LabelName, str] = Field(default_factory=dict)
    """Added to every alert, for routing."""
    listen: str | None = Field(default="127.0.0.1:9757", pattern=r"^.+:[0-9]{1,5}$")
    """The address of the metrics page. None: no page."""
    expected_bands: tuple[str, ...] = ()
    """The VMs whose readings and expected bands are on that page, by name or by a pattern such as
    `db-*`. Each adds three series for each metric."""
    labels: Path | None = None
    """A file that operators append labels to, for `fleet-detector` or an `adaptive` model."""
    mitigation: MitigationSettings | None = None
    """With `{}`, a dry run of what could be done about each incident."""
    actions: Path = Path("actions")
    """Mitigation's journal, log and dumps. Unlike `state`, it must not be lost."""

    @classmethod
    def _describe(cls, problem: Mapping[str, Any]) -> str:
        # What stands in the wrong place may hold a password.
        if problem["loc"][:1] in (("prometheus",), ("alertmanagers",)):
            return super()._describe({**problem, "input": ""}).removesuffix(", not ''")
        return super()._describe(problem)

    @classmethod
    def read(cls, file: Path) -> Self:
        """The config in a YAML file, whose paths are relative to that file."""
        settings, folder = read_yaml(file), file.parent
        with within(file):
            config = cls(**settings)
        found: dict[str, Any] = {
            **{name: folder / path for name, path in config if isinstance(path, Path)},
            "prometheus": config.prometheus.relative_to(folder),
            "alertmanagers": tuple(one.relative_to(folder) for one in config.alertmanagers),
        }
        return config.model_copy(update=found)

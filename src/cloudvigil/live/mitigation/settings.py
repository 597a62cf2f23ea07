"""What mitigation may do, and to which VMs. The defaults do nothing."""

from collections import Counter
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, StrictBool, model_validator

from cloudvigil.core.settings import Settings

__all__ = ["MitigationSettings"]


class MitigationSettings(Settings):
    """The `mitigation` part of a watcher's config: what may be done, and to which VMs.

    The defaults are a dry run. Acting needs `act`, the hypervisor's `uri` and an `allow` list.

    Examples
    --------
    >>> from cloudvigil.live.mitigation.settings import MitigationSettings
    >>> MitigationSettings().act
    False
    >>> settings = MitigationSettings(act=True, uri="qemu:///system", allow={"web:9100": "web-1"})
    >>> settings.strictest, settings.most_vms
    ('sandbox', 3)
    """

    act: StrictBool = False
    """Without this it is a dry run, which only says what it would do."""
    uri: str | None = Field(default=None, min_length=1)
    """The hypervisor, such as `qemu:///system`."""
    allow: dict[str, str] = Field(default_factory=dict)
    """The VMs that may be acted on: each one's name in the telemetry, and its libvirt domain."""
    most_vms: int = Field(default=3, ge=1, le=100)
    """How many may be restricted at once."""
    strictest: Literal["check", "throttle", "sandbox", "quarantine"] = "sandbox"
    """Stricter decisions are softened to this. A VM in quarantine may fall silent, and stay."""

    cpu_share: float = Field(default=0.25, ge=0.01, lt=1)
    """What a throttle leaves of each virtual CPU."""
    network_kb_per_second: int = Field(default=128, ge=1, le=10_000_000)
    """What a sandbox leaves of each interface, each way."""
    quarantine: Literal["link-down", "pause"] = "link-down"
    """What a quarantine adds to a sandbox: disconnecting each interface, or pausing the guest."""
    dump_budget_gb: float = Field(default=0, ge=0)
    """The room for all memory dumps. A dump pauses its guest, so by default there is none."""
    dump_memory_only: bool = True
    """An ELF core, as opposed to the hypervisor's own format."""

    controller: dict[str, Any] = Field(default_factory=dict)
    """Settings of `MitigationController`."""

    @model_validator(mode="after")
    def _safe(self) -> Self:
        if self.act and not (self.allow and self.uri):
            raise ValueError("`act` needs the hypervisor's `uri` and an `allow` list of VMs")
        if self.controller.get("explore") or self.controller.get("printed"):
            raise ValueError("`explore` and the `printed` rules are for simulations, not real VMs")
        if self.dump_budget_gb and urlsplit(self.uri or "").netloc:
            raise ValueError("dumps need a hypervisor on this machine, whose disk can be checked")
        for domain, names in Counter(self.allow.values()).items():
            if names > 1:
                raise ValueError(f"`allow` gives the domain {domain!r} to {names} VMs")
        return self

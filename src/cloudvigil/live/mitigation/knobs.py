"""The settings of a running libvirt domain that a restriction turns. None outlasts the domain."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any
from xml.etree import ElementTree

from cloudvigil.core.errors import CloudvigilError
from cloudvigil.live.mitigation.settings import MitigationSettings

try:
    import libvirt as libvirt
except ImportError:
    raise CloudvigilError("acting needs libvirt: pip install 'cloudvigil[libvirt]'") from None

Domain = Any

_LIVE = libvirt.VIR_DOMAIN_AFFECT_LIVE
_NO_QUOTA, _LEAST_QUOTA = -1, 1000
_LARGEST_QUOTA = 2**44 - 1  # how cgroup v2's "max" is reported
_BANDWIDTH = (
    *(f"inbound.{name}" for name in ("average", "peak", "burst", "floor")),
    *(f"outbound.{name}" for name in ("average", "peak", "burst")),
)


@contextmanager
def connected(uri: str) -> Iterator[Any]:
    """A new connection each time: actions are rare, and the daemon may have restarted since."""
    # Errors arrive as exceptions; by default they are printed as well.
    libvirt.registerErrorHandler(lambda *_: None, None)
    with closing(libvirt.open(uri)) as connection:
        yield connection


class Knob(ABC):
    """Its values are plain JSON."""

    def devices(self, domain: Domain) -> list[str]:
        """Where it can be turned; "" is the domain itself."""
        return [""]

    @abstractmethod
    def read(self, domain: Domain, device: str) -> Any:
        """The present value."""

    @abstractmethod
    def write(self, domain: Domain, device: str, value: Any) -> None:
        """Set it."""

    @abstractmethod
    def tightened(self, domain: Domain, old: Any, settings: MitigationSettings) -> Any:
        """The value under a restriction, which is never looser than `old`."""


class CpuQuota(Knob):
    """Microseconds in each period, for each virtual CPU."""

    def read(self, domain: Domain, device: str) -> int:
        quota = domain.schedulerParametersFlags(_LIVE).get("vcpu_quota", 0)
        return quota if 0 < quota < _LARGEST_QUOTA else _NO_QUOTA

    def write(self, domain: Domain, device: str, value: int) -> None:
        domain.setSchedulerParametersFlags({"vcpu_quota": value}, _LIVE)

    def tightened(self, domain: Domain, old: int, settings: MitigationSettings) -> int:
        period = domain.schedulerParametersFlags(_LIVE).get("vcpu_period") or 100_000
        quota = max(round(settings.cpu_share * period), _LEAST_QUOTA)
        return quota if old == _NO_QUOTA else min(old, quota)


class _OfInterfaces(Knob):
    def devices(self, domain: Domain) -> list[str]:
        return list(_interfaces(domain))


class Bandwidth(_OfInterfaces):
    """Kilobytes a second, where an average of 0 is no limit."""

    def read(self, domain: Domain, device: str) -> dict[str, int]:
        # `interfaceParameters` has only the interface's own limit. The live XML has the one in
        # force, which may come from its network's portgroup.
        ways = _interfaces(domain)[device].iterfind("bandwidth/*")
        given = {f"{way.tag}.{name}": value for way in ways for name, value in way.items()}
        return {name: int(given.get(name, 0)) for name in _BANDWIDTH}

    def write(self, domain: Domain, device: str, value: dict[str, int]) -> None:
        domain.setInterfaceParameters(device, value, _LIVE)

    def tightened(self, domain: Domain, old: Any, settings: MitigationSettings) -> dict[str, int]:
        new, limit = dict(old), settings.network_kb_per_second
        for way in ("inbound", "outbound"):
            average, peak = old[f"{way}.average"] or limit, old[f"{way}.peak"]
            new |= {f"{way}.average": min(average, limit), f"{way}.peak": min(peak, limit)}
        return new


class Link(_OfInterfaces):
    """The virtual cable: "up" or "down"."""

    def read(self, domain: Domain, device: str) -> str:
        link = _interfaces(domain)[device].find("link")
        return "up" if link is None else link.get("state", "up")

    def write(self, domain: Domain, device: str, value: str) -> None:
        interface = _interfaces(domain)[device]
        for link in interface.findall("link"):
            interface.remove(link)
        ElementTree.SubElement(interface, "link", state=value)
        domain.updateDeviceFlags(ElementTree.tostring(interface, "unicode"), _LIVE)

    def tightened(self, domain: Domain, old: str, settings: MitigationSettings) -> str:
        return "down"


class Pause(Knob):
    """Whether the guest is paused."""

    def read(self, domain: Domain, device: str) -> bool:
        return bool(domain.state()[0] == libvirt.VIR_DOMAIN_PAUSED)

    def write(self, domain: Domain, device: str, value: bool) -> None:
        (domain.suspend if value else domain.resume)()

    def tightened(self, domain: Domain, old: bool, settings: MitigationSettings) -> bool:
        return True


KNOBS: dict[str, Knob] = {
    "cpu-quota": CpuQuota(),
    "bandwidth": Bandwidth(),
    "link-down": Link(),
    "pause": Pause(),
}
"""The names are part of the journal's format."""


def _interfaces(domain: Domain) -> dict[str, ElementTree.Element]:
    """By MAC address."""
    found = ElementTree.fromstring(domain.XMLDesc()).iterfind("devices/interface")
    return {mac.attrib["address"]: one for one in found for mac in one.iterfind("mac")}

"""The memory check: a dump of the guest for a person to examine. It holds the guest's secrets."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

from cloudvigil.live.mitigation.journal import Event
from cloudvigil.live.mitigation.knobs import Domain, libvirt
from cloudvigil.live.mitigation.settings import MitigationSettings

_GB = 10**9
_DEVICE_MEMORY = 300 * 2**20
"""Video memory and firmware, which a dump holds too."""
_LEAST_FREE_SHARE = 0.1


def dump(folder: Path, vm: str, domain: Domain, settings: MitigationSettings) -> Event:
    """Dump into `folder` if the budget and the disk have room. Earlier dumps are never removed."""
    folder.mkdir(mode=0o700, exist_ok=True)
    folder.chmod(0o700)
    needed, disk = 1024 * domain.maxMemory() + _DEVICE_MEMORY, shutil.disk_usage(folder)
    budget_left = settings.dump_budget_gb * _GB - sum(f.stat().st_size for f in folder.iterdir())
    rooms = {
        "`dump_budget_gb` leaves": budget_left,
        "keeping a tenth of the disk free leaves": disk.free - _LEAST_FREE_SHARE * disk.total,
    }
    for limit, room in rooms.items():
        if room < needed:
            sizes = f"{needed / _GB:.1f} GB, and {limit} {max(room, 0) / _GB:.1f}"
            return Event(vm, "check", "withheld", f"a dump needs {sizes}")

    path = folder.resolve() / f"{domain.UUIDString()}-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}.dump"
    path.touch(mode=0o600, exist_ok=False)
    flags = libvirt.VIR_DUMP_MEMORY_ONLY if settings.dump_memory_only else 0
    try:
        domain.coreDumpWithFormat(str(path), libvirt.VIR_DOMAIN_CORE_DUMP_FORMAT_RAW, flags)
    except libvirt.libvirtError:
        path.unlink(missing_ok=True)
        raise
    return Event(vm, "check", "done", f"memory dumped to {path}")

"""What is done to a domain: restricting it, releasing it, and dumping its memory.

A crash at any point leaves a journal that undoes the restriction.
"""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from cloudvigil.core.errors import InputError, listed
from cloudvigil.live.mitigation.journal import Change, Event, Journal, Restriction
from cloudvigil.live.mitigation.knobs import KNOBS, Domain, connected, libvirt
from cloudvigil.live.mitigation.settings import MitigationSettings

_GB = 10**9
_DEVICE_MEMORY = 300 * 2**20
"""Video memory and firmware, which a dump holds too."""
_LEAST_FREE_SHARE = 0.1


def restrict(
    journal: Journal, vm: str, domain: Domain, action: str, settings: MitigationSettings
) -> Iterator[Event]:
    """Turn the action's knobs, and those of the milder ones. One that fails stops no other."""
    assert settings.uri
    fresh = Restriction(settings.uri, domain.name(), domain.UUIDString())
    restriction = journal.restricted.get(vm, fresh)
    if (restriction.uri, restriction.uuid) != (fresh.uri, fresh.uuid):
        yield Event(vm, action, "failed", f"its former domain {restriction.domain!r} is restricted")
        return
    names = ["cpu-quota", "bandwidth", settings.quarantine]
    for name in names[: 1 + ("throttle", "sandbox", "quarantine").index(action)]:
        for device in KNOBS[name].devices(domain):
            try:
                if change := _tighten(journal, vm, restriction, domain, name, device, settings):
                    yield Event(vm, action, "done", str(change))
            except libvirt.libvirtError as error:
                yield Event(vm, action, "failed", f"{name}: {error}".strip())


def _tighten(
    journal: Journal,
    vm: str,
    restriction: Restriction,
    domain: Domain,
    name: str,
    device: str,
    settings: MitigationSettings,
) -> Change | None:
    knob = KNOBS[name]
    present = knob.read(domain, device)
    others = [c for c in restriction.changes if (c.knob, c.device) != (name, device)]
    change = Change(name, device, present, knob.tightened(domain, present, settings))
    # Our own earlier value must not be taken for the one to go back to.
    ours = any(c.new == present for c in restriction.changes if c not in others)
    if ours or change.new == present:
        return None
    restriction.changes, journal.restricted[vm] = [*others, change], restriction
    journal.save()
    try:
        knob.write(domain, device, change.new)
    except libvirt.libvirtError:
        _roll_back(domain, change)
        if knob.read(domain, device) == present:
            restriction.changes = others
            journal.save()
        raise
    return change


def _roll_back(domain: Domain, change: Change) -> None:
    """libvirt can fail halfway through a change, and leave a limit that it does not report."""
    with suppress(libvirt.libvirtError):
        KNOBS[change.knob].write(domain, change.device, change.old)


def release(journal: Journal, vm: str) -> list[Event]:
    """Put back the VM's old values, last first. The caller then saves the journal."""
    restriction, events = journal.restricted[vm], []
    for change in restriction.changes[::-1]:
        try:
            events.append(Event(vm, "undo", "done", f"{change}: {_restore(restriction, change)}"))
            restriction.changes.remove(change)
        except (libvirt.libvirtError, InputError) as error:
            events.append(Event(vm, "undo", "failed", f"{change}: {error}"))
    return events


def _restore(restriction: Restriction, change: Change) -> str:
    with connected(restriction.uri) as connection:
        found = [one for one in connection.listAllDomains() if one.UUIDString() == restriction.uuid]
        if not found:
            return "the domain is gone; if it has moved to another host, undo this there"
        domain, knob = found[0], KNOBS[change.knob]
        if not domain.isActive():
            if domain.hasManagedSaveImage():
                raise InputError("the domain is saved with its restriction; start it first")
            return "the domain has stopped, which ended the restriction"
        if change.device not in knob.devices(domain):
            return "the device is gone"
        present = knob.read(domain, change.device)
        if present == change.new:
            knob.write(domain, change.device, change.old)
        elif present == change.old:
            _roll_back(domain, change)
        else:
            return f"left at {present}, which someone else has set"
        return "restored"


def undo(folder: Path, vms: Sequence[str] = ()) -> list[Event]:
    """Release these VMs, or all. A running watcher then leaves them alone until they recover."""
    with Journal.locked(folder) as journal:
        if unknown := [vm for vm in vms if vm not in journal.restricted]:
            known = listed(map(repr, journal.restricted))
            raise InputError(f"{unknown[0]!r} is not restricted; these are: {known}")
        chosen = list(dict.fromkeys(vms or journal.restricted))
        journal.spared = sorted({*journal.spared, *chosen})
        events = [event for vm in chosen for event in release(journal, vm)]
        # Saved last, so that a full disk keeps no VM restricted. Releasing twice does no harm.
        journal.save()
        journal.note(events)
        return events


def dump(folder: Path, vm: str, domain: Domain, settings: MitigationSettings) -> Event:
    """Dump the guest, secrets and all, if the budget and the disk have room. No dump is removed."""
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

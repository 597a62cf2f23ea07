"""Try every mitigation action and its undo on a real hypervisor, with a guest made for it.

    python scripts/libvirt_actions.py URI

The guest is transient, diskless and emulated. It spins in its firmware's network boot, and its
one interface is a tap device on no bridge. No other domain is touched.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cloudvigil.live.mitigation.changes import undo
from cloudvigil.live.mitigation.executor import Executor
from cloudvigil.live.mitigation.knobs import KNOBS, connected
from cloudvigil.live.mitigation.settings import MitigationSettings
from cloudvigil.vmshield import MitigationController

NAME, TAP = f"cloudvigil-trial-{os.getpid()}", f"cvtrial{os.getpid()}"
GUEST = f"""
<domain type='qemu'>
  <name>{NAME}</name>
  <memory unit='MiB'>64</memory>
  <os><type arch='x86_64'>hvm</type><boot dev='network'/><bios rebootTimeout='0'/></os>
  <devices>
    <interface type='ethernet'><target dev='{TAP}'/><model type='virtio'/></interface>
  </devices>
</domain>
"""
TRIALS = {
    "check": (0.55, {"dump_budget_gb": 1}),
    "throttle": (0.65, {"cpu_share": 0.01}),
    "sandbox": (0.8, {}),
    "quarantine, link down": (0.95, {}),
    "quarantine, pause": (0.95, {"quarantine": "pause"}),
}


def values(domain):
    return [knob.read(domain, device) for knob in KNOBS.values() for device in knob.devices(domain)]


def effects(domain):
    """What the kernel and QEMU say, as opposed to libvirt's own record."""
    before = domain.getCPUStats(True)[0]["cpu_time"]
    time.sleep(2)
    busy = (domain.getCPUStats(True)[0]["cpu_time"] - before) / 2e9
    shaping = subprocess.run(["tc", "class", "show", "dev", TAP], capture_output=True, text=True)
    rate = shaping.stdout.partition(" rate ")[2].partition(" ")[0] or "unlimited"
    return f"CPU {busy:.1%}, inbound rate {rate}"


def main(uri):
    with connected(uri) as connection, tempfile.TemporaryDirectory() as folder:
        domain = connection.createXML(GUEST)
        try:
            print("at the start:", effects(domain))
            for title, (threat, options) in TRIALS.items():
                print(f"\n{title}")
                before = values(domain)
                settings = MitigationSettings(
                    act=True, uri=uri, allow={"vm": NAME}, strictest="quarantine", **options
                )
                executor = Executor(settings, Path(folder, title))
                decisions = MitigationController(fleet_weight=0).act({"vm": threat})
                print(*executor.execute(decisions), effects(domain), sep="\n")
                for dump in executor.folder.glob("dumps/*"):
                    stat = dump.stat()
                    print(f"{stat.st_size:,} bytes, mode {stat.st_mode:o}", dump.read_bytes()[:4])
                print(*undo(executor.folder), effects(domain), sep="\n")
                print("restored" if values(domain) == before else "NOT RESTORED")
        finally:
            domain.destroy()


if __name__ == "__main__":
    main(sys.argv[1])

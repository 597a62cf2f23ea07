"""The mitigation controller's CPU time for a tick, with about half the fleet under threat."""

from time import process_time

import numpy as np

from cloudvigil.vmshield import MitigationController

TICKS = 200

for vms in (1000, 10_000):
    controller, names = MitigationController(), [f"vm-{number}" for number in range(vms)]
    threats = np.random.default_rng(0).random((TICKS, vms))
    started = process_time()
    for threat in threats:
        controller.act(threat, entities=names)
    print(f"{vms:,} VMs: {1000 * (process_time() - started) / TICKS:.1f} ms a tick")

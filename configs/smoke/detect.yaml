title: FleetDetector's scores and alerts, a quick run on a small simulated fleet
seeds: 2

datasets:
  fleet:
    source: simulated
    vms: 6
    steps: 2016
    faults: [memory_leak, cpu_hog, network_hog, disk_hog]

experiments:
  alerts:
    protocol: alerts
    datasets: [fleet]
    models: [fleet-detector, robust-z, random]

check:
  tolerance: 0.01
  # One alert more or fewer in one seed stays within these.
  metrics: {"event_recall*": 0.1, "false_alerts_per_day*": 0.06, "delay_steps*": 1.5}

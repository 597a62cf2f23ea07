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
  tolerance: 0.002
  metrics: {"delay_steps*": 0.2}

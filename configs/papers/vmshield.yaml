title: VMShield
seeds: 1

datasets:
  vms:
    source: simulated
    vms: 15
    faults: [flood, privilege_escalation, lateral_movement, resource_exhaustion]
    fault_share: 0.1
    clean_share: 0

experiments:
  benchmark:
    protocol: vmshield/folds
    options: {within: class}
    datasets: [ton-iot-memory, ton-iot-disk, cic-ids2018]
    models: [lightgbm-classifier]
  telemetry:
    protocol: vmshield/folds
    datasets: [vms, nezha]
    models: [lightgbm-classifier]
    sweep: {window: [25]}

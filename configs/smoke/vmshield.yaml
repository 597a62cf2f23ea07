title: VMShield, a quick run of small models on simulated VMs
paper: vmshield
seeds: 1

datasets:
  vms:
    source: simulated
    vms: 4
    steps: 700
    faults: [flood, resource_exhaustion]
    fault_share: 0.25
    fault_duration: [10, 20]
    clean_share: 0
  healthy-vms: {source: simulated, vms: 4, steps: 400}

models:
  vmshield:
    window: 8
    afe: {widths: [32, 8], epochs: 1, epoch_size: 2048}
    dac: {samples: 256, steps: 5}
    tbc: {width: 8, layers: 1, epochs: 1, epoch_size: 2048, trees: 40}
  lightgbm: {model: lightgbm-classifier, window: 8, trees: 40, spans: [2], random_cuts: true}
  lstm:
    model: lstm-classifier
    window: 8
    units: 16
    epochs: 3
    learning_rate: 0.02
    balancing: smote
    precision: float32  # which every processor has

experiments:
  telemetry:
    protocol: vmshield/folds
    options: {folds: 3}
    datasets: [vms]
    models: [vmshield, lightgbm, lstm]
  random-telemetry:
    protocol: vmshield/folds
    options: {folds: 3, split: random}
    datasets: [vms]
    models: [vmshield]
  unseen:
    protocol: vmshield/unseen
    datasets: [vms]
    models: [vmshield]
  cost:
    protocol: vmshield/cost
    options: {fleets: [1, 100], ticks: 3}
    datasets: [vms]
    models: [vmshield]
  mitigation:
    protocol: vmshield/mitigation
    options: {ticks: 80, attack_share: 0.4, worlds: [assumed], policies: {controller: {}}}
    datasets: [healthy-vms]
    models: [vmshield]

check:
  tolerance: 0.015
  metrics:
    false_alarms: 80
    "*tpr": 0.05
    "*seen/*": 0.03
    unlabelled/*: 0.05
    ticks_to_contain/*: 1
    "*/controller": 0.1

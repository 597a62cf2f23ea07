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
  vmshield: &small
    model: vmshield
    window: 8
    afe: {widths: [32, 8], epochs: 1}
    dac: {samples: 512}
    tbc: {width: 16, layers: 1, epochs: 1, trees: 40}
  as-published:
    <<: *small
    boost_inputs: false
    afe: {widths: [32, 8], epochs: 1, per_vm: false}
    tbc: {width: 16, layers: 1, epochs: 1, trees: 20, leaves: 8, smote: true, regrow: false}
  lightgbm: {model: lightgbm-classifier, window: 8, trees: 40}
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
    models: [vmshield, as-published, lightgbm, lstm]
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

# Training takes another path on another processor, so only a broken model moves these far enough.
check:
  tolerance: 0.05
  metrics:
    false_alarms: 100
    unseen/*: 0.3
    unlabelled/*: 0.2
    ticks_to_contain/*: 4
    contained/*: 0.5
    damage_prevented/*: 0.2

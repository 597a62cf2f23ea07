# The quick version. full/vmshield has the paper's budget, which alone can refute a claim.
title: VMShield, against its baselines on records, simulated VMs and real pods
paper: vmshield
seeds: 1  # the intervals come from the folds

datasets:
  vms: &vms
    source: simulated
    vms: 10
    faults: [flood, privilege_escalation, lateral_movement, resource_exhaustion]
    fault_share: 0.1
    clean_share: 0
  vms-as-published: *vms  # the same VMs, under the paper's protocol
  healthy-vms: {source: simulated, vms: 10}

# The experiments give every model the same `window`, which is all the rows behind a score.
models:
  # The paper's design, with a tenth of its training.
  vmshield-paper: {afe: {epochs: 8}, tbc: {epochs: 4}}
  bottleneck: {model: vmshield, boost_inputs: false}
  fleet-profile: {model: vmshield, afe: {per_vm: false}}
  no-clustering: {model: vmshield, dac: null}
  no-transformer: {model: vmshield, tbc: {layers: 0}}
  no-trees: {model: vmshield, tbc: {trees: 0}}

  # The trees get VMShield's spans and number of trees, and LightGBM its way of growing them too.
  lightgbm: {model: lightgbm-classifier, spans: [3, 8], random_cuts: true}
  xgboost: {model: xgboost-classifier, spans: [3, 8], smote: true, trees: 300}
  random-forest: {model: random-forest-classifier, spans: [3, 8], smote: true, trees: 30}
  # Each network sees more windows in training than VMShield's transformer does.
  logistic-regression: &network
    model: linear-classifier
    balancing: smote
    validation_share: 0
    batch_size: 128
    epochs: 4
    stride: 4
    learning_rate: 0.03
  autoencoder: {<<: *network, model: autoencoder-classifier, learning_rate: 0.01}
  lstm: &recurrent
    {<<: *network, model: lstm-classifier, units: 32, learning_rate: 0.01, precision: float32}
  gru: {<<: *recurrent, model: gru-classifier}
  cnn-lstm: {<<: *recurrent, model: cnn-lstm-classifier}
  cnn-bilstm: {<<: *recurrent, model: cnn-lstm-classifier, bidirectional: true}
  gru-gbm: {<<: *recurrent, model: gru-gbm-classifier}
  transformer: {<<: *network, model: transformer-classifier, width: 32, learning_rate: 0.003}

# Our figures on cic-ids2018 come from a sample of 9,877 flows that third parties made.
experiments:
  single-rows:
    protocol: vmshield/folds
    options: {within: class}
    datasets: [ton-iot-memory, ton-iot-disk, cic-ids2018]
    models: [vmshield, lightgbm]
    sweep: {window: [1]}
  # Our default knows what is usual for each VM, and so do its baselines.
  telemetry:
    protocol: vmshield/folds
    datasets: [vms]
    models: [vmshield, lightgbm, random-forest, xgboost, lstm, gru-gbm, transformer]
    sweep: {window: [25]}
  # The paper's design and its baselines all go without, and windows are labelled by Eq 16.
  paper-telemetry:
    protocol: vmshield/folds
    options: &as-published {profiles: false, window_label: any}
    datasets: [vms-as-published]
    models:
      [vmshield-paper, logistic-regression, random-forest, xgboost, autoencoder, lstm, gru,
       cnn-lstm, cnn-bilstm, gru-gbm, transformer]
    sweep: {window: [25]}
  cost:
    protocol: vmshield/cost
    datasets: [vms]
    models: [vmshield, vmshield-paper]
    seeds: 2
  mitigation:
    protocol: vmshield/mitigation
    datasets: [healthy-vms]
    models: [vmshield]
    seeds: 4
  records:
    protocol: vmshield/folds
    options: {within: class, most_labels: 10000}
    datasets: [ton-iot-memory, cic-ids2018]
    models:
      [vmshield, vmshield-paper, lightgbm, logistic-regression, random-forest, xgboost,
       autoencoder, lstm, gru, cnn-lstm, cnn-bilstm, gru-gbm, transformer]
    sweep: {window: [1]}
  ablations:
    protocol: vmshield/folds
    options: {folds: 5}
    datasets: [vms]
    models: [vmshield, bottleneck, fleet-profile, no-clustering, no-transformer, no-trees]
  unseen:
    protocol: vmshield/unseen
    datasets: [vms]
    models: [vmshield, lightgbm]
    sweep: {window: [25]}
    seeds: 2
  random-telemetry:
    protocol: vmshield/folds
    options: {split: random}
    datasets: [vms]
    models: [vmshield, lightgbm]
    sweep: {window: [25]}
  random-paper-telemetry:
    protocol: vmshield/folds
    options: {<<: *as-published, split: random}
    datasets: [vms-as-published]
    models: [vmshield-paper]
  random-records:
    protocol: vmshield/folds
    options: {split: random, most_labels: 10000}
    datasets: [ton-iot-memory]
    models: [vmshield, vmshield-paper, lightgbm, gru-gbm, transformer]
    sweep: {window: [1]}
  pods:
    protocol: vmshield/folds
    options: {folds: 5}
    datasets: [nezha]
    models: [vmshield, lightgbm, lstm]
    sweep: {window: [25]}
  file-order:
    protocol: vmshield/folds
    options: {within: class, folds: 5}
    datasets: [ton-iot-memory, ton-iot-disk]
    models: [vmshield, lightgbm]
    sweep: {window: [16]}

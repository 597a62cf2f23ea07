title: VMShield against its baselines, at its full budget
paper: vmshield

# The number of runs is fixed beforehand: the paper's ten folds, once. In the quick config they gave
# ± 1.7 points of F1 or less on the records, half the paper's lead of 3.6 over trees. On the
# simulated VMs they gave ± 6.3, so there they settle only larger differences. More seeds would
# reuse the same rows. The closed loop had a deviation of up to 9 points in damage prevented, which
# 20 seeds bring to ± 4.
seeds: 1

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
  bottleneck: {model: vmshield, boost_inputs: false}
  fleet-profile: {model: vmshield, afe: {per_vm: false}}
  no-clustering: {model: vmshield, dac: null}
  no-transformer: {model: vmshield, tbc: {layers: 0}}
  no-trees: {model: vmshield, tbc: {trees: 0}}

  # The trees get VMShield's spans and number of trees, and LightGBM its way of growing them too.
  lightgbm: {model: lightgbm-classifier, spans: [3, 8], random_cuts: true}
  xgboost: {model: xgboost-classifier, spans: [3, 8], smote: true, trees: 300}
  random-forest: {model: random-forest-classifier, spans: [3, 8], smote: true, trees: 300}
  # Each network sees more windows in training than VMShield's transformer does.
  logistic-regression: &network
    model: linear-classifier
    balancing: smote
    validation_share: 0
    batch_size: 128
    epochs: 40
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

# Our figures on cic-ids2018 come from a sample of 9,877 flows that third parties made. With the
# whole set, cap its rows with the option most_labels; its verdicts then count as reduced.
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
    seeds: 5
  mitigation:
    protocol: vmshield/mitigation
    datasets: [healthy-vms]
    models: [vmshield]
    seeds: 20
  records:
    protocol: vmshield/folds
    options: {within: class}
    datasets: [ton-iot-memory, cic-ids2018]
    models:
      [vmshield, vmshield-paper, lightgbm, logistic-regression, random-forest, xgboost,
       autoencoder, lstm, gru, cnn-lstm, cnn-bilstm, gru-gbm, transformer]
    sweep: {window: [1]}
  ablations:
    protocol: vmshield/folds
    datasets: [vms]
    models: [vmshield, bottleneck, fleet-profile, no-clustering, no-transformer, no-trees]
  unseen:
    protocol: vmshield/unseen
    datasets: [vms]
    models: [vmshield, lightgbm]
    sweep: {window: [25]}
    seeds: 5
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
    options: {split: random}
    datasets: [ton-iot-memory]
    models: [vmshield, vmshield-paper, lightgbm, gru-gbm, transformer]
    sweep: {window: [1]}
  pods:
    protocol: vmshield/folds
    datasets: [nezha]
    models: [vmshield, lightgbm, lstm]
    sweep: {window: [25]}
  file-order:
    protocol: vmshield/folds
    options: {within: class}
    datasets: [ton-iot-memory, ton-iot-disk]
    models: [vmshield, lightgbm]
    sweep: {window: [16]}

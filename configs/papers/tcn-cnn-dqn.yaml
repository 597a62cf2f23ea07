# The quick version. full/tcn-cnn-dqn has the paper's budget, which alone can refute a claim.
title: Reproducing TCN-CNN and its DQN controller
paper: tcn-cnn-dqn
seeds: 5  # Each seed also picks one of five folds of episodes.

datasets:
  web: {source: recorded, entities: [web]}
  batch: {source: recorded, entities: [batch]}
  # In these, the first half of the VMs is the familiar environment and the rest the unfamiliar.
  web-to-batch: {source: recorded}
  simulated-database: &simulated
    source: simulated
    roles: [web, database]
    vms: 2
    steps: 36000
    step_seconds: 60
    <<: &faults
      metrics: [memory, cpu, disk, network]
      faults: [memory_leak, leak_cpu, leak_disk, leak_network, leak_all]
      fault_share: 0.7
      fault_severity: [0.3, 1]
      fault_duration: [192, 288]
      clean_share: 0
  simulated-batch: {<<: *simulated, roles: [web, batch]}
  bitbrains-faults:
    <<: *faults
    source: bitbrains
    entities: [rnd-10, rnd-30, rnd-40, rnd-50, rnd-60, rnd-70, rnd-80, rnd-90]
  rare-faults: {<<: *simulated, roles: [web], vms: 1, fault_share: 0.2, fault_duration: [96, 160]}

models:
  # The paper's budget is 500 epochs with a patience of 20.
  tcn-cnn: &budget {model: tcn-cnn, epochs: 12, patience: 20}
  cnn: {<<: *budget, model: cnn-classifier}
  rnn: {<<: *budget, model: rnn-classifier}
  mlp: {<<: *budget, model: mlp-classifier}
  linear: {<<: *budget, model: linear-classifier}
  lstm: {<<: *budget, model: lstm-classifier}
  lstm-cnn: {<<: *budget, model: lstm-cnn-classifier}
  autoencoder: {<<: *budget, model: autoencoder-classifier}
  zoom-only: {<<: *budget, channels: []}
  tcn-cnn-short: {<<: *budget, epochs: 5}
  zoom-only-short: {<<: *budget, channels: [], epochs: 5}

experiments:
  # Tables 4, 5 and 7, Fig 6, 7 and 9.
  classifiers: &classification
    protocol: tcn-cnn-dqn/classification
    datasets: [web, batch]
    models: [tcn-cnn, cnn, rnn, mlp, linear]
  # The paper's own split, which leaks, and a split by time, which includes each fault's onset.
  splits:
    <<: *classification
    datasets: [batch]
    models: [tcn-cnn, cnn, rnn, mlp]
    sweep: {split: [random, time]}
    seeds: 3
  # Fig 8.
  kernels:
    <<: *classification
    datasets: [batch]
    models: [zoom-only-short]
    sweep: {kernels: [[2], [4], [8], [16]]}
    seeds: 3
  ablations: {<<: *classification, datasets: [batch], models: [tcn-cnn, cnn, zoom-only], seeds: 3}
  # Left to future work by the paper.
  imbalance:
    <<: *classification
    datasets: [rare-faults]
    models: [cnn]
    sweep: {balancing: [none, undersample, weights], focal_gamma: [0, 2]}
    seeds: 3

  # Fig 10-12.
  transfer: &transfer
    protocol: tcn-cnn-dqn/transfer
    options: {levels: [0.88, 0.9, 0.92, 0.94, 0.96, 0.98], iterations: 400}
    datasets: [web-to-batch]
    models: [tcn-cnn, cnn, mlp]
  # Table 6, and the three further environments.
  further-environments:
    <<: *transfer
    options: {levels: [0.92, 0.94, 0.96, 0.98], iterations: 200, measure_every: 25, scratch: false}
    datasets: [simulated-database, simulated-batch, bitbrains-faults]
    models: [tcn-cnn-short]
    seeds: 3

  # Fig 13-15 and Table 8: the paper's state, discount and reward, in which updates are free.
  paper-controller: &controller
    protocol: tcn-cnn-dqn/controller
    options: &three-phases
      agents: {dqn: {state: paper, settings: {steps: 3000}}}
      policies: [never]
      control: {update_cost: 0}
      streams: {course: three-phase, wrong_label_bursts: 0}
      test_streams: 1
      drift_index: true
    datasets: [web-to-batch]
    models: [tcn-cnn-short, cnn, mlp]
    seeds: 3
  adaptive-baselines:
    <<: *controller
    options: {<<: *three-phases, agents: {}, policies: [periodic-10, never]}
    models: [autoencoder, lstm, lstm-cnn]
  # Not in the paper: updates cost something, and the DQN meets fixed policies.
  policies:
    <<: *controller
    options:
      agents:
        dqn:
          settings: &ours
            {steps: 6000, gamma: 0.9, reward_scale: 0.3, centre_rewards: true, anneal: true}
        rehearsed-dqn: {rehearsed: true, settings: *ours}
        paper-dqn: {state: paper, settings: {steps: 6000}}
      label_conditions: true
    models: [tcn-cnn-short]
    seeds: 5

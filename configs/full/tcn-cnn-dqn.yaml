title: TCN-CNN and its DQN controller, at the paper's budget
paper: tcn-cnn-dqn

# The number of runs is fixed beforehand, and each seed also picks one of five folds of episodes. In
# the quick config, the lead on the RNN had a deviation of 1.4 points and the DQN's lead on never
# updating one of 9.3. Ten seeds give ± 1.0 and ± 6.7, at most half the paper's 2.0 and 15.6.
seeds: 10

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
  # The paper's 500 epochs with early stopping. The patience is our choice.
  tcn-cnn: &budget {model: tcn-cnn, epochs: 500, patience: 20}
  cnn: {<<: *budget, model: cnn-classifier}
  rnn: {<<: *budget, model: rnn-classifier}
  mlp: {<<: *budget, model: mlp-classifier}
  linear: {<<: *budget, model: linear-classifier}
  lstm: {<<: *budget, model: lstm-classifier}
  lstm-cnn: {<<: *budget, model: lstm-cnn-classifier}
  autoencoder: {<<: *budget, model: autoencoder-classifier}
  zoom-only: {<<: *budget, channels: []}
  tcn-cnn-250: {<<: *budget, epochs: 250, patience: 250}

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
  # Table 4 follows the loss to epoch 250, so this does not stop early.
  overfitting: {<<: *classification, datasets: [batch], models: [tcn-cnn-250], seeds: 5}
  # Fig 8.
  kernels:
    <<: *classification
    datasets: [batch]
    models: [zoom-only]
    sweep: {kernels: [[2], [4], [8], [16]]}
  ablations: {<<: *classification, datasets: [batch], models: [tcn-cnn, cnn, zoom-only]}
  # Left to future work by the paper.
  imbalance:
    <<: *classification
    datasets: [rare-faults]
    models: [cnn]
    sweep: {balancing: [none, undersample, weights], focal_gamma: [0, 2]}

  # Fig 10-12.
  transfer: &transfer
    protocol: tcn-cnn-dqn/transfer
    options: {levels: [0.88, 0.9, 0.92, 0.94, 0.96, 0.98], iterations: 400}
    datasets: [web-to-batch]
    models: [tcn-cnn, cnn, mlp]
  # Table 6, and the three further environments.
  further-environments:
    <<: *transfer
    options: {levels: [0.92, 0.94, 0.96, 0.98], iterations: 400, measure_every: 25, scratch: false}
    datasets: [simulated-database, simulated-batch, bitbrains-faults]
    models: [tcn-cnn]

  # Fig 13-15 and Table 8: the paper's state, discount and reward, in which updates are free.
  paper-controller: &controller
    protocol: tcn-cnn-dqn/controller
    options: &three-phases
      agents: {dqn: {state: paper, settings: {steps: 10000}}}
      policies: [never]
      # The paper does not say which layers a fine-tune trains. Here it is the last two.
      control: {update_cost: 0, passes: 10}
      streams: {course: three-phase, wrong_label_bursts: 0}
      test_streams: 3
      drift_index: true
    datasets: [web-to-batch]
    models: [tcn-cnn, cnn, mlp]
  adaptive-baselines:
    <<: *controller
    options: {<<: *three-phases, agents: {}, policies: [periodic-10, never]}
    models: [autoencoder, lstm, lstm-cnn]
  # Not in the paper: updates cost something, and the DQN meets fixed policies. A fine-tune is
  # one pass, as in AdaptiveClassifier, so these claims of ours count as reduced.
  policies:
    <<: *controller
    options:
      agents:
        dqn:
          settings: &ours
            {steps: 10000, gamma: 0.9, reward_scale: 0.3, centre_rewards: true, anneal: true}
        rehearsed-dqn: {rehearsed: true, settings: *ours}
        paper-dqn: {state: paper, settings: {steps: 10000}}
      label_conditions: true
    models: [tcn-cnn]
    seeds: 5

title: TCN-CNN and its DQN controller, a quick run of small models on the recordings
paper: tcn-cnn-dqn
seeds: 2

datasets:
  web: {source: recorded, entities: [web]}
  web-to-batch: {source: recorded}

models:
  # Single precision, which every processor has.
  tcn-cnn: &small
    model: tcn-cnn
    precision: float32
    window: 32
    zoom_channels: 2
    channels: [8, 8]
    hidden: [64, 32]
    dropout: 0
    learning_rate: 0.005
    epochs: 4
  cnn: {<<: *small, model: cnn-classifier}
  mlp: {model: mlp-classifier, window: 32, epochs: 4}
  linear: {model: linear-classifier, window: 32, epochs: 4}

experiments:
  classifiers:
    protocol: tcn-cnn-dqn/classification
    datasets: [web]
    models: [tcn-cnn, cnn, mlp, linear]
  transfer:
    protocol: tcn-cnn-dqn/transfer
    options: {levels: [0.8], iterations: 100, measure_every: 20, passes: 5}
    datasets: [web-to-batch]
    models: [tcn-cnn]
  policies:
    protocol: tcn-cnn-dqn/controller
    options:
      agents: {dqn: {settings: {steps: 600, learning_starts: 100, gamma: 0.5, centre_rewards: true}}}
      policies: [never, always, periodic-4, threshold-0.8]
      control: {cache_batches: 5, tuning_rate: 0.005}
      streams: {batches: 100}
      test_streams: 1
      deploy_accuracy: 0.8
    datasets: [web-to-batch]
    models: [tcn-cnn]

# Without bfloat16 training takes another path, and the DQN's choices magnify that.
check:
  tolerance: 0.035
  metrics:
    parameters: 0
    settled_accuracy: 0.12
    iterations/*: 10
    reward/*: 0.25
    "*s/dqn": 0.15
    accuracy/dqn: 0.05

title: cloudvigil experiment
paper: null
seeds: [0, 1]
datasets:
  fleet:
    vms: 1
    steps: 100
    step_seconds: 300
    roles: [web, database, batch, cache, idle]
    drift: 0.1
    source: simulated
    entities: null
    metrics: null
    faults: [cpu_hog]
    fault_share: 0.6
    fault_severity: [0.1, 1.0]
    fault_duration: [12, 48]
    clean_share: 0.5
models:
  robust-z: {model: robust-z, window: 1, scaling: robust, smoother: mean, holdout: 0.2,
    quantile: 0.99}
experiments:
  main:
    protocol: detection
    options: {per_vm: true, train_share: 0.5, buffer: 100}
    datasets: [fleet]
    models: [robust-z]
    sweep: {}
    seeds: null
check:
  tolerance: 0.005
  metrics: {}

title: The contrastive detector, a quick run of small budgets on a simulated fleet
paper: contrastive
seeds: 2

datasets:
  fleet:
    source: simulated
    vms: 4
    steps: 1000
    faults: [cpu_hog, disk_hog]
    fault_share: 0.1
    fault_severity: [0.5, 1]
    fault_duration: [12, 24]
    clean_share: 0

models:
  proposed: &paper
    {model: contrastive-paper, window: 16, batch_size: 32, epochs: 2, epoch_steps: 15, learning_rate: 0.003}
  cnn: {<<: *paper, contrastive_weight: 0}
  contrastive: &default {model: contrastive, window: 16, batch_size: 64, epochs: 2, learning_rate: 0.01}
  cross-entropy: {<<: *default, contrastive_weight: 0, self_supervised: false}
  z-score: {model: robust-z, scaling: z-score}

experiments:
  all-labels: &base
    protocol: contrastive/time-split
    options: {gap: 16}
    datasets: [fleet]
    models: [contrastive]
  encoders: {<<: *base, models: [proposed, cnn]}
  temperature: {<<: *base, models: [proposed], sweep: {temperature: [0.05, 0.2, 1.0]}}
  no-labels: {<<: *base, options: {gap: 16, incidents: 0}}
  few-labels: {<<: *base, models: [contrastive, cross-entropy], sweep: {incidents: [5, all]}}
  five-labels: {<<: *base, options: {gap: 16, incidents: 5}, models: [contrastive, cross-entropy]}
  left-out: {<<: *base, models: [contrastive, cross-entropy], sweep: {left_out: [null, cpu_hog]}}
  rivals: {<<: *base, options: {gap: 16, labels: true}, models: [z-score, random]}

check:
  tolerance: 0.02
  metrics: {prevalence: 0.001, labelled_incidents: 0}

title: The joint contrastive and classification detector, at its full budget
paper: contrastive

# The number of runs is fixed beforehand. Verdicts are paired by VM, and seeds are averaged first.
# In the quick config, ROC-AUC moved between seeds with a deviation of up to 0.08. Ten seeds bring
# that to 0.025, just under the paper's smallest lead, 0.029.
seeds: 10

# Every experiment fits one model on the first half of each VM's labelled rows, and on any unlabelled
# rows before them, and tests on the second half. Defaults are tuned with `measured: tuning`, on the
# 1st, 3rd... VM of each set. Verdicts on the extension come from the other VMs alone.

datasets:
  fleet:
    source: simulated
    vms: 20
    steps: 2016
    faults: [memory_leak, cpu_hog, network_hog, disk_hog]
    clean_share: 0
  smd:
    entities: [machine-1-2, machine-1-3, machine-1-5, machine-1-7, machine-1-8, machine-2-1,
      machine-2-3, machine-2-4, machine-2-7, machine-3-2, machine-3-4, machine-3-5]
  asd: {entities: [omi-1, omi-3, omi-5, omi-7, omi-9, omi-11]}

models:
  # The paper gives no length of training. This is our reading: up to 2,500 batches of 128.
  proposed: &paper {model: contrastive-paper, epochs: 100, precision: bfloat16}
  mlp: {<<: *paper, contrastive_weight: 0, encoder: mlp}
  cnn: {<<: *paper, contrastive_weight: 0}
  lstm: {<<: *paper, contrastive_weight: 0, encoder: lstm}
  # Attention trains faster in single precision on a processor.
  transformer: {<<: *paper, contrastive_weight: 0, encoder: transformer, precision: float32}

  # `contrastive` is ContrastiveDetector(). These take its parts away one after another.
  no-contrast: {model: contrastive, contrastive_weight: 0}
  cross-entropy: {model: contrastive, contrastive_weight: 0, self_supervised: false}
  labelled-only: &labelled
    model: contrastive-paper
    encoder: per-metric
    contrastive_weight: 0
    epochs: 8
    learning_rate: 0.003
    validation_share: 0

  # The same with the paper's encoder. This comparison was added once the one above was known.
  contrastive-cnn: &cnn {model: contrastive, encoder: cnn, learning_rate: 0.001, precision: bfloat16}
  cross-entropy-cnn: {<<: *cnn, contrastive_weight: 0, self_supervised: false}
  labelled-only-cnn: {<<: *labelled, encoder: cnn, learning_rate: 0.001, precision: bfloat16}

  lightgbm-8: {model: lightgbm-classifier, window: 8}
  lightgbm-64: {model: lightgbm-classifier, window: 64}
  z-score: {model: robust-z, scaling: z-score}

experiments:
  # With a copy of Yahoo S5: --set "experiments.encoders.datasets=[yahoo-a1]"
  encoders: &table
    protocol: contrastive/time-split
    options: {most_windows: 10000}
    datasets: &real [cloud-monitoring, nab-cloudwatch, smd, asd, jumpstarter]
    models: [proposed, mlp, cnn, lstm, transformer]

  test-jitter: &study
    <<: *table
    options: {most_windows: 10000, test_jitters: [0.05, 0.1, 0.2, 0.3]}
    datasets: [cloud-monitoring]  # the nearest to Yahoo S5
    models: [proposed]
  temperature: &sweep
    <<: *study
    options: {most_windows: 10000}
    sweep: {temperature: [0.05, 0.1, 0.2, 0.5, 1.0]}
  learning-rate: {<<: *sweep, sweep: {learning_rate: [1.0e-5, 5.0e-5, 1.0e-4, 5.0e-4, 1.0e-3]}}
  negative-ratio: {<<: *sweep, sweep: {negative_ratio: [0.5, 1, 2, 3, 4]}}
  jitter: {<<: *sweep, sweep: {jitter: [0, 0.05, 0.1, 0.2, 0.3]}}
  lambda: {<<: *sweep, sweep: {contrastive_weight: [0, 0.25, 0.5, 0.75, 0.9]}}

  all-labels: &extension
    protocol: contrastive/time-split
    datasets: *real
    models: [contrastive]
    seeds: 5
  no-labels: {<<: *extension, options: {incidents: 0}}
  few-labels:
    <<: *extension
    models: [contrastive, cross-entropy]
    sweep: {incidents: [1, 5, 20, all]}
  five-labels:
    <<: *extension
    options: {incidents: 5}
    models:
      [contrastive, no-contrast, cross-entropy, labelled-only,
       contrastive-cnn, cross-entropy-cnn, labelled-only-cnn]
  rivals:
    <<: *extension
    options: {labels: true}  # so that every rival may leave the incidents out of its training
    models: [lightgbm-8, lightgbm-64, z-score, robust-z, fleet-detector, random]
    seeds: 1
  left-out:
    <<: *extension
    datasets: [fleet]
    models: [contrastive, cross-entropy]
    sweep: {left_out: [null, memory_leak, cpu_hog, network_hog, disk_hog]}

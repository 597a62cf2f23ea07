title: A joint contrastive and classification detector, and learning from few labels
seeds: 5

# Every experiment fits one model on the first half of each VM's labelled rows, and on any unlabelled
# rows before them, and tests on the second half. Defaults are tuned with `measured: tuning`, on the
# 1st, 3rd... VM of each set. Verdicts on the extension come from the other VMs alone.

models:
  # The default encoder by cross-entropy alone. Like `contrastive`, it takes unlabelled rows as healthy.
  cross-entropy: {model: contrastive, contrastive_weight: 0, self_supervised: false}
  z-score: {model: robust-z, scaling: z-score}

experiments:
  few-labels:
    protocol: contrastive/time-split
    datasets: &real [nab-cloudwatch, smd, asd]
    models: [contrastive, cross-entropy]
    sweep: {incidents: [1, 5, 20, all]}
  all-labels:
    protocol: contrastive/time-split
    datasets: *real
    models: [contrastive, lightgbm-classifier, z-score, robust-z, random]

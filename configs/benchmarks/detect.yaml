# The shipped scorer was trained on SMD and ASD. scripts/scorer/evaluate.py leaves each set out.
title: Detection without labels, and alerts, on SMD, ASD and NAB
seeds: 3

datasets:
  smd:
    entities: [machine-1-2, machine-1-3, machine-1-5, machine-1-7, machine-1-8, machine-2-1,
      machine-2-3, machine-2-4, machine-2-7, machine-3-2, machine-3-4, machine-3-5]
  asd: {entities: [omi-1, omi-3, omi-5, omi-7, omi-9, omi-11]}

experiments:
  servers:
    protocol: alerts
    datasets: [smd, asd]
    models: [fleet-detector, domain-som, robust-z, random]
  cloudwatch:
    protocol: alerts
    # NAB's own probation: the first 15 % of each series is for learning.
    options: {train_share: 0.15}
    datasets: [nab-cloudwatch]
    models: [fleet-detector, domain-som, robust-z, random]

title: Detection without labels, and alerts, on SMD, ASD and NAB
seeds: 3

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

title: The recommended models and the SOM on real servers, for the regression gate
seeds: 1

datasets:
  smd:
    entities: [machine-1-2, machine-1-3, machine-1-5, machine-1-7, machine-1-8, machine-2-1,
      machine-2-3, machine-2-4, machine-2-7, machine-3-2, machine-3-4, machine-3-5]
  asd: &asd {entities: [omi-1, omi-3, omi-5, omi-7, omi-9, omi-11]}
  asd-load: {<<: *asd, source: asd, metrics: [m1, m7, m13]}

experiments:
  servers:
    protocol: alerts
    datasets: [smd, asd]
    models: [fleet-detector, domain-som]
  cloudwatch:
    protocol: alerts
    options: {train_share: 0.15}
    datasets: [nab-cloudwatch]
    models: [fleet-detector]
  load:
    protocol: rolling-origin
    options: {stride: 101}
    datasets: [asd-load]
    models: [fleet-forecaster]

check:
  tolerance: 0.003
  metrics: {"delay_steps*": 0.2, "firing_outside*": 0.0005, coverage: 0.01, "relative_*": 0.004}

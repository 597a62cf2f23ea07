title: The recommended models and the SOM on real servers, for the regression gate
seeds: 1

datasets:
  asd-load: {source: asd, metrics: [m1, m7, m13]}

models:
  fleet-forecaster: {samples: 20000}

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

title: The forecasters on Bitbrains, for the regression gate
seeds: 1

datasets:
  bitbrains: {metrics: [cpu, memory]}

models:
  var-cnn-lstm: {samples: 4000, epochs: 5}

experiments:
  load:
    protocol: rolling-origin
    options: {least_steps: 8000, most_vms: 25}
    datasets: [bitbrains]
    models: [fleet-forecaster, var-cnn-lstm]

check:
  tolerance: 0.008

title: The VAR + CNN-LSTM forecaster, a quick run on a small simulated fleet
paper: forecast
seeds: 2

datasets:
  fleet: {source: simulated, vms: 5, steps: 864, metrics: [cpu, memory]}

models:
  var-cnn-lstm: &quick {samples: 1500, epochs: 4}
  arima-lstm: *quick
  var-gru: *quick
  var-mlp: *quick
  cnn: *quick
  cnn-lstm: *quick
  relu: {<<: *quick, model: var-cnn-lstm, activation: relu}
  lightgbm-forecaster: {samples: 10000, trees: 30}

experiments:
  short:
    protocol: rolling-origin
    datasets: [fleet]
    models: [var-cnn-lstm, arima-lstm, var-gru, var-mlp, cnn, var, cnn-lstm, relu, last-value, seasonal-naive]
    options: {horizon: 24, stride: 6, mse_at: [6, 24], units: band}
  long:
    protocol: rolling-origin
    datasets: [fleet]
    models: [var-cnn-lstm, arima-lstm, var-gru, var-mlp, cnn, var]
    options: {horizon: 80, stride: 6, mse_at: [80], msse_at: [8, 64], units: band}
  recommended:
    protocol: rolling-origin
    datasets: [fleet]
    models: [fleet-forecaster, lightgbm-forecaster, var]
    options: {stride: 6}

check:
  tolerance: 0.004
  metrics: {mse/*: 0.0001, msse/*: 0.0001}

title: Reproducing the VAR + CNN-LSTM load forecaster
paper: forecast
seeds: 3

datasets:
  bitbrains: {metrics: [cpu, memory]}

models:
  # The paper trains on 70,800 samples; fewer keep the run to minutes.
  var-cnn-lstm: &budget {samples: 8000}
  arima-lstm: *budget
  var-gru: *budget
  var-mlp: *budget
  cnn: *budget
  cnn-lstm: *budget
  relu: {<<: *budget, model: var-cnn-lstm, activation: relu}

# Errors are in fractions of capacity. The Google machine's trace is in those already.
experiments:
  short: &short
    protocol: rolling-origin
    datasets: [bitbrains]
    models: [var-cnn-lstm, arima-lstm, var-gru, var-mlp, cnn, var, cnn-lstm, relu, last-value, seasonal-naive]
    options: &two-hours
      {horizon: 24, mse_at: [6, 12, 18, 24], least_steps: 8000, units: fraction-of-percent}
  short-machine:
    <<: *short
    datasets: [google-machine]
    options: {<<: *two-hours, stride: 6, units: own}
  short-jobs:
    <<: *short
    datasets: [google-jobs]
    models: [var-cnn-lstm, arima-lstm, var-gru, var-mlp, cnn, var, cnn-lstm, relu, last-value]
    options: {<<: *two-hours, stride: 6, least_steps: 0, most_vms: 100}

  long: &long
    <<: *short
    models: [var-cnn-lstm, arima-lstm, var-gru, var-mlp, cnn, var, last-value, seasonal-naive]
    options: &days
      horizon: 400
      mse_at: [80, 200, 400]
      msse_at: [8, 16, 32, 64, 128]
      least_steps: 8000
      units: fraction-of-percent
  long-machine:
    <<: *long
    datasets: [google-machine]
    options: {<<: *days, stride: 6, units: own}

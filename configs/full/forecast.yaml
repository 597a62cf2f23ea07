title: The VAR + CNN-LSTM load forecaster, at the paper's budget
paper: forecast

# The number of runs is fixed beforehand. Verdicts are paired by host, so only more hosts narrow
# their intervals. In the quick config, the hybrid's relative MSE moved by at most 2 % between seeds
# on the sets with many hosts. Three seeds bring that to about 1 %, against a margin of 5 %.
seeds: 3

datasets:
  bitbrains:
    metrics: [cpu, memory]
    entities: [rnd-10, rnd-20, rnd-30, rnd-40, rnd-50, rnd-60, rnd-70, rnd-80, rnd-90, rnd-100,
      rnd-110, rnd-120, rnd-130, rnd-140, rnd-150, rnd-160, rnd-170, rnd-180, rnd-190, rnd-200,
      rnd-210, rnd-220, rnd-230, rnd-240, rnd-250, rnd-260, rnd-270, rnd-280, rnd-290, rnd-300,
      rnd-310, rnd-320, rnd-330, rnd-340, rnd-350, rnd-360, rnd-370, rnd-380, rnd-390, rnd-400,
      rnd-410, rnd-420, rnd-430, rnd-440, rnd-450, rnd-460, rnd-470, rnd-480, rnd-490, rnd-500]

models:
  # The paper's 70,800 samples and 100 epochs. Its batches of one would take seven million updates
  # for each model, so batches hold 64, and training stops after ten epochs without a gain.
  arima-lstm: &budget {samples: 70800}
  var-cnn-lstm: {<<: *budget, gates: spocu}
  var-gru: *budget
  var-mlp: *budget
  cnn: *budget
  cnn-lstm: {<<: *budget, gates: spocu}
  relu: {<<: *budget, model: var-cnn-lstm, activation: relu}

# Errors are in fractions of capacity. The trace of a single Google machine decides nothing, and is
# left to the quick config.
experiments:
  short: &short
    protocol: rolling-origin
    datasets: [bitbrains]
    models: [var-cnn-lstm, arima-lstm, var-gru, var-mlp, cnn, var, cnn-lstm, relu, last-value, seasonal-naive]
    options: &two-hours
      {horizon: 24, mse_at: [6, 12, 18, 24], least_steps: 8000, units: fraction-of-percent}
  short-jobs:
    <<: *short
    datasets: [google-jobs]
    models: [var-cnn-lstm, arima-lstm, var-gru, var-mlp, cnn, var, cnn-lstm, relu, last-value]
    options: {<<: *two-hours, stride: 6, least_steps: 0, most_vms: 400}

  long: &long
    <<: *short
    models: [var-cnn-lstm, arima-lstm, var-gru, var-mlp, cnn, var, last-value, seasonal-naive]
    options: &days
      horizon: 400
      mse_at: [80, 200, 400]
      msse_at: [8, 16, 32, 64, 128]
      least_steps: 8000
      units: fraction-of-percent

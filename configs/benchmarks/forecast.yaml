title: FleetForecaster with its defaults on other fleets and sampling steps
seeds: 1

datasets:
  bitbrains: {metrics: [disk, network]}
  # The columns of these two sets have no names; these are the first and two others.
  asd: {metrics: [m1, m7, m13]}
  smd: {metrics: [m1, m7, m13]}

experiments:
  five-minutes: &rolling
    protocol: rolling-origin
    datasets: [asd]
    models: [fleet-forecaster, chronos-2, lightgbm-forecaster, var, seasonal-naive]
    options: {stride: 251}
  one-minute: {<<: *rolling, datasets: [smd], options: {stride: 1201, most_vms: 6}}
  half-hours:
    <<: *rolling
    datasets: [bitbrains]
    options: {step: 30min, stride: 43, least_steps: 1300, most_vms: 12}
  one-day-of-history:
    <<: *rolling
    datasets: [google-jobs]
    models: [fleet-forecaster, chronos-2, lightgbm-forecaster, var]
    options: {stride: 11, most_vms: 37}

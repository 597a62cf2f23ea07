title: FleetForecaster with its defaults on other fleets and sampling steps
seeds: 1

datasets:
  bitbrains: {metrics: [disk, network]}
  # The columns of these two sets have no names; these are the first and two others.
  # FleetForecaster was pre-trained on most of their machines, which flatters it there.
  asd: {metrics: [m1, m7, m13], entities: [omi-1, omi-3, omi-5, omi-7, omi-9, omi-11]}
  smd:
    metrics: [m1, m7, m13]
    entities: [machine-1-2, machine-1-3, machine-1-5, machine-1-7, machine-1-8, machine-2-1,
      machine-2-3, machine-2-4, machine-2-7, machine-3-2, machine-3-4, machine-3-5]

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

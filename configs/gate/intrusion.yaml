title: VMShield on ToN-IoT and IDS2018, for the regression gate
seeds: 1

models:
  vmshield: {window: 1}

experiments:
  single-rows:
    protocol: vmshield/folds
    options: {within: class, folds: 3, most_labels: 10000}
    datasets: [ton-iot-memory, cic-ids2018]
    models: [vmshield]

check:
  tolerance: 0.004
  metrics: {false_alarms: 40, precision: 0.008, tpr: 0.015, pooled/tpr: 0.1}

title: SOM detection domains, a quick run on a small simulated fleet
paper: som
seeds: 3

datasets:
  fleet: {source: simulated, vms: 20, steps: 1152}
  labelled: {source: simulated, vms: 5, steps: 1152, faults: [memory_leak, cpu_hog, disk_hog]}

models:
  da-som: &paper-som {model: domain-som, domains: auto, scaling: min-max, single_pass: true}
  da-som-busy: {<<: *paper-som, neurons: busy}
  k-nn: {k: 5, scaling: min-max}
  k-means-8: {model: k-means, centres: 8, scaling: min-max}
  k-means-169: {model: k-means, centres: 169, scaling: min-max}
  som-global: {model: domain-som, domains: 1}
  som-per-domain: {model: domain-som, domains: auto}
  som-per-vm: {model: domain-som, domains: per-vm}

experiments:
  map-size: &paper-protocol
    protocol: som/injected-faults
    options: {training_samples: 1000, train_share: 0.6}
    datasets: [fleet]
    models: [da-som]
    sweep: {size: [8, 13]}
  neighbourhood: {<<: *paper-protocol, sweep: {neighbourhood: [0.1, 0.5]}}
  learning-rate: {<<: *paper-protocol, sweep: {learning_rate: [0.2, 1.0]}}
  baselines:
    <<: *paper-protocol
    models: [da-som, k-nn, k-means-8, k-means-169, isolation-forest, robust-z, random]
    sweep: {}
  contamination:
    <<: *paper-protocol
    models: [da-som, da-som-busy]
    sweep: {contamination: [0, 0.05]}
  cost:
    protocol: som/cost
    datasets: [fleet]
    models: [da-som, k-nn, k-means-169]
    sweep: {training_samples: [1000, 3000]}
  domains:
    protocol: som/injected-faults
    options: {train_share: 0.6}
    datasets: [fleet]
    models: [som-global, som-per-domain, som-per-vm]
  simulated-incidents:
    datasets: [labelled]
    models: [som-per-vm, robust-z, random]

check:
  tolerance: 0.002
  metrics: {delay_steps: 0.1, false_alerts_per_day: 0.05}

title: SOM detection domains (DA_SOM), at the paper's budget
paper: som

# The number of runs is fixed beforehand. In the quick config's ten seeds, the widest paired
# interval of a sweep was ± 0.022 in AUC, a deviation of 0.031. Forty seeds narrow that to ± 0.01,
# which is half the margin. Real incidents are paired by machine, so more seeds would not help
# there.
seeds: 40

datasets:
  # A reading a second, as in the paper. Its VMs are alike; domains need a mixed fleet.
  alike-fleet: {source: simulated, vms: 100, steps: 2016, step_seconds: 1, roles: [web]}
  mixed-fleet: {source: simulated, vms: 100, steps: 2016, step_seconds: 1}
  mixed-week: {source: simulated, vms: 100, steps: 2016}
  bitbrains:
    entities: [rnd-10, rnd-20, rnd-30, rnd-40, rnd-50, rnd-60, rnd-70, rnd-80, rnd-90, rnd-100,
      rnd-110, rnd-120, rnd-130, rnd-140, rnd-150, rnd-160, rnd-170, rnd-180, rnd-190, rnd-200,
      rnd-210, rnd-220, rnd-230, rnd-240, rnd-250, rnd-260, rnd-270, rnd-280, rnd-290, rnd-300,
      rnd-310, rnd-320, rnd-330, rnd-340, rnd-350, rnd-360, rnd-370, rnd-380, rnd-390, rnd-400,
      rnd-410, rnd-420, rnd-430, rnd-440, rnd-450, rnd-460, rnd-470, rnd-480, rnd-490, rnd-500]
  smd:
    entities: [machine-1-2, machine-1-3, machine-1-5, machine-1-7, machine-1-8, machine-2-1,
      machine-2-3, machine-2-4, machine-2-7, machine-3-2, machine-3-4, machine-3-5]
  asd: {entities: [omi-1, omi-3, omi-5, omi-7, omi-9, omi-11]}

models:
  # The paper's set-up as we read it: detection domains, min-max scaling, each sample used once.
  da-som: &paper-som {model: domain-som, domains: auto, scaling: min-max, single_pass: true}
  da-som-busy: {<<: *paper-som, neurons: busy}
  k-nn: {k: 5, scaling: min-max}
  k-means-8: {model: k-means, centres: 8, scaling: min-max}
  k-means-169: {model: k-means, centres: 169, scaling: min-max}
  # The library's defaults.
  som-global: {model: domain-som, domains: 1}
  som-per-domain: {model: domain-som, domains: auto}
  som-per-vm: {model: domain-som, domains: per-vm}
  som-min-max: {model: domain-som, domains: per-vm, scaling: min-max}
  k-nn-z: {model: k-nn}
  k-means-z: {model: k-means, centres: 169}

experiments:
  # Tables 1-3 on the three main faults; Tables 4-6 on the disk hog, without a disk metric.
  map-size: &paper-protocol
    protocol: som/injected-faults
    options: {training_samples: 1000}
    datasets: [alike-fleet, bitbrains]
    models: [da-som]
    sweep: &sizes {size: [8, 13, 18, 20, 24]}
  neighbourhood:
    <<: *paper-protocol
    sweep: &radii {neighbourhood: [0.1, 0.2, 0.3, 0.4, 0.5]}
  learning-rate:
    <<: *paper-protocol
    sweep: &rates {learning_rate: [0.2, 0.4, 0.6, 0.8, 1.0]}

  # Tables 4-6 again, with a disk metric.
  map-size-disk: &with-disk
    <<: *paper-protocol
    options: {training_samples: 1000, metrics: [cpu, memory, network, disk]}
    sweep: *sizes
  neighbourhood-disk: {<<: *with-disk, sweep: *radii}
  learning-rate-disk: {<<: *with-disk, sweep: *rates}

  # Fig 3.
  baselines:
    <<: *paper-protocol
    datasets: [alike-fleet, mixed-fleet, bitbrains]
    models: [da-som, k-nn, k-means-8, k-means-169, isolation-forest, robust-z, random]
    sweep: {}
  contamination:
    <<: *paper-protocol
    models: [da-som, da-som-busy]
    sweep: {contamination: [0, 0.01, 0.02, 0.05]}
  cost:
    protocol: som/cost
    datasets: [alike-fleet]
    models: [da-som, k-nn, k-means-8, k-means-169]
    sweep: {training_samples: [1000, 3000, 10000, 30000, 100000]}
    seeds: 10

  # Not in the paper: are domains worth having, and does the method find real incidents?
  domains:
    protocol: som/injected-faults
    datasets: [mixed-week, bitbrains]
    models: [som-global, som-per-domain, som-per-vm, robust-z, random]
  real-domains:
    options: {per_vm: false}
    datasets: [smd, asd]
    models: [som-global, som-per-domain, som-per-vm, robust-z, random]
    seeds: 5
  real-baselines:
    datasets: [smd, asd]
    models: [som-per-vm, som-min-max, k-nn-z, k-means-z, isolation-forest, robust-z, random]
    seeds: 3

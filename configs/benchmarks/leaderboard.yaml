title: Every detector that needs no labels, on every labelled set of series
seeds: 1

# To keep the run short, the three largest sets give every second machine, starting with the second.
datasets:
  smd:
    entities: [machine-1-3, machine-1-7, machine-2-1, machine-2-4, machine-3-2, machine-3-5]
  asd:
    entities: [omi-1, omi-3, omi-5, omi-7, omi-9, omi-11]
  jumpstarter:
    entities: [service2, service6, service10, service14, service18, service22, service26]
  # Of the series with 100 unbroken training rows, which the longest windows need.
  cloud-monitoring:
    entities: [app1-01, app1-03, app1-05, app1-07, app2-01, app2-03, app2-05, app2-07, app2-09,
      ingress-01, ingress-03, ingress-05, mongo-01, mongo-03, outbound-01, outbound-03, outbound-05,
      outbound-07, outbound-09, outbound-11, outbound-13, outbound-15, outbound-17, outbound-19,
      outbound-21, outbound-23, purchase-02, purchase-04, purchase-06]

experiments:
  detectors:
    # Where the makers give no split, the first third of each series is for learning.
    options: {train_share: 0.3333}
    datasets: [smd, asd, jumpstarter, cloud-monitoring, nab-cloudwatch, nab-known-cause, nezha]
    models: [fleet-detector, domain-som, contrastive, vmshield, vmshield-encoder, lstm-autoencoder,
      usad, tranad, omni-anomaly, pca, lof, k-nn, k-means, isolation-forest, robust-z, random]

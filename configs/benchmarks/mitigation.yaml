title: VMShield's mitigation controller in a closed loop
paper: vmshield
seeds: 4

datasets:
  healthy-fleet: {source: simulated, vms: 30, steps: 800}

experiments:
  mitigation:
    protocol: vmshield/mitigation
    datasets: [healthy-fleet]
    models: [vmshield]

"""Simulated fleets, from a seed that no default was tuned on."""

from dataclasses import replace

import numpy as np

import cloudvigil as cv

SEED = 20270104
# VMs, and five-minute steps of each.
SIZES = {"small": (2, 576), "usual": (10, 2016), "ten times": (100, 2016)}


def labelled_fleet(size):
    """Five metrics, with faults throughout."""
    return cv.simulate(*SIZES[size], fault_share=0.1, clean_share=0, seed=SEED)


def wide_fleet(vms, steps, metrics, **faults):
    """A fleet at one minute, widened with noisy multiples of its five metrics."""
    data = cv.simulate(vms, steps, step_seconds=60, seed=SEED, **faults)
    values = data.values[:, np.arange(metrics) % len(data.metrics)]
    values *= np.random.default_rng(SEED).lognormal(0, 0.02, values.shape)
    names = tuple(f"{data.metrics[k % 5]}{k // 5 or ''}" for k in range(metrics))
    return replace(data, metrics=names, values=np.ascontiguousarray(values), annotations={})

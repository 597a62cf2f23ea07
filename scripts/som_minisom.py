"""`DomainSOM`'s accuracy on SMD beside MiniSom's, with one map per machine.

python scripts/som_minisom.py [--data-dir DIR]
"""

import argparse
from collections import defaultdict

import numpy as np
from minisom import MiniSom

from cloudvigil import metrics
from cloudvigil.data import load_dataset
from cloudvigil.som import DomainSOM

SEEDS = range(5)


def ours(train, test, seed):
    return DomainSOM(seed=seed).fit(train).score(test).values


def minisom(train, test, seed):
    mean, deviation = train.mean(axis=0), train.std(axis=0)
    deviation[deviation < 1e-12] = 1
    train, test = (train - mean) / deviation, (test - mean) / deviation
    som = MiniSom(13, 13, train.shape[1], sigma=3, random_seed=seed)
    som.train(train, len(train), random_order=True)
    return np.linalg.norm(test - som.quantization(test), axis=1)


def compare(data_dir):
    quality = defaultdict(list)
    for _, vm in load_dataset("smd", data_dir).by_entity():
        test = vm["split"] == "test"
        for name, detect in (("DomainSOM", ours), ("MiniSom", minisom)):
            found = [detect(vm.values[~test], vm.values[test], seed) for seed in SEEDS]
            quality[name].append([metrics.vus_pr(vm["label"][test] > 0, s) for s in found])
    tables = {name: np.array(rows) for name, rows in quality.items()}
    for name, table in tables.items():
        halves = f"1st, 3rd, ... machines {table[::2].mean():.3f}, others {table[1::2].mean():.3f}"
        print(f"{name:10}VUS-PR {metrics.estimate(table.mean(axis=0))}  ({halves})")
    lead = metrics.compare(*(table.mean(axis=1) for table in tables.values())).difference
    print(f"Lead, paired by machine: {lead:+.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data-dir")
    compare(parser.parse_args().data_dir)

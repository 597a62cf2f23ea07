"""Train FleetDetector's scorer on labelled public data and generated faults.

python scripts/scorer/train.py [--leave-out smd] [--out FILE] [--work runs/scorer]

The data sets are read from CLOUDVIGIL_DATA. Each machine's examples are kept in --work, under a
digest of the code that made them, so a stopped run resumes. NAB is never trained on.
"""

import argparse
import hashlib
from pathlib import Path

import generated
import numpy as np
import safetensors.numpy
import torch

import cloudvigil as cv
from cloudvigil import evidence
from cloudvigil.core.tables.labels import Labels
from cloudvigil.data import FAULTS, load_dataset
from cloudvigil.evidence.pooling import CHANNELS
from cloudvigil.fleet.detector.scorer import MonotoneScorer
from cloudvigil.metrics import runs
from cloudvigil.preprocessing import split_by_time

SHIPPED = Path(evidence.__file__).parents[1] / "fleet" / "detector" / "scorer.safetensors"

# Each source's weight in the loss, which its machines share equally.
SOURCES = {"smd": 1, "asd": 1, "jumpstarter": 1, "cloud-monitoring": 0.4}
SOURCES |= {"generated": 0.2, "simulated": 0.12}
GENERATED_MACHINES = 120
POSITIVES, NEGATIVES, POSITIVE_WEIGHT = 400, 1600, 0.15
NETWORKS, UNITS, UPDATES, BATCH = 3, 10, 600, 1024


def machines(source):
    """Each machine's name, and a function that gives its rows."""
    if source == "generated":
        return [(seed, lambda s=seed: generated.machine(s)) for seed in range(GENERATED_MACHINES)]
    if source == "simulated":  # With a seed that no config uses.
        fleet = cv.simulate(30, 4500, faults=list(FAULTS), clean_share=1 / 3, seed=987_654)
    else:
        fleet = load_dataset(source)
    return [(name, lambda vm=vm: vm) for name, vm in fleet.by_entity()]


def split(vm):
    """As the set's makers split it, or else the first third and the rest."""
    if "split" not in vm.annotations:
        return split_by_time(vm, 1 / 3)
    return vm.take(vm["split"] == "train"), vm.take(vm["split"] == "test")


def features_of(train, test):
    """The test rows' features, exactly as a detector that was fitted on `train` sees them."""
    detector = cv.FleetDetector(warm_up=min(60, len(train))).fit(train)
    stream = detector.stream()
    stream.catch_up(train)
    return stream.advance(
        test,
        lambda batch: [np.vstack([found.features for *_, found in detector._evidence.read(batch)])],
    ).arrays[0]


def examples(vm):
    """A weighted sample of one machine's rows: their features, labels and weights."""
    train, test = split(vm)
    faulty, rng = Labels.parse(test["label"]).faulty, np.random.default_rng(0)
    if not faulty.any():
        return np.empty((0, len(evidence.FEATURES) + 2), np.float32)
    features = np.nan_to_num(features_of(train, test))
    # A long incident counts for more than a short one, but not in proportion.
    chance, unsure = np.zeros(len(faulty)), np.zeros(len(faulty), bool)
    for start, stop in zip(*runs(faulty), strict=True):
        chance[start:stop], unsure[max(start - 5, 0) : stop + 15] = (stop - start) ** -0.4, True
    positives = rng.choice(len(faulty), POSITIVES, p=chance / chance.sum())

    # Healthy rows with much evidence are drawn more often, and weigh as much less.
    healthy = np.flatnonzero(~unsure)
    size = features[healthy].sum(axis=1)
    chance = np.where(size > np.quantile(size, 0.9), 6.0, 1.0)
    drawn = rng.choice(len(healthy), NEGATIVES, p=chance / chance.sum())
    weights = np.append(
        np.full(POSITIVES, POSITIVE_WEIGHT / POSITIVES),
        1 / chance[drawn] / (1 / chance[drawn]).sum(),
    )
    rows = np.append(positives, healthy[drawn])
    return np.column_stack([features[rows], faulty[rows], weights]).astype(np.float32)


def examples_of(source, work):
    """Those of all the source's machines, weighted by `SOURCES`."""
    code = [*Path(evidence.__file__).parent.glob("*.py"), Path(generated.__file__), Path(__file__)]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(code))).hexdigest()
    folder = work / digest[:12] / source
    folder.mkdir(parents=True, exist_ok=True)
    tables = []
    for name, rows in machines(source):
        path = folder / f"{str(name).replace('/', '-')}.npy"
        if not path.exists():
            np.save(folder / "draft.npy", examples(rows()))
            (folder / "draft.npy").replace(path)
        tables.append(np.load(path))
    table = np.vstack(tables)
    table[:, -1] *= SOURCES[source] / table[:, -1].sum()
    return table


def network(features, labels, chances, seed):
    """Logistic loss, with the weights kept at or above zero. Gives weights, biases and outputs."""
    torch.manual_seed(seed)
    count = features.shape[1]
    weights = (torch.rand(count, UNITS + 1) ** 4 * 5 / count).requires_grad_()
    biases = torch.cat([torch.tensor([-2.0]), 0.7 * torch.randn(UNITS) - 0.5]).requires_grad_()
    outputs = torch.full((UNITS,), 2 / UNITS, requires_grad=True)
    optimiser = torch.optim.Adam(
        [{"params": [weights], "lr": 0.004}, {"params": [biases, outputs]}], 0.03
    )
    schedule = torch.optim.lr_scheduler.StepLR(optimiser, UPDATES * 3 // 4, 0.2)
    for _ in range(UPDATES):
        rows = torch.searchsorted(chances, torch.rand(BATCH, dtype=torch.float64))
        # Noise that is shared by a channel's features keeps any one channel from deciding alone.
        noise = 0.2 * torch.randn(BATCH, len(CHANNELS)).repeat(1, count // len(CHANNELS))
        hidden = (features[rows] + noise) @ weights + biases
        logits = hidden[:, 0] + hidden[:, 1:].tanh() @ outputs
        loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, labels[rows])
        optimiser.zero_grad()
        (loss + 1e-4 * (weights.square().sum() + outputs.square().sum())).backward()
        optimiser.step()
        schedule.step()
        with torch.no_grad():
            weights.clamp_(min=0)
            outputs.clamp_(min=0)
    return [array.detach().numpy() for array in (weights, biases, outputs)]


def train(work, leave_out=()):
    """The mean of a few networks, as one scorer."""
    table = np.vstack([examples_of(source, work) for source in SOURCES if source not in leave_out])
    features, labels, chances = table[:, :-2], table[:, -2], table[:, -1].cumsum(dtype=float)
    mean, deviation = features.mean(axis=0), features.std(axis=0) + 0.05
    data = [torch.tensor(a) for a in ((features - mean) / deviation, labels, chances / chances[-1])]
    weights, biases, outputs = zip(*(network(*data, seed) for seed in range(NETWORKS)), strict=True)

    def joined(parts):
        linear = np.mean([part[..., :1] for part in parts], axis=0)
        return np.concatenate([linear, *(part[..., 1:] for part in parts)], axis=-1)

    weights = joined(weights) / deviation[:, None]
    return MonotoneScorer(
        weights, joined(biases) - mean @ weights, np.concatenate(outputs) / NETWORKS
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--leave-out", nargs="*", default=[], choices=SOURCES)
    parser.add_argument("--out", type=Path, default=SHIPPED)
    parser.add_argument("--work", type=Path, default=Path("runs/scorer"))
    options = parser.parse_args()
    torch.set_num_threads(1)
    safetensors.numpy.save_file(vars(train(options.work, options.leave_out)), options.out)

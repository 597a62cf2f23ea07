"""Pre-train `FleetForecaster` on MIT-licensed telemetry and generated series, on one thread.

    python scripts/pretrain_forecaster.py --work FOLDER

It draws shards of training cases into FOLDER, trains on them, and writes the weights into the
package. Run it again after an interruption, and it goes on from the last shard or checkpoint.
Every fourth machine of each set is held out, and Bitbrains and Google are never read.
"""

import argparse
import time
from dataclasses import fields
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from generated_series import DAY, HOUR, MINUTE, WEEK, YEAR, Generator
from threadpoolctl import threadpool_limits

from cloudvigil.core.estimators.series import Series
from cloudvigil.core.saving.storage import write_folder
from cloudvigil.core.tables.steps import sampling_step
from cloudvigil.data import load_dataset
from cloudvigil.fleet.forecaster.bounds import without_glitches
from cloudvigil.fleet.forecaster.design import Calendar, Design
from cloudvigil.fleet.forecaster.examples import TrainingCases, draw_steps
from cloudvigil.fleet.forecaster.features import FeatureMaker, with_every_feature
from cloudvigil.fleet.forecaster.model import PRETRAINED
from cloudvigil.fleet.forecaster.optimiser import Muon
from cloudvigil.fleet.forecaster.past import LEAST_ROWS
from cloudvigil.fleet.forecaster.training import new_mixer
from cloudvigil.nn.training import shuffled_batches
from cloudvigil.preprocessing import to_grid

# The odds of drawing each set, and each sampling step of a generated series.
SETS = {"smd": 8, "asd": 4, "jumpstarter": 6, "cloud-monitoring": 1.2, "nab": 0.8}
STEPS = {1: 1, 10: 1, 15: 1, 30: 1, MINUTE: 7, 2 * MINUTE: 1, 5 * MINUTE: 42, 10 * MINUTE: 2}
STEPS |= {15 * MINUTE: 4, 30 * MINUTE: 6, HOUR: 12, 2 * HOUR: 7, 4 * HOUR: 2, 6 * HOUR: 2}
STEPS |= {12 * HOUR: 1, DAY: 7, WEEK: 1.5, YEAR // 12: 2.5}
PLANNING_STEPS = {
    5 * MINUTE: 2,
    15 * MINUTE: 1,
    30 * MINUTE: 3,
    HOUR: 3,
    2 * HOUR: 6,
    6 * HOUR: 2,
    DAY: 3,
}
PEAK_STEPS = {MINUTE: 1, 5 * MINUTE: 12, 15 * MINUTE: 2, 30 * MINUTE: 2, HOUR: 3, 2 * HOUR: 1.5}
SHARD_CASES, ORIGINS = 20_000, 22
# Of every eight shards, these are of real series.
GROUP, REAL_SHARDS = 8, (0, 3, 6)
WIDTH, BATCH_SIZE, RATE, WEIGHT_DECAY, FALLING_SHARE = 160, 1024, 0.012, 0.08, 0.7


def real_machines(data_dir, held_out):
    """By set: each machine's step in seconds and its rows by metrics, less the constant ones."""
    machines = {}
    for name in SETS:
        found = []
        for step, values in read_set(name, data_dir):
            moving = (np.diff(values, axis=0) != 0).mean(axis=0) > 0.005
            if moving.any() and len(values) > 400:
                found.append((step, values[:, moving]))
        machines[name] = [m for index, m in enumerate(found) if (index % 4 == 3) == held_out]
    return machines


def read_set(name, data_dir):
    """Each machine at its own step, with gaps filled forward."""
    for part in ("nab-cloudwatch", "nab-known-cause") if name == "nab" else [name]:
        vms = dict(load_dataset(part, data_dir).by_entity())
        # The order decides which machines are held out.
        for vm in vms.values() if name == "asd" else map(vms.get, sorted(vms)):
            values = pd.DataFrame(to_grid(vm).values).dropna(axis=1, how="all").ffill().bfill()
            yield sampling_step(vm) // 10**9, values.to_numpy()


def pick(rng, odds):
    shares = np.array(list(odds.values()), float)
    return list(odds)[rng.choice(len(odds), p=shares / shares.sum())]


def between(rng, low, high):
    return int(np.exp(rng.uniform(np.log(low), np.log(high + 1))))


def draw_horizon(rng, step):
    if rng.random() < (0.55 if step <= 15 * MINUTE else 0.15):
        return 24
    if step >= WEEK:
        return between(rng, 3, 60)
    if rng.random() < 0.04:
        return between(rng, 360, 10_000)
    return between(rng, 2, 360) if rng.random() < 0.5 else between(rng, 100, 400)


def draw_history(rng, step, horizon):
    """The rows before the first origin. Coarse rows and very long horizons come with few."""
    most = min(5000, max(40, int(rng.choice([90, 400, 1500]) * DAY / step)))
    if horizon > 400:
        return between(rng, LEAST_ROWS, 60)
    if most > 2000 and rng.random() < 0.55:
        return between(rng, 2000, most)
    return between(rng, LEAST_ROWS if rng.random() < 0.5 else min(150, most // 2), most)


def real_rows(rng, machines, factor, rows):
    """A stretch of two metrics of one machine, at `factor` times its step."""
    values = machines[rng.integers(len(machines))][1]
    rows = min(rows, len(values) // factor)
    start = rng.integers(len(values) - rows * factor + 1)
    columns = rng.permutation(values.shape[1])[:4]
    blocks = values[start : start + rows * factor, columns].reshape(rows, factor, -1)
    values = blocks.mean(axis=1) if rng.random() < 0.8 else blocks[:, 0]
    if len(columns) < 3:
        return values[:, [0, -1]]
    centred = values - values.mean(axis=0)
    likeness = np.abs(centred[:, 0] @ centred[:, 1:]) / (centred[:, 1:].std(axis=0) + 1e-30)
    return values[:, [0, 1 + likeness.argmax() * (rng.random() < 0.6)]]


def varied(generator, values):
    """Real rows, some with a job, bursts, growth or steps added, against learning by heart."""
    for column in values.T:
        size = np.abs(np.diff(column)).mean()
        for part, share in (
            (generator.job, 0.2),
            (generator.bursts, 0.08),
            (generator.shifts, 0.08),
        ):
            if generator.chance(share):
                column += size * generator.between(1, 40) * part()
        if generator.chance(0.08):
            column *= generator.growth()
    return values


def draw_examples(rng, design, machines, real):
    """The cases of a few VMs that share a step and a horizon."""
    step, source = pick(rng, STEPS), None
    if real:
        source = machines[pick(rng, SETS)]
        own = source[rng.integers(len(source))][0]
        source = [machine for machine in source if machine[0] == own]
        step = max(
            own, pick(rng, {MINUTE: 3, 300: 12, 600: 2, 900: 2, 1800: 2, HOUR: 3, 2 * HOUR: 1})
        )
        step -= step % own
    horizon, metrics = draw_horizon(rng, step), 1 if rng.random() < 0.2 else 2
    horizon = min(horizon, 360) if real else horizon
    disk_share = 0.1 + 0.2 * (horizon > 48) + 0.15 * (step >= HOUR)
    fleet, origins = [], []
    for _ in range(8):
        history = draw_history(rng, step, horizon)
        stretch = int(np.clip(history, ORIGINS, 300))
        rows, start = history + stretch + horizon, int(rng.integers(10**9)) // step * step
        if real:
            values = real_rows(rng, source, step // own, rows)
            # A set that is too short for all this gives a shorter history, then fewer targets.
            stretch = min(stretch, len(values) // 3)
            history = min(history, max(len(values) // 3, len(values) - stretch - horizon))
            if history < LEAST_ROWS:
                continue
            values = varied(Generator(rng, len(values), step, start, len(values)), values.copy())
        else:
            values = Generator(rng, rows, step, start, min(rows, 1500 + 3 * horizon)).vm(disk_share)
        values = values[:, rng.permutation(2)[:metrics]]
        series = Series("", values, np.zeros(metrics), start * 10**9, step * 10**9)
        fleet.append(without_glitches(series, design.glitch_ratio))
        origins.append(history - 1 + np.sort(rng.permutation(stretch)[:ORIGINS]))
    if not fleet:
        return draw_examples(rng, design, machines, real)
    maker = FeatureMaker(design, Calendar.at(step * 10**9), np.arange(metrics)[::-1])
    return TrainingCases.of(maker, fleet, origins, draw_steps(origins, horizon, rng), horizon)


def draw_planning_examples(rng, design):
    """Far horizons from coarse rows, which are means of finer ones."""
    step, metrics = pick(rng, PLANNING_STEPS), 1 if rng.random() < 0.6 else 2
    horizon = between(rng, 7, 360) if step == DAY or rng.random() < 0.15 else between(rng, 150, 380)
    fleet, origins = [], []
    for _ in range(16):
        history = between(rng, 16, 200) if step == DAY else between(rng, 40, 1200)
        stretch, fine = max(6, history // 6), rng.choice([1, 3])
        rows, start = history + stretch + horizon, int(rng.integers(10**9)) // step * step
        generator = Generator(rng, rows * fine, step // fine, start, fine * rows)
        values = np.column_stack([generator.planned(fine * history) for _ in range(metrics)])
        values = generator.spoiled(values) if rng.random() < 0.4 else values
        values = values.reshape(rows, fine, metrics).mean(axis=1)
        series = Series("", values, np.zeros(metrics), start * 10**9, step * 10**9)
        fleet.append(without_glitches(series, design.glitch_ratio))
        origins.append(history - 1 + np.sort(rng.permutation(stretch)[: ORIGINS // 2]))
    maker = FeatureMaker(design, Calendar.at(step * 10**9), np.arange(metrics)[::-1])
    return TrainingCases.of(maker, fleet, origins, draw_steps(origins, horizon, rng), horizon)


def draw_peak_examples(rng, design):
    """Steps at which something stood out a day or a week earlier. Chance would give too few.

    They are picked by the past alone, so whether the peak returns is still to be learnt.
    """
    step, metrics = pick(rng, PEAK_STEPS), 1 if rng.random() < 0.25 else 2
    horizon = 24 if rng.random() < (0.6 if step < HOUR else 0.1) else between(rng, 24, 380)
    fleet, origins, steps = [], [], []
    for _ in range(12):
        lag = pick(rng, {DAY: 3, WEEK: 1 if step >= 5 * MINUTE else 0}) // step
        history = between(rng, max(40, lag + horizon), min(5000, 70 * DAY // step))
        stretch = min(max(lag, 100), 600)
        rows, start = history + stretch + horizon, int(rng.integers(10**9)) // step * step
        generator = Generator(rng, rows, step, start, rows)
        load = generator.load()
        for _ in range(rng.integers(3)):
            load = load + load.std() * generator.between(1, 30) * generator.job(lag)
        values = generator.spoiled(np.column_stack([load, generator.memory(load)]))[:, :metrics]
        series = Series("", values, np.zeros(metrics), start * 10**9, step * 10**9)
        earlier = pd.Series(series.values[history - lag :, 0][:stretch])
        odds = (earlier - earlier.rolling(25, 1, center=True).median()) ** 2 + 1e-12
        due = history + rng.choice(stretch, ORIGINS // 2, p=odds / odds.sum())
        starts, kept = np.unique(
            due - rng.integers(1, min(horizon, lag) + 1, len(due)), return_index=True
        )
        if step >= 30 * MINUTE:
            starts = starts - lag * rng.integers(max(1, min(horizon, history // 2) // lag))
        near = (due[kept] - starts)[:, None] + rng.integers(
            [-3, 0, -1, 1], [0, 1, 2, 4], (len(starts), 4)
        )
        fleet.append(without_glitches(series, design.glitch_ratio))
        origins.append(starts[starts >= LEAST_ROWS])
        steps.append(np.sort(near.clip(1, horizon))[starts >= LEAST_ROWS])
    maker = FeatureMaker(design, Calendar.at(step * 10**9), np.arange(metrics)[::-1])
    return TrainingCases.of(maker, fleet, origins, steps, horizon)


def shard(path, seed, draw):
    """Draw the shard unless it is there already."""
    if path.exists():
        return
    rng, parts = np.random.default_rng(seed), []
    while sum(map(len, parts)) < SHARD_CASES:
        parts.append(draw(rng))
    examples = TrainingCases.joined(parts)
    np.savez(unfinished := path.with_name("partial.npz"), **vars(examples))
    unfinished.replace(path)
    print(f"{path.name}: {time.process_time():.0f} CPU s", flush=True)


def read_shard(path):
    with np.load(path) as saved:
        return TrainingCases(*(saved[field.name] for field in fields(TrainingCases)))


def group_files(work, group):
    """The shards of one round."""
    return [
        *(work / f"shard-{GROUP * group + n}.npz" for n in range(GROUP)),
        work / f"planning-{group}.npz",
        work / f"peaks-{group // 2}.npz",
    ]


def held_out_losses(mixer, work):
    """The loss on the held-out machines, and on fresh generated series."""
    losses = {}
    for kind in ("real", "generated", "planning"):
        examples = read_shard(work / f"held-out-{kind}.npz")
        batches = np.array_split(np.arange(len(examples)), 40)
        with torch.no_grad():
            losses[kind] = round(
                np.mean([examples.loss(mixer.eval(), b).item() for b in batches]), 4
            )
    return losses


def pretrain(mixer, work, groups, rounds, checkpoint):
    """A round is a pass over one group of shards. The rate holds, and then falls to zero."""
    optimiser, done = Muon(mixer.parameters(), RATE, WEIGHT_DECAY), 0
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        mixer.load_state_dict(saved["mixer"])
        optimiser.load_state_dict(saved["optimiser"])
        done = saved["rounds"]

    for turn in range(done, rounds):
        rng = np.random.default_rng([2, turn])
        torch.manual_seed(turn)
        examples = TrainingCases.joined(
            [read_shard(path) for path in group_files(work, turn % groups)]
        )
        batches = shuffled_batches(np.arange(len(examples)), BATCH_SIZE, rng)
        mixer.train()
        for index, rows in enumerate(batches):
            progress = turn + index / len(batches)
            share = min(1, 0.02 + 3 * progress, (1 - progress / rounds) / FALLING_SHARE)
            optimiser.param_groups[0]["lr"] = RATE * share
            with torch.autocast("cpu", torch.bfloat16):
                examples.loss(mixer, rows).backward()
                torch.nn.utils.clip_grad_norm_(mixer.parameters(), 1.0, error_if_nonfinite=True)
                optimiser.step()
            optimiser.zero_grad()
        state = {
            "mixer": mixer.state_dict(),
            "optimiser": optimiser.state_dict(),
            "rounds": turn + 1,
        }
        torch.save(state, unfinished := checkpoint.with_suffix(".partial"))
        unfinished.replace(checkpoint)
        losses = held_out_losses(mixer, work) if (rounds - turn) % 10 == 1 else ""
        print(f"round {turn + 1}: {time.process_time():.0f} CPU s", losses, flush=True)


def publish(mixer, design, folder):
    """Write the weights. The clock was never shown, so its weights are cleared for fine-tuning."""
    names = design.candidates + design.step_features
    mixer.step.weight.data[:, [name.startswith("clock.") for name in names]] = 0
    write_folder(folder, "pre-trained forecaster", {"design": design, "mixer": mixer})
    Path(folder, ".cloudvigil.lock").unlink(missing_ok=True)


def draw_shards(work, groups, design, data_dir):
    known, held_out = (real_machines(data_dir, held_out) for held_out in (False, True))
    planning = partial(draw_planning_examples, design=design)

    def usual(machines, real):
        return partial(draw_examples, design=design, machines=machines, real=real)

    shard(work / "held-out-real.npz", [1, 0], usual(held_out, True))
    shard(work / "held-out-generated.npz", [1, 1], usual(held_out, False))
    shard(work / "held-out-planning.npz", [1, 2], planning)
    for group in range(groups):
        *paths, planned, peaks = group_files(work, group)
        for index, path in enumerate(paths):
            shard(path, [0, GROUP * group + index], usual(known, index in REAL_SHARDS))
        shard(planned, [3, group], planning)
        shard(peaks, [4, group // 2], partial(draw_peak_examples, design=design))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="It grows to 0.6 GB a group.")
    parser.add_argument("--data-dir")
    parser.add_argument("--groups", type=int, default=8, help="Of 200,000 cases each.")
    parser.add_argument("--rounds", type=int, default=48)
    parser.add_argument("--out", type=Path, default=PRETRAINED)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    with threadpool_limits(1):
        design = with_every_feature(Design())
        network = new_mixer(design, WIDTH)
        draw_shards(options.work, options.groups, design, options.data_dir)
        pretrain(
            network, options.work, options.groups, options.rounds, options.work / "checkpoint.pt"
        )
        publish(network, design, options.out)

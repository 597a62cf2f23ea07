"""Made-up telemetry of many kinds, at any sampling step, for pre-training `FleetForecaster`."""

import numpy as np
from scipy.signal import lfilter

MINUTE, HOUR, DAY, WEEK, YEAR = 60, 3600, 86_400, 604_800, 31_556_952
SCHEDULES = np.array([1, 5, 10, 15, 20, 30, 60, 120, 180, 240, 360, 480, 720, 1440, 10_080]) * 60
SCHEDULE_ODDS = np.array([1, 1, 2, 4, 1, 4, 10, 3, 1, 3, 2, 1, 2, 14, 5])


class Generator:
    """Draws series of `rows` readings, `step` seconds apart from `start`.

    Events are spread over `span` rows, about what a forecast's history and horizon cover.
    """

    def __init__(self, rng, rows, step, start, span):
        self.rng, self.rows, self.step, self.span = rng, rows, step, span
        self.index = np.arange(rows)
        self.seconds = start + step * self.index + HOUR * rng.integers(-8, 9) * self.chance(0.6)

    def vm(self, disk_share):
        """Rows by two metrics, which are related or not."""
        if self.chance(disk_share):
            pair = self.disk(), self.pick([self.disk, self.load, self.general], [2, 2, 1])()
        else:
            first = self.pick([self.load, self.switching, self.general], [8, 1, 1.5])()
            second = self.pick([self.memory, self.echo, lambda _: self.load()], [6, 2, 1.5])
            pair = first, second(first)
        return self.spoiled(np.column_stack(pair))

    def chance(self, share):
        return self.rng.random() < share

    def between(self, low, high, size=None):
        """Evenly on a log scale."""
        return np.exp(self.rng.uniform(np.log(low), np.log(high), size))

    def pick(self, choices, odds):
        return choices[np.searchsorted(np.cumsum(odds), self.rng.random() * np.sum(odds))]

    # Parts

    def wander(self, memory):
        """Noise of unit size that is forgotten in about `memory` rows."""
        kept = np.exp(-1 / memory)
        shocks = self.noise() * np.sqrt(1 - kept**2)
        return lfilter([1], [1, -kept], shocks, zi=[self.rng.normal() * kept])[0]

    def noise(self):
        kind = self.rng.random()
        if kind < 0.5:
            return self.rng.normal(size=self.rows)
        if kind < 0.7:
            return self.rng.standard_t(self.rng.uniform(2.5, 6), self.rows) / 1.4
        return (
            np.expm1(self.rng.normal(0, skew := self.rng.uniform(0.3, 1.2), self.rows)) / 1.5 / skew
        )

    def spells(self, length, spread=1.0):
        """For each row, the number of the spell that it is in."""
        lengths = length * self.rng.lognormal(
            -(spread**2) / 2, spread, int(2 * self.rows / length) + 9
        )
        return np.searchsorted(np.cumsum(lengths) - self.rng.random() * lengths[0], self.index)

    def by_spell(self, spells):
        """A normal draw for each spell."""
        return self.rng.normal(size=spells[-1] - spells[0] + 1)[spells - spells[0]]

    def smoothed(self, values, memory):
        kept = np.exp(-1 / memory)
        return lfilter([1 - kept], [1, -kept], values - values[0]) + values[0]

    def shape(self, period):
        """A random curve from 0 to 1 that repeats every `period` seconds."""
        knots = self.rng.random(self.rng.integers(2, 14)) ** self.between(0.5, 3)
        places = np.sort(self.rng.random(len(knots)))
        return np.interp(self.seconds / period % 1, places, knots / knots.max(), period=1)

    def activity(self):
        """How busy people are, from 0 to about 1: by hour, by weekday and from day to day."""
        rng, days = self.rng, (self.seconds // DAY).astype(int)
        if self.step >= WEEK:
            return self.shape(YEAR)
        hours = self.seconds / HOUR % 24 + self.between(0.02, 0.7) * self.by_spell(days)
        opens, closes, edge = rng.uniform(6, 10), rng.uniform(15, 22), self.between(0.1, 1.5)
        office = (np.tanh((hours - opens) / edge) - np.tanh((hours - closes) / edge)) / 2
        hump = np.sin(np.pi * ((hours - opens) / (closes - opens)).clip(0, 1))
        wave = (1 + np.sin((hours - opens) / 12 * np.pi)) / 2
        by_hour = self.pick(
            [office, office * self.shape(DAY), hump, wave, self.shape(DAY)], [2, 2, 2, 3, 2]
        )
        by_hour = np.ones(self.rows) if self.step >= DAY else by_hour
        week = np.exp(self.between(0.01, 0.3) * rng.normal(size=7) * self.chance(0.4))
        if self.chance(0.6):
            week[5:] *= rng.random() * self.chance(0.6)
        busy = (
            by_hour * week[(days + 3) % 7] * np.exp(self.between(0.005, 0.5) * self.by_spell(days))
        )
        if self.step >= 6 * HOUR and self.chance(0.3):
            busy = busy * (0.5 + self.shape(self.pick([YEAR, YEAR / 12], [1, 1])))
        return busy

    def pulses(self, starts, lengths, heights):
        """The mean in each row of boxes whose edges fall anywhere."""
        edges = np.concatenate([starts, starts + lengths]).clip(0, self.rows)
        whole, signed = edges.astype(int), np.concatenate([heights, -heights])
        part = edges - whole
        changes = np.bincount(whole, signed * (1 - part), self.rows + 2)
        changes += np.bincount(whole + 1, signed * part, self.rows + 2)
        return np.cumsum(changes)[: self.rows].round(9)

    def job(self, period=None):
        """Work on a schedule, which can start late, run long, be skipped, begin or end."""
        rng, periods = self.rng, SCHEDULES / self.step
        fitting = (periods >= 1.9) & (periods <= max(2100, self.span))
        if period:
            slip = 0
        elif fitting.any() and self.chance(0.75):
            period, slip = self.pick(periods[fitting], SCHEDULE_ODDS[fitting]), 0
        else:
            period = self.between(2.2, 400)
            slip = self.between(0.002, 0.1) * period * self.chance(0.5)
        count = int(self.rows / period) + 2
        starts = period * (np.arange(count) - rng.random()) + np.cumsum(rng.normal(0, slip, count))
        starts += self.between(0.03, 4) * rng.normal(size=count) * self.chance(0.45)
        length = self.between(0.3, max(0.5, min(period / 3, 50)))
        lengths = length * rng.lognormal(0, self.between(0.01, 0.5), count)
        heights = rng.lognormal(0, self.between(0.01, 0.6), count)
        if self.chance(0.25):
            heights *= rng.random(count) > self.between(0.02, 0.5)
        if self.chance(0.2):
            heights *= (np.arange(count) + rng.integers(7)) % 7 < 5
        work = self.pulses(starts, lengths, heights)
        if self.chance(0.3):
            delay = length * rng.uniform(0, 2)
            work += self.pulses(
                starts + delay, lengths * self.between(0.3, 3), heights * rng.random()
            )
        if self.chance(0.15):
            work *= self.spells(self.span * self.between(0.3, 2)) % 2 == self.rng.integers(2)
        return work

    def bursts(self, busy=None):
        """Work at random times, which can cluster and follow `busy`."""
        rng = self.rng
        rate = np.exp(rng.uniform(0, 1.5) * self.wander(self.between(5, 300)).clip(-3, 3))
        rate *= (1 if busy is None else busy) / self.between(8, 1500)
        starts = np.flatnonzero(rng.random(self.rows) < rate)
        lengths = self.between(0.4, 12) * rng.lognormal(0, rng.uniform(0.2, 1.4), len(starts))
        heights = rng.lognormal(0, self.between(0.05, 1.2), len(starts))
        return self.pulses(starts + rng.random(len(starts)), lengths, heights)

    def growth(self):
        """A factor that ends near 1: a straight or compound trend, which may bend."""
        rate = self.between(0.05, 1.5) / self.span * (1 if self.chance(0.75) else -1)
        rate = np.full(self.rows, np.clip(rate, -3 / self.rows, 3 / self.rows))
        if self.chance(0.35):
            rate *= 0.5 + self.by_spell(self.spells(self.span * self.between(0.3, 2)))
        path = np.cumsum(rate) - rate.sum()
        return np.exp(path) if self.chance(0.5) else 1 + (path - min(path.min() + 0.9, 0))

    def shifts(self):
        """Steps in the level, of about unit size."""
        spells = self.spells(self.between(60, 4000), self.rng.uniform(0.8, 1.6))
        return self.by_spell(spells) * np.exp(0.6 * self.by_spell(spells))

    # Kinds

    def load(self):
        """CPU or traffic: a base, people, scheduled jobs and bursts."""
        rng, busy = self.rng, self.activity()
        base = np.ones(self.rows)
        for share, size, memory in ((0.5, 0.3, (1, 15)), (0.5, 0.3, (15, 1500))):
            if self.chance(share):
                base *= np.exp(
                    self.between(0.003, size) * self.wander(self.between(*memory)).clip(-5, 5)
                )
        if self.chance(0.35):
            base *= np.exp(self.between(0.02, 0.8) * self.shifts().clip(-3, 3))
        people = 0
        if self.chance(0.55):
            unrest = self.between(0.02, 0.9) * self.wander(self.between(0.3, 20)).clip(-4, 4)
            people = self.between(0.1, 30) * busy * np.exp(unrest)
        work = sum(self.between(0.05, 50) * self.job() for _ in range(rng.poisson(1.5)))
        for _ in range(rng.poisson(1.0)):
            work = work + self.between(0.1, 40) * self.bursts(busy if self.chance(0.4) else None)
        if self.chance(0.25):
            work = self.smoothed(work + np.zeros(self.rows), self.between(0.3, 6))
        load = base + people + work
        if self.chance(0.5 if self.step >= HOUR else 0.15):
            load *= self.growth()
        load += self.between(0.005, 0.3) * self.noise() * load.clip(min=0) ** rng.random()
        if self.chance(0.15):
            load = np.minimum(load, np.quantile(load, 1 - self.between(0.002, 0.4)))
        if self.chance(0.1):
            load -= np.quantile(load, rng.uniform(0, 0.9))
        return self.rounded(load.clip(min=0), 0.25)

    def switching(self):
        """A worker or a pool that stays in one of a few states."""
        rng, spells = self.rng, self.spells(self.between(3, 600), self.rng.uniform(0.1, 1.4))
        states = np.sort(rng.random(rng.integers(2, 5)) ** 2) + 0.01
        turns = rng.integers(1, len(states), spells[-1] + 1).cumsum() % len(states)
        level = states[turns][spells] * np.exp(self.between(0.001, 0.1) * self.by_spell(spells))
        level = self.smoothed(level, self.between(0.1, 2))
        level += self.between(0.002, 0.1) * self.noise() * level ** rng.random()
        return level.clip(0, states[-1] if self.chance(0.5) else None)

    def memory(self, load):
        """Memory that follows `load` and is let go slowly, or that climbs until it is freed."""
        rng, excess = self.rng, (load - np.median(load)).clip(min=0)
        excess = (excess / (np.quantile(excess, 0.99) or 1)).clip(max=3) ** rng.uniform(0.4, 1.2)
        used = np.exp(self.between(0.003, 0.3) * self.wander(self.between(5, 1500)).clip(-4, 4))
        if self.chance(0.75):
            touched = excess + self.job() * rng.random() * self.chance(0.4)
            touched = touched + self.bursts() * rng.random() * self.chance(0.4)
            fading = self.between(0.4, 12)
            held = self.smoothed(touched, fading) * (1 + fading) ** 0.7
            held = np.interp(self.index - rng.uniform(0, 1.2), self.index, held)
            used += self.between(0.1, 15) * np.tanh(held / 2)
        if self.chance(0.25):
            used += self.between(0.02, 0.5) * self.shifts()
        if self.chance(0.25):
            spells = self.spells(self.between(5, 2000), self.between(0.01, 1))
            since = self.index - np.searchsorted(spells, spells)
            used += self.between(0.1, 3) * (since / (since.max() or 1)) ** rng.uniform(0.4, 1.1)
        if self.chance(0.15):
            used *= self.growth()
        used = used.clip(min=0)
        if self.chance(0.5):
            # A hypervisor estimates active memory from a sample of pages.
            pages = self.between(2, 200)
            counts = rng.poisson(pages * used).astype(float)
            return np.round(self.smoothed(counts, self.between(0.1, 1.5)))
        return self.rounded(used + self.between(0.0005, 0.1) * self.noise(), 0.3)

    def echo(self, load):
        """Another measure of the same work."""
        late = np.interp(self.index - self.rng.uniform(-2, 4) * self.chance(0.5), self.index, load)
        late = (np.abs(late) / (np.abs(late).mean() or 1)) ** self.rng.uniform(0.5, 1.3)
        return late * np.exp(
            self.between(0.01, 0.5) * self.wander(self.between(0.2, 30)).clip(-4, 4)
        )

    def disk(self):
        """Space that fills steadily, by day or in bursts, and is rotated, purged or used up."""
        rng, span = self.rng, self.span
        rate = np.ones(self.rows)
        if self.chance(0.4):
            busy = self.activity()
            rate = busy / (busy.mean() or 1) + rng.random() * self.chance(0.4)
        if self.chance(0.3):
            gap = span / self.between(8, 200)
            lumps = (rng.random(self.rows) < 1 / gap) * rng.exponential(max(gap, 1), self.rows)
            rate = rate * rng.random() * self.chance(0.4) + lumps
        elif self.chance(0.15):
            work = self.job()
            rate = rate * rng.random() + work / (work.mean() or 1)
        if self.chance(0.4):
            rate *= np.exp(
                self.between(0.02, 0.6) * self.wander(self.between(0.3, span)).clip(-3, 3)
            )
        if self.chance(0.4):
            spells = self.spells(span * self.between(0.5, 3))
            paces = rng.lognormal(0, 0.8, spells[-1] + 1) * (rng.random(spells[-1] + 1) > 0.35)
            rate *= paces[spells]
        elif self.chance(0.2):
            rate *= self.growth()
        used = np.cumsum(rate) / span * self.chance(0.92)

        if self.chance(0.3):
            periods = np.array([HOUR, DAY, WEEK, YEAR / 12]) / self.step
            periods = np.append(periods[(periods > 2.5) & (periods < span)], self.between(4, span))
            phase = (self.index / rng.choice(periods) + rng.random()) % 1
            used = used * self.chance(0.7) + self.between(0.02, 1) * phase
        if self.chance(0.22):
            # Purges and one-off copies come at random, and leave the pace as it was.
            spells = self.spells(span * self.between(0.5, 2.5))
            jumps = rng.uniform(0.05, 0.7, spells[-1] + 1) * rng.choice(
                [-1, -1, -1, 0.4], spells[-1] + 1
            )
            used += np.cumsum(jumps)[spells]
        elif self.chance(0.1):
            used = (used + rng.random()) % self.between(0.05, 0.6)
        if self.chance(0.04):
            used = np.minimum(used, np.quantile(used, rng.uniform(0.5, 1)))
        if self.chance(0.15):
            used += (
                self.between(0.003, 0.1)
                * self.pick([self.job, self.bursts, self.activity], [1, 1, 1])()
            )
        if self.chance(0.25):
            used += self.between(0.001, 0.03) * self.wander(self.between(1, span / 4))
        used += self.between(0.0002, 0.04) * self.noise() * self.chance(0.8)
        if self.chance(0.15):
            used = np.round(used * (unit := self.between(10, 500))) / unit
        used = -used if self.chance(0.25) else used
        return used - used.min() + self.between(0.02, 5)

    def planned(self, now):
        """What a planner looks far ahead on. Some changed their ways not long before row `now`."""
        kind = self.pick([self.disk, self.growing_load, self.switching, self.load], [10, 3, 1.5, 1])
        values = kind()
        if kind == self.disk and self.chance(0.5):
            since = (self.index - now + self.between(0.02, 0.5) * now).clip(min=0)
            size = np.ptp(values[:now]) or 1
            if self.chance(0.55):
                # Most disks that start to fill go on filling.
                values = values[0] + (values - values[0]) * self.pick([0, 0.1, 1], [2, 1, 2])
                values = values + size * self.between(0.0005, 0.02) * self.noise() * self.chance(
                    0.7
                )
                lasts = now * self.between(0.2, 3) if self.chance(0.1) else np.inf
                pace = size * self.between(0.3, 15) / now * self.pick([1, -1], [4, 1])
                values = values + pace * np.minimum(since, lasts)
            else:
                jump = np.sign(values[now - 1] - values[0]) * self.pick([-1, 0.5], [4, 1])
                values = values + jump * size * self.between(0.1, 1.2) * (since > 0)
            values = values - min(values.min(), 0)
        return values

    def growing_load(self):
        """Daily and weekly load that compounds, or rises in a straight line."""
        busy, growth = self.activity(), self.between(0.03, 1) * self.index / self.span
        growth = np.exp(growth) if self.chance(0.5) else 1 + growth
        if self.chance(0.5):
            # The same week over and over, as machines' work is.
            busy = np.resize(busy[: max(1, int(WEEK / self.step))], self.rows)
        load = (
            1 + self.between(0.3, 15) * busy + self.job() * self.between(0.3, 10) * self.chance(0.3)
        )
        load *= growth ** self.pick([1, -0.5], [5, 1])
        return load + self.between(0.005, 0.3) * self.noise() * load ** self.rng.random()

    def general(self):
        """Any mix of cycles, trends, random walks and noise."""
        rng, total = self.rng, self.between(0.02, 1) * self.noise()
        for _ in range(rng.poisson(1.2)):
            period = self.step * self.between(3, max(self.span / 2, 4))
            if self.step >= WEEK and self.chance(0.7):
                period = YEAR
            cycle = (
                self.shape(period)
                if self.chance(0.5)
                else np.sin(2 * np.pi * self.seconds / period)
            )
            total += self.between(0.2, 10) * cycle * (self.growth() if self.chance(0.2) else 1)
        if self.chance(0.5):
            total += self.between(0.1, 3) * self.wander(self.between(2, 3000))
        if self.chance(0.2):
            total += self.between(0.1, 3) * self.smoothed(self.wander(m := self.between(3, 200)), m)
        if self.chance(0.5):
            total += self.between(1, 60) * self.growth()
        if self.chance(0.25):
            total += self.between(1, 30) * self.shifts()
        return total - (total.min() - self.between(0.1, 100)) * self.chance(0.8)

    # Flaws

    def rounded(self, values, share):
        if not self.chance(share):
            return values
        unit = np.abs(np.diff(values)).mean() * self.between(0.1, 3) or 1
        return np.round(values / unit) * unit

    def spoiled(self, values):
        """With outages, gaps and freak readings, now and then."""
        rng = self.rng
        for share, filler in ((0.06, 0.0), (0.12, np.nan)):
            for _ in range(rng.integers(1, 4) * self.chance(share)):
                start = rng.integers(1, self.rows)
                values[start : start + int(self.between(1, max(2, self.rows / 15))), :] = filler
        for _ in range(rng.integers(1, 6) * self.chance(0.06)):
            start, metric = rng.integers(self.rows), rng.integers(values.shape[1])
            size = np.nanmax(np.abs(values[:, metric])) if self.chance(0.7) else 1
            values[start : start + rng.geometric(0.6), metric] = size * self.between(3, 1e5) % 1e12
        return values

"""Agreement intervals when raters and items are unlike each other, and planned sample sizes."""

import attrs
import numpy as np
from tables import table

from judgekit_judges import calibrate
from judgekit_stats import sample_size
from judgekit_stats.exact import sign_test
from judgekit_stats.raters.coefficients import FLEISS, GWET, RAW, Tally, alpha
from judgekit_stats.toolkit import Default

STUDIES, TRIALS = 1000, 1000
COEFFICIENTS = {
    "raw": RAW,
    "Fleiss": FLEISS,
    "AC1": GWET,
    "alpha, ordinal": alpha("ordinal"),
    "alpha, interval": alpha("interval"),
}


@attrs.frozen
class Study:
    """Each rater sees an item's quality with normal noise, and turns it into a label at `cuts`."""

    cuts: tuple[float, ...] = (-0.5,)
    noise: tuple[float, ...] = (0.4, 0.4, 0.4)
    leniency: tuple[float, ...] = (0, 0, 0)
    units: int = 60
    sizes: tuple[int, ...] = (1,)
    """The sizes that a cluster may have. Its items share their quality and each rater's error."""
    hard: float = 0.0
    """The share of units on which the raters' noise is ten times as large."""
    weight: float = 1.0
    """Items of good quality are sampled this many times less often, and weighted up."""

    def draw(self, random, units):
        quality = random.normal(size=int(units * self.weight) + 1)
        weights = np.where(quality > -0.5, self.weight, 1)
        kept = np.flatnonzero(random.random(len(quality)) * weights < 1)[:units]
        noise = np.outer(np.where(random.random(len(kept)) < self.hard, 10, 1), self.noise)
        labels = np.digitize(random.normal(quality[kept, None] + self.leniency, noise), self.cuts)
        unit = np.repeat(np.arange(len(kept)), random.choice(self.sizes, len(kept)))
        weights = weights[kept][unit]
        values = np.arange(len(self.cuts) + 1.0)
        return Tally.of(labels[unit].tolist(), weights / weights.mean(), unit, values)

    def coverage(self):
        random = np.random.default_rng(0)
        population = attrs.evolve(self, sizes=(1,), weight=1).draw(random, 100_000)
        truths = [each.estimate(population, 0.95).value for each in COEFFICIENTS.values()]
        covered = []
        for _ in range(STUDIES):
            tally = self.draw(random, self.units)
            found = [each.estimate(tally, 0.95) for each in COEFFICIENTS.values()]
            if all(each.low is not None for each in found):
                covered.append([e.low <= x <= e.high for e, x in zip(found, truths, strict=True)])
        return [f"{share:.1%}" for share in np.mean(covered, axis=0)]


FIVE = (-1.8, -1.2, -0.6, 0.1)
WORLDS = {
    "one strict rater and one lenient": Study(leniency=(-0.7, 0, 0.7)),
    "one rater is far noisier": Study(noise=(0.2, 0.2, 2)),
    "5% of the items fail": Study(cuts=(-1.8,)),
    "the same, 20 items": Study(cuts=(-1.8,), units=20),
    "skewed ratings from 1 to 5; one strict rater": Study(FIVE, leniency=(-0.7, 0, 0)),
    "ratings, near random on 5% of the items": Study(FIVE, (0.2, 0.2, 0.2), hard=0.05),
    "20 clusters of 1 to 30 items": Study(units=20, sizes=(1, 1, 2, 5, 30)),
    "the same, with ratings": Study(FIVE, units=20, sizes=(1, 1, 2, 5, 30)),
    "passes are sampled ten times less often": Study(weight=10),
}


def difference_power(erratic=False, cluster=1, by_cluster=False):
    """The power at the size planned for a 5-point drop with 15% disagreement."""
    size = sample_size(difference=0.05, disagreement=0.15).needed
    units, random, found = size if by_cluster else size // cluster, np.random.default_rng(0), 0
    for _ in range(TRIALS):
        if erratic:  # the baseline never varies, and the candidate is flaky on every item
            before = random.random(units) < 0.8
            changes = (random.random(units) < np.where(before, 0.875, 0.25)) * 1 - before
        else:
            changes = random.choice([-1, 0, 1], units, p=[0.1, 0.85, 0.05])
        found += sign_test(int(np.sum(changes < 0)), int(np.sum(changes > 0))) < 0.05
    return f"{found / TRIALS:.0%}"


def half_width(rate, cluster=1, by_cluster=False):
    """The median half-width, in points, at the size planned for 5 points."""
    size, random = sample_size(half_width=0.05, rate=rate).needed, np.random.default_rng(0)
    units = np.repeat(np.arange(size if by_cluster else size // cluster), cluster)
    draws = (random.random((100, units[-1] + 1)) < rate)[:, units] * 1.0
    found = [Default().rate(scores, units.tolist()) for scores in draws.tolist()]
    return f"{np.median([50 * (each.high - each.low) for each in found]):.1f} points"


def card_power(rate, catch_rate, false_alarm_rate, trials=300):
    """How often `calibrate` certifies a judge on the planned number of labels."""
    errors = {"catch_rate": catch_rate, "false_alarm_rate": false_alarm_rate}
    size = sample_size(card=True, rate=rate, **errors).needed
    random, usable = np.random.default_rng(1), 0
    for _ in range(trials):
        human = random.random(size) < rate
        verdicts = random.random(size) >= np.where(human, false_alarm_rate, catch_rate)
        usable += calibrate(*(dict(enumerate(x.tolist())) for x in (verdicts, human))).usable
    return f"{usable / trials:.0%}"


def tables() -> str:
    coverage = [[name, *study.coverage()] for name, study in WORLDS.items()]
    sizes = [
        ["80% power for a 5-point drop", "independent items", difference_power()],
        ["", "a steady baseline and a flaky candidate", difference_power(erratic=True)],
        ["", "clusters of 5 alike, counting items", difference_power(cluster=5)],
        ["", "the same, counting clusters", difference_power(cluster=5, by_cluster=True)],
        ["a half-width of 5 points", "70% pass", half_width(0.7)],
        ["", "97% pass", half_width(0.97)],
        ["", "70% pass, clusters of 5 alike, counting items", half_width(0.7, 5)],
        ["", "the same, counting clusters", half_width(0.7, 5, by_cluster=True)],
        ["80% power to certify a judge", "errs on 10%; 70% pass", card_power(0.7, 0.9, 0.1)],
        ["", "catches 85%, fails 2% of passes; 92% pass", card_power(0.92, 0.85, 0.02)],
        ["", "catches 99%, fails 25% of passes; 40% pass", card_power(0.4, 0.99, 0.25)],
    ]
    return f"""## Agreement and sample sizes

How often the 95% intervals of `judgekit agreement` cover the truth, in {STUDIES:,} studies a row.
Three raters label 60 items, unless a row says otherwise.

{table(["study", *COEFFICIENTS], coverage)}

What the sizes from `judgekit power` deliver. They assume independent items, so where items come in
clusters that score alike, the size is a number of clusters.

{table(["planned for", "data", "delivered"], sizes)}
"""


if __name__ == "__main__":
    print(tables())

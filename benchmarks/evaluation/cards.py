"""How often the card certifies a bad judge, or refuses a good one."""

import json
import random
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import attrs
from tables import table

from judgekit_judges import Bar, Card, calibrate

TRIALS = 600
SIZES = (20, 50, 100, 200, 400)
FAILURE_RATE = 0.3
SLICE_TRIALS = 1000
NQ301 = Path(__file__).resolve().parents[3] / "shared/data/nq301/answers.jsonl"
KAPPA_ALONE = Bar(kappa_low=-1, catch_rate=0, failures=0)


@attrs.frozen
class Simulated:
    """A judge, by how often it fails what people fail, and what people pass."""

    catch_rate: float
    false_alarm_rate: float
    failure_rate: float = FAILURE_RATE

    @property
    def fails(self) -> float:
        return self.failure_rate * self.catch_rate + (1 - self.failure_rate) * self.false_alarm_rate

    @property
    def kappa(self) -> float:
        wrong = self.failure_rate + self.fails - 2 * self.failure_rate * self.catch_rate
        return 1 - wrong / (self.failure_rate + self.fails - 2 * self.failure_rate * self.fails)

    def __str__(self) -> str:
        return f"kappa {self.kappa:.2f}, catches {self.catch_rate:.0%}"

    def draw(self, dice: random.Random) -> tuple[bool, bool]:
        """Whether the judge passes an item, and whether people do."""
        human = dice.random() >= self.failure_rate
        return dice.random() >= (self.false_alarm_rate if human else self.catch_rate), human


POOR, MEDIOCRE = Simulated(0.8, 0.338), Simulated(0.85, 0.278)
LENIENT = Simulated(0.65, 0.01)
FAIR, GOOD, EXCELLENT = Simulated(0.87, 0.133), Simulated(0.9, 0.08), Simulated(0.96, 0.044)


def cards(
    slices: Sequence[Simulated], size: int, trials: int, bar: Bar | None = None
) -> list[Card]:
    """Cards from random labels, shared evenly among slices that each have their own judge."""
    dice, made = random.Random(f"{slices} {size}"), []
    slice_of = {n: n % len(slices) for n in range(size)} if len(slices) > 1 else None
    for _ in range(trials):
        verdicts, human = zip(
            *(slices[n % len(slices)].draw(dice) for n in range(size)), strict=True
        )
        made.append(calibrate(dict(enumerate(verdicts)), dict(enumerate(human)), slice_of, bar=bar))
    return made


def stratified_cards(judge: Simulated, size: int, trials: int) -> list[Card]:
    """Cards from labels of which half are the judge's failures, with their weights."""
    dice, made = random.Random(f"stratified {judge} {size}"), []
    verdicts = {n: n % 2 == 0 for n in range(size)}
    weights = {n: 1 - judge.fails if passed else judge.fails for n, passed in verdicts.items()}
    caught = FAILURE_RATE * judge.catch_rate
    failed = {False: caught / judge.fails, True: (FAILURE_RATE - caught) / (1 - judge.fails)}
    for _ in range(trials):
        human = {n: dice.random() >= failed[passed] for n, passed in verdicts.items()}
        made.append(calibrate(verdicts, human, weights=weights))
    return made


def certified(made: Sequence[Card]) -> float:
    return sum(card.usable for card in made) / len(made)


Draw = Callable[[random.Random], tuple[bool, bool]]
World = Mapping[str, tuple[Draw, int]]
"""For each slice, how to draw a verdict with its label, and how many labels it starts with."""


def labelling(world: World, dice: random.Random) -> tuple[Card, Card]:
    """A team's first card, and its last once it has labelled all that the cards wanted."""
    rows, made, wanted = [], [], {name: size for name, (_, size) in world.items()}
    while wanted:
        rows += [(*world[name][0](dice), name) for name, n in wanted.items() for _ in range(n)]
        made.append(calibrate(*(dict(enumerate(column)) for column in zip(*rows, strict=True))))
        wanted = made[-1].labels_wanted
    return made[0], made[-1]


def meets_plain_rule(card: Card) -> bool:
    kappas = [figures.kappa.value for figures in card.slices.values()]
    slices_pass = all(kappa is None or kappa >= card.bar.kappa - 1e-9 for kappa in kappas)
    return slices_pass and card.usable


def _even(*judges: Simulated) -> World:
    return {str(n): (judge.draw, 100 // len(judges)) for n, judge in enumerate(judges)}


def _nq301() -> dict[str, World]:
    """GPT-4's recorded verdicts with people's labels, drawn with replacement."""
    if not NQ301.exists():
        return {}
    by_slice = defaultdict(list)
    for row in map(json.loads, NQ301.read_text(encoding="utf-8").splitlines()):
        if row["human"] is not None and row["judges"].get("gpt-4") is not None:
            by_slice[row["slice"]].append((row["judges"]["gpt-4"], row["human"]))
    everything = [pair for pairs in by_slice.values() for pair in pairs]

    def sampled(pairs: Sequence[tuple[bool, bool]], size: int) -> tuple[Draw, int]:
        return (lambda dice: dice.choice(pairs)), size

    return {
        "GPT-4 on nq301 (kappa 0.70), one slice": {"all": sampled(everything, 100)},
        "GPT-4 on nq301, five meaningless slices": {
            str(n): sampled(everything, 20) for n in range(5)
        },
        "GPT-4 on nq301, its own slices (kappa 0.52 on one)": {
            name: sampled(pairs, round(100 * len(pairs) / len(everything)))
            for name, pairs in by_slice.items()
        },
    }


def slice_worlds() -> dict[str, World]:
    good, rest = Simulated(0.9, 0.075), [EXCELLENT] * 3
    uneven = [attrs.evolve(good, failure_rate=rate) for rate in (0.05, 0.15, 0.4, 0.6)]
    small = {"small": (Simulated(0.7, 0.3).draw, 10)} | dict.fromkeys("abc", (EXCELLENT.draw, 30))
    return {
        "kappa 0.81 on 4 slices": _even(*[good] * 4),
        "the same; the slices fail 5, 15, 40 and 60% of items": _even(*uneven),
        "kappa 0.81 on 10 slices": _even(*[good] * 10),
        "kappa 0.80 on 4 slices, catching only 86%": _even(*[Simulated(0.86, 0.06)] * 4),
        "kappa 0.70 on 5 slices": _even(*[FAIR] * 5),
        **_nq301(),
        "poor: kappa 0.33 on one slice of 4": _even(Simulated(0.6, 0.25), *[good] * 3),
        "poor: kappa 0.40 on one slice, 0.90 on the rest": _even(POOR, *rest),
        "poor: kappa 0.40 on one slice of 5, 0.70 on the rest": _even(POOR, *[FAIR] * 4),
        "poor: one slice catches 40% (kappa 0.42)": _even(Simulated(0.4, 0.04), *rest),
        "poor: one slice rarely fails, and catches 10%": _even(Simulated(0.1, 0.04, 0.05), *rest),
        "poor: one slice rarely fails, with 30% false alarms": _even(
            Simulated(0.9, 0.3, 0.05), *rest
        ),
        "poor: kappa 0.36 on a slice of 10 labels": small,
        "poor: kappa 0.50 on one slice, just under the bar": _even(MEDIOCRE, *rest),
        "poor: kappa 0.50 on all 4 slices": _even(*[MEDIOCRE] * 4),
        "poor: catches 70% everywhere (kappa 0.73)": _even(Simulated(0.7, 0.02)),
    }


def slice_table(trials: int) -> str:
    rows = []
    for name, world in slice_worlds().items():
        dice = random.Random(name)
        plain = usable = labels = 0
        for _ in range(trials):
            first, last = labelling(world, dice)
            plain, usable = plain + meets_plain_rule(first), usable + last.usable
            labels += last.n
        rows.append(
            [name, f"{plain / trials:.1%}", f"{usable / trials:.1%}", round(labels / trials)]
        )
    return table(["judge", "usable by the plain rule", "usable", "mean labels"], rows)


def _table(first: str, rows: dict[str, list[str]]) -> str:
    columns = [first, *(f"{size} labels" for size in SIZES)]
    return table(columns, [[name, *cells] for name, cells in rows.items()])


def _refused(made: Sequence[Card]) -> str:
    blamed = sum(card.cause == "judge" for card in made) / len(made)
    return f"{1 - certified(made):.1%} ({blamed:.1%})"


def tables() -> str:
    def row(slices: Sequence[Simulated], bar: Bar | None = None) -> list[list[Card]]:
        return [cards(slices, size, TRIALS, bar) for size in SIZES]

    def stratified(judge: Simulated) -> list[list[Card]]:
        return [stratified_cards(judge, size, TRIALS) for size in SIZES]

    def share(made: list[list[Card]]) -> list[str]:
        return [f"{certified(cell):.1%}" for cell in made]

    def refused(made: list[list[Card]]) -> list[str]:
        return list(map(_refused, made))

    bad = {str(judge): share(row([judge])) for judge in (POOR, MEDIOCRE, LENIENT)} | {
        f"{LENIENT}; stratified sample": share(stratified(LENIENT)),
        f"{POOR}; a bar on the kappa estimate alone": share(row([POOR], KAPPA_ALONE)),
    }
    good = {str(judge): refused(row([judge])) for judge in (FAIR, GOOD, EXCELLENT)} | {
        f"{GOOD}; stratified sample": refused(stratified(GOOD)),
    }
    return f"""## The calibration card

Each cell is {TRIALS} simulated sets of labels put through `calibrate` with the default bar, so its
standard error is at most {50 / TRIALS**0.5:.0f} points. People fail {FAILURE_RATE:.0%} of the items
and never err, and the judge errs at random. A stratified sample takes half of its items from the
judge's failures, and is weighted.

{_table("bad judge: how often it is certified", bad)}

In brackets is how often the refusal wrongly says that the judge is not good enough. The other
refusals say that more labels could settle it.

{_table("good judge: how often it is refused", good)}

### Slices

Each row is {SLICE_TRIALS:,} simulated teams, so its standard error is at most \
{50 / SLICE_TRIALS**0.5:.1f} points. A team starts
with 100 labels, and adds those in `labels_wanted` until the card is usable or refused. The plain
rule needs each slice's own kappa to reach the bar on the first 100 labels.

{slice_table(SLICE_TRIALS)}
"""


if __name__ == "__main__":
    print(tables())

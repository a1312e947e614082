"""How often the card certifies a bad judge, or refuses a good one."""

import random
import runpy
from collections.abc import Sequence
from pathlib import Path

import attrs

from judgekit_judges import Bar, Card, calibrate

table = runpy.run_path(str(Path(__file__).with_name("tables.py")))["table"]

TRIALS = 600
SIZES = (20, 50, 100, 200, 400)
FAILURE_RATE = 0.3
KAPPA_ALONE = Bar(kappa_low=-1, catch_rate=0, failures=0)


@attrs.frozen
class Simulated:
    """A judge, by how often it fails what people fail, and what people pass."""

    catch_rate: float
    false_alarm_rate: float

    @property
    def fails(self) -> float:
        return FAILURE_RATE * self.catch_rate + (1 - FAILURE_RATE) * self.false_alarm_rate

    @property
    def kappa(self) -> float:
        wrong = FAILURE_RATE + self.fails - 2 * FAILURE_RATE * self.catch_rate
        return 1 - wrong / (FAILURE_RATE + self.fails - 2 * FAILURE_RATE * self.fails)

    def __str__(self) -> str:
        return f"kappa {self.kappa:.2f}, catches {self.catch_rate:.0%}"

    def draw(self, dice: random.Random) -> tuple[bool, bool]:
        """Whether the judge passes an item, and whether people do."""
        human = dice.random() >= FAILURE_RATE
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
        f"kappa {POOR.kappa:.2f} on one slice of 4, {EXCELLENT.kappa:.2f} on the rest": share(
            row([POOR, *[EXCELLENT] * 3])
        ),
        f"{POOR}; a bar on the kappa estimate alone": share(row([POOR], KAPPA_ALONE)),
    }
    good = {str(judge): refused(row([judge])) for judge in (FAIR, GOOD, EXCELLENT)} | {
        f"{GOOD}; stratified sample": refused(stratified(GOOD)),
        f"{GOOD}; 4 slices": refused(row([GOOD] * 4)),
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
"""


if __name__ == "__main__":
    print(tables())

"""The default gate's false blocks and power, beside the textbook gate's."""

import itertools
import json
import runpy
from collections import defaultdict
from pathlib import Path

import attrs
import numpy as np

from judgekit_stats.comparing.comparison import Comparison, Layout, Paired, Rechecks
from judgekit_stats.exact import sign_test, wilson
from judgekit_stats.gates.default import DefaultGate

table = runpy.run_path(str(Path(__file__).with_name("tables.py")))["table"]

ROOT = Path(__file__).resolve().parents[2]
EVOUNA = ROOT.parent / "shared" / "data" / "evouna"
PLOT = ROOT / "docs" / "gate-power.svg"
RECHECKS = 3


@attrs.frozen
class World:
    """Each item is drawn as one of four kinds, or else passes with a steady chance."""

    items: int = 150
    flips: float = 0.0
    """The share of items that are coin flips on both sides. Half of them disagree."""
    broken: float = 0.0
    fixed: float = 0.0
    chances: tuple[float, float] = (1.0, 1.0)
    slices: int = 1
    metrics: int = 1
    scores: str = "pass/fail"
    """Or `fractional`, `repeats` (three tries) or `clusters` (of five items that move as one)."""
    only_in_slice: bool = False

    def layout(self):
        rows = np.arange(self.items)
        names = [f"s{row * self.slices // self.items}" if self.slices > 1 else None for row in rows]
        clusters = rows - rows % 5 if self.scores == "clusters" else None
        return Layout(list(map(str, rows)), names, np.ones(self.items, dtype=bool), clusters)

    def draw(self, random, layout):
        """Scores by side, item, round and repeat."""
        kind = random.random(self.items)
        if self.only_in_slice:
            others = kind[self.items // self.slices :]
            others[others < self.broken] = 1
        edges = np.cumsum([self.broken, self.fixed, self.flips])
        kinds = np.array([(1, 0), (0, 1), (0.5, 0.5), self.chances])[edges.searchsorted(kind)]
        chance = kinds.T[:, :, None, None]
        luck = random.random((2, self.items, 1 + RECHECKS, 3 if self.scores == "repeats" else 1))
        if self.scores == "fractional":
            return np.where(chance == 0.5, luck, chance)
        scores = (luck < chance).astype(float)
        return scores if layout.clusters is None else scores[:, layout.clusters]


def compared(layout, draws, rechecks):
    metrics = {}
    for number, scores in enumerate(draws):
        further = Rechecks(layout.groups[None], scores[:, :, 1:].mean(axis=3)) if rechecks else None
        metrics[f"m{number}"] = Paired(scores[0, :, 0], scores[1, :, 0], further=further)
    return Comparison(layout, metrics)


def textbook_blocks(layout, draws):
    """A drop of 3 points overall, or of 10 in a slice of 15, with a sign test under 0.05."""
    for scores in draws:
        losses = scores[0, :, 0].mean(axis=1) - scores[1, :, 0].mean(axis=1)
        for name, rows in layout.groups.items():
            size, least = (0.03, 30) if name is None else (0.10, 15)
            part = losses[rows]
            big = len(rows) >= least and part.mean() >= size - 1e-9
            if big and sign_test(int((part > 0).sum()), int((part < 0).sum())) < 0.05:
                return True
    return False


def gate_blocks(layout, draws, rechecks=False):
    return DefaultGate().decide(compared(layout, draws, rechecks)).status == "fail"


def simulate(world, reruns, seed=0, gates=("textbook", "default", "rechecks")):
    """The share of reruns that each gate blocks, and what rechecks add to the calls."""
    random, layout = np.random.default_rng(seed), world.layout()
    totals = defaultdict(float)
    for _ in range(reruns):
        draws = [world.draw(random, layout) for _ in range(world.metrics)]
        for name in gates:
            totals[name] += (
                textbook_blocks(layout, draws)
                if name == "textbook"
                else gate_blocks(layout, draws, name == "rechecks")
            )
        differ = np.any([(s[0, :, 0] != s[1, :, 0]).any(axis=1) for s in draws], axis=0)
        totals["calls"] += RECHECKS * differ.mean()
    return {name: total / reruns for name, total in totals.items()}


NO_CHANGE = {
    "150 items, no slices, 12% disagree": World(flips=0.24),
    "10 slices of 50, 12% disagree": World(500, 0.24, slices=10),
    "10 slices of 50, 30% disagree": World(500, 0.6, slices=10),
    "the same with 4 metrics": World(500, 0.6, slices=10, metrics=4),
    "150 items, fractional scores, 60% noisy": World(flips=0.6, scores="fractional"),
    "the same in 5 slices": World(flips=0.6, scores="fractional", slices=5),
}
RECHECK_WORLD = World(flips=0.12, broken=0.05)
WORLDS = {
    "no change: 24% of items are coin flips": World(flips=0.24),
    "no net change: 6% break and 6% are fixed for good": World(broken=0.06, fixed=0.06),
    "**5% break for good; 12% are coin flips**": RECHECK_WORLD,
    "10% break for good; 8% are coin flips": World(flips=0.08, broken=0.1),
    "every item falls from 94% to 89%": World(chances=(0.94, 0.89)),
    "8% break and 3% are fixed for good": World(broken=0.08, fixed=0.03),
    "5 slices of 30; 5% of all items break; 12% are coin flips": World(
        flips=0.12, broken=0.05, slices=5
    ),
    "5 slices of 30; 30% of one slice breaks; 12% are coin flips": World(
        flips=0.12, broken=0.3, slices=5, only_in_slice=True
    ),
}
SHAPES = ((30, 1, 1), (30, 2, 4), (150, 1, 1), (150, 5, 2), (1000, 20, 1), (5000, 20, 4))
"""Items, slices and metrics."""


def percent(share):
    return f"{share:.1%}"


def no_change_table():
    rows = []
    for label, world in NO_CHANGE.items():
        reruns = 6000 // world.metrics
        rates = simulate(world, reruns, gates=("textbook", "default"))
        ours = wilson(round(rates["default"] * reruns), reruns).percent()
        rows.append([label, f"{reruns:,}", percent(rates["textbook"]), ours])
    return table(["nothing changed", "reruns", "textbook", "judgekit (95% interval)"], rows)


def power_table():
    rows = []
    for label, world in WORLDS.items():
        rates = simulate(world, 2000)
        shares = [percent(rates[name]) for name in ("textbook", "default", "rechecks")]
        rows.append([label, *shares, f"{rates['calls']:.0%}"])
    return table(["world", "textbook", "judgekit", "with rechecks", "more calls"], rows)


def grid_table():
    rows, seeds = [], itertools.count()
    for scores in ("pass/fail", "fractional", "repeats", "clusters"):
        blocks, total = defaultdict(float), 0
        for (items, slices, metrics), flips in itertools.product(SHAPES, (0.04, 0.24, 0.6)):
            reruns = max(5, min(200, 50_000 // (items * metrics)))
            world = World(items, flips, slices=slices, metrics=metrics, scores=scores)
            total += reruns
            for name, rate in simulate(world, reruns, next(seeds)).items():
                blocks[name] += rate * reruns
        cells = [wilson(round(blocks[n]), total).percent() for n in ("default", "rechecks")]
        rows.append([scores, f"{total:,}", percent(blocks["textbook"] / total), *cells])
    return table(["scores", "reruns", "textbook", "judgekit", "with rechecks"], rows)


def swapped(folder, first, second, items, reruns):
    """How often each gate blocks two real systems whose labels are swapped at random by item."""
    slices, labels = {}, defaultdict(dict)
    for line in (folder / "items.jsonl").read_bytes().splitlines():
        row = json.loads(line)
        slices[row["id"]] = row["slice"]
    for line in (folder / "outputs.jsonl").read_bytes().splitlines():
        if (row := json.loads(line))["human"] is not None:
            labels[row["system"]][row["id"]] = row["human"]
    ids = [id for id in slices if id in labels[first] and id in labels[second]][:items]
    layout = Layout(ids, [slices[id] for id in ids], np.ones(len(ids), dtype=bool))
    pairs = np.array([[labels[system][id] for id in ids] for system in (first, second)], float)
    random, counts = np.random.default_rng(0), np.zeros(2)
    for _ in range(reruns):
        draws = [np.where(random.random(len(ids)) < 0.5, pairs, pairs[::-1])[:, :, None, None]]
        counts += textbook_blocks(layout, draws), gate_blocks(layout, draws)
    return len(ids), *(counts / reruns)


def evouna_table():
    if not EVOUNA.is_dir():
        return "Not measured: the data is not beside the checkout, in `../shared/data/evouna`."
    rows = []
    for pair, items in itertools.product((("fid", "gpt35"), ("chatgpt", "gpt4")), (300, 3020)):
        count, textbook, ours = swapped(EVOUNA, *pair, items, 1000)
        ours = wilson(round(ours * 1000), 1000).percent()
        rows.append([" and ".join(pair), f"{count:,}", percent(textbook), ours])
    return table(["systems", "items", "textbook", "judgekit (95% interval)"], rows)


def draw_plot():
    import matplotlib

    matplotlib.use("svg")
    from matplotlib import pyplot

    drops = (0, 2, 3, 4, 5, 6, 8, 10, 12)
    rates = [simulate(World(flips=0.12, broken=drop / 100), 500) for drop in drops]
    lines = {
        "rechecks": ("judgekit with rechecks", "#0072b2", "-"),
        "default": ("judgekit without rechecks", "#e69f00", "-"),
        "textbook": ("textbook gate", "#333333", ":"),
    }
    with pyplot.rc_context({"svg.hashsalt": "judgekit", "svg.fonttype": "none"}):
        figure, axes = pyplot.subplots(figsize=(7, 4), layout="constrained")
        for name, (label, colour, style) in lines.items():
            axes.plot(drops, [100 * r[name] for r in rates], style, color=colour, label=label, lw=2)
        axes.set(xlabel="items that break for good (%)", ylabel="changes blocked (%)")
        axes.set(title="150 items, of which 12% are coin flips", ylim=(0, 101), xlim=(0, 12))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", alpha=0.3)
        axes.legend(frameon=False, loc="lower right")
        figure.savefig(PLOT, metadata={"Date": None})
        pyplot.close(figure)


def tables() -> str:
    draw_plot()
    return f"""## The gate

Seeded simulations of the default gate, with its default settings and no floors. The textbook gate
blocks a drop of 3 points on 30 or more items, or of 10 points in a slice of 15 or more, when a
two-sided sign test is under 0.05. It is simulated without its bootstrap condition, on the same
draws. Metrics are independent, which is the hardest case for a shared budget.

### False blocks

{no_change_table()}

Fractional scores are the worst case: they let the test spend all that it may, which is 2.52% on the
whole set and 2.8% with the slices.

The next table pools 18 worlds for each kind of score, in which nothing changed: 30 to 5,000 items,
1 to 20 slices, 1 to 4 metrics, and 4%, 24% or 60% of items noisy (so that 2%, 12% or 30% of
pass/fail items disagree). Small worlds get more reruns than large ones. Repeats are three tries
an item; clusters are five items that move as one.

{grid_table()}

Two real systems from EVOUNA (Wang et al., 2023), with its annotators' labels and with each
question's first word as its slice. Swapping the two labels at random for each item makes a case
with real disagreement and no change. 1,000 reruns a row.

{evouna_table()}

### Power

The share of changes blocked, at 150 items and 2,000 reruns a row. Each item's kind is drawn afresh
in each rerun. Rechecks are three more tries on both sides, where the first tries disagree. Their
gain comes from flakiness: where no item is flaky, they add little. In the last two rows the
textbook gate gives each slice its own 2.5%, which is what raises its false blocks above.

{power_table()}

![Changes blocked, by the share of items that break; 500 reruns a point](gate-power.svg)
"""


if __name__ == "__main__":
    print(tables())

"""How often an experiment that is analysed every day gives the wrong answer."""

import sys
from pathlib import Path

from tables import table

from judgekit_stats import plan_experiment

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
from stats.experiment_worlds import (
    DAYS,
    JUDGE,
    PLANS,
    UNEQUAL,
    USERS,
    WORLDS,
    ever_wins,
    false_wins,
    naive_wins,
    outcomes,
    split_alarms,
    unequal_wins,
    wins_once,
)

TRIALS = 400


def tables() -> str:
    rules = ever_wins, naive_wins, wins_once
    alike = [
        [name, *(f"{false_wins(world, TRIALS, rule=r):.1%}" for r in rules)]
        for name, world in WORLDS.items()
    ]
    uses = {}, {"fixed": True}, {"guardrail": True}
    unequal = [[w, *(f"{unequal_wins(w, TRIALS, **use):.1%}" for use in uses)] for w in UNEQUAL]
    powers = []
    for name, settings in PLANS.items():
        plan = plan_experiment("score", **settings)
        ends, used = outcomes(plan, 2 * TRIALS)
        powers.append([name, f"{plan.size:,}", f"{ends['ship']:.1%}", f"{used:.0%}"])
    guarded, vetoes = plan_experiment("score", guardrails={"latency": "10%,sd=66%"}, **JUDGE), []
    for slower in 0, 0.05, 0.1, 0.2:
        ends, _ = outcomes(guarded, TRIALS, slower=slower)
        answers = (f"{ends[answer]:.1%}" for answer in ("ship", "hold", "keep running"))
        vetoes.append([f"{slower:.0%}", *answers])
    splits = [
        [f"{share:.0%}", *(f"{split_alarms(share, n, 5_000):.2%}" for n in (14_000, 140_000))]
        for share in (0.5, 0.49, 0.48)
    ]
    return f"""## Online experiments

**False wins.** {TRIALS} A/A tests a row, of {USERS:,} users unless it says otherwise, analysed on
each of {DAYS} days, up to twice the planned size. A false win is `ship` on any day. The target is
at most 5%. The z-test is Welch's, on events, at 5% two-sided. The last column is one look with
`--fixed`, where 2.5% is expected. The simulation's own margin is 1 to 2 points.

{table(["metric", "false wins", "with a daily z-test", "at a fixed horizon"], alike)}

**Arms that differ in shape.** The means are equal, and the treatment changes the variance or the
skew. {TRIALS} tests a row, with 14 looks up to twice the size planned for a gain of 0.25 standard
deviations. In the last column the metric is a guardrail that falls by exactly its margin, on the
same draws. The last two rows are a known limit: the values that make the means equal are seldom
seen at this size.

{table(["treatment", "false wins", "at a fixed horizon", "guardrail wrongly cleared"], unequal)}

**Power.** {2 * TRIALS} tests a row, each with the planned gain, planned for 80% power, and stopped
at the first answer in 14 looks. The simulation's own margin is about 3 points.

{table(["plan", "planned size", "ships", "mean share of the size used"], powers)}

**Guardrails.** The second plan above, with a log-normal latency that may rise by 10%, whose
variance takes the size to {guarded.size:,}. {TRIALS} tests a row, followed up to that size.

{table(["really slower by", "ship", "hold", "keep running"], vetoes)}

**The sample-ratio check.** How often it fires on any of {DAYS} days, in 5,000 tests with a planned
split of 50%.

{table(["really treated", "14,000 users", "140,000 users"], splits)}
"""


if __name__ == "__main__":
    print(tables())

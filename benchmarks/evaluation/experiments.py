"""How often an experiment that is looked at every day gives the wrong answer."""

import math
import runpy
from collections import Counter
from pathlib import Path

import attrs
import numpy as np

from judgekit_stats import plan_experiment
from judgekit_stats.experiments.analysis import analyze
from judgekit_stats.experiments.events import Events
from judgekit_stats.experiments.plan import Plan
from judgekit_stats.experiments.sequential import split_p_value

table = runpy.run_path(str(Path(__file__).with_name("tables.py")))["table"]

TRIALS = 400
DAYS = 28
USERS = 2_000


def verdicts(rate):
    return lambda dice, level: (dice.random(len(level)) < rate).astype(float)


def personal(dice, level):
    return (dice.random(len(level)) < level).astype(float)


def skewed(dice, level):
    return dice.lognormal(level, 1.5)


def one_each(dice, users):
    return np.arange(users)


def returning(dice, users):
    """The same users all month, a few of them with hundreds of events."""
    events = np.minimum(dice.pareto(1.2, users) * 2 + 1, 500).astype(int)
    return dice.permutation(np.repeat(np.arange(users), events))


@attrs.frozen
class World:
    """An A/A test. Each user has a level, which `score` may use and the covariate reflects."""

    score: object
    visits: object = one_each
    users: int = USERS
    terms: dict = attrs.Factory(dict)

    @property
    def plan(self):
        # Half the users, so that looking goes on to twice the planned size.
        return Plan.of("score", size=self.users // 2, **self.terms)

    def draw(self, dice):
        who, level = self.visits(dice, self.users), dice.beta(2, 1, self.users)
        treated = dice.random(self.users) < self.plan.split
        before = level * dice.lognormal(0, 0.5, self.users)
        return Events(
            who, treated[who], {"score": self.score(dice, level[who]), "before": before[who]}
        )


WORLDS = {
    "pass rate 80%": World(verdicts(0.8)),
    "rare: 0.5% of 6,000 users": World(verdicts(0.005), users=6_000),
    "the same, 10% treated": World(verdicts(0.005), users=6_000, terms={"split": 0.1}),
    "skewed: log-normal, sigma 1.5": World(skewed),
    "skewed, 10% treated": World(skewed, terms={"split": 0.1}),
    "skewed, 10% treated, lower is better": World(
        skewed, terms={"split": 0.1, "lower_is_better": True}
    ),
    "400 returning users, many events each": World(personal, returning, 400),
    "the same, with a covariate": World(personal, returning, 400, {"covariate": "before"}),
}


def looks(events, days):
    order = np.arange(len(events.units))
    return (events.only(order < len(order) * day / days) for day in range(1, days + 1))


def ever_wins(events, plan, days):
    """Whether any day says ship, even after an earlier one said hold."""
    return any(analyze(seen, plan).decision == "ship" for seen in looks(events, days))


def naive_wins(events, plan, days):
    """The same by a plain z-test on events."""
    sign = -1 if plan.lower_is_better else 1
    for seen in looks(events, days):
        a, b = (seen.values["score"][seen.treated == arm] for arm in (False, True))
        if min(len(a), len(b)) >= 30:
            error = math.sqrt(a.var() / len(a) + b.var() / len(b))
            if sign * (b.mean() - a.mean()) > 1.96 * error:
                return True
    return False


def wins_once(events, plan, days):
    return ever_wins(events, attrs.evolve(plan, stopping="fixed", size=None), 1)


def false_wins(world, trials, days=DAYS, rule=ever_wins):
    dice = np.random.default_rng(0)
    return sum(rule(world.draw(dice), world.plan, days) for _ in range(trials)) / trials


def follow(events, plan, days):
    """The first answer that is not `keep running`, and the share of the test that it took."""
    for day, seen in enumerate(looks(events, days), 1):
        if (decision := analyze(seen, plan).decision) != "keep running":
            return decision, day / days
    return "keep running", 1.0


def judged(dice, plan, slower=0.0):
    """The planned gain at the planned size, seen through the planned judge."""
    assumed, size = plan.assumptions, plan.size
    treated = dice.random(size) < plan.split
    if assumed.sd:
        spread = math.sqrt(math.e * (math.e - 1))  # of a standard log-normal
        scores = dice.lognormal(0, 1, size) / spread * assumed.sd + assumed.effect * treated
    else:
        good = dice.random(size) < assumed.rate + assumed.effect * treated
        scores = dice.random(size) >= np.where(good, assumed.false_alarm_rate, assumed.catch_rate)
    latency = dice.lognormal(6.7, 0.6, size) * (1 + slower * treated)
    return Events(np.arange(size), treated, {"score": scores.astype(float), "latency": latency})


def outcomes(plan, trials, days=14, **world):
    """The share of each answer, and the mean share of the planned size that was used."""
    dice = np.random.default_rng(0)
    ends = [follow(judged(dice, plan, **world), plan, days) for _ in range(trials)]
    shares = {answer: n / trials for answer, n in Counter(end for end, _ in ends).items()}
    return Counter(shares), sum(used for _, used in ends) / trials


JUDGE = {"rate": 0.7, "effect": 0.08, "catch_rate": 0.85, "false_alarm_rate": 0.08}
PLANS = {
    "70% to 78%, perfect judge": {"rate": 0.7, "effect": 0.08},
    "the same, judge catches 85% and fails 8% of passes": JUDGE,
    "that judge, 20% treated": JUDGE | {"split": 0.2},
    "that judge, fixed horizon": JUDGE | {"fixed": True},
    "rare: 1% to 3%": {"rate": 0.01, "effect": 0.02},
    "skewed, a gain of 0.2 standard deviations": {"sd": 1, "effect": 0.2},
}


def split_alarms(actual, users, trials):
    days = np.random.default_rng(0).binomial(users // DAYS, actual, (trials, DAYS)).cumsum(axis=1)
    alarms = (
        any(split_p_value(users // DAYS * day - n, n, 0.5) < 0.001 for day, n in enumerate(run, 1))
        for run in days.tolist()
    )
    return sum(alarms) / trials


def tables() -> str:
    rules = ever_wins, naive_wins, wins_once
    alike = [
        [name, *(f"{false_wins(world, TRIALS, rule=r):.1%}" for r in rules)]
        for name, world in WORLDS.items()
    ]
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

**Power.** {2 * TRIALS} tests a row, each with the planned gain, planned for 80% power, and stopped
at the first answer in 14 looks. The simulation's own margin is about 3 points.

{table(["plan", "planned size", "ships", "mean share of the size used"], powers)}

**Guardrails.** The second plan above, with a log-normal latency that may rise by 10%, whose
spread takes the size to {guarded.size:,}. {TRIALS} tests a row, followed up to that size.

{table(["really slower by", "ship", "hold", "keep running"], vetoes)}

**The sample-ratio check.** How often it fires on any of {DAYS} days, in 5,000 tests with a planned
split of 50%.

{table(["really treated", "14,000 users", "140,000 users"], splits)}
"""


if __name__ == "__main__":
    print(tables())

"""Simulated A/B tests, for the tests of experiments and for their evaluation."""

import math
from collections import Counter

import attrs
import numpy as np

from judgekit_stats import plan_experiment
from judgekit_stats.experiments.analysis import analyze
from judgekit_stats.experiments.events import Events
from judgekit_stats.experiments.plan import Plan
from judgekit_stats.experiments.sequential import split_p_value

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


def rare_loss(share):
    """The treatment is a little better for most users, and far worse for `share` of them."""

    def scores(dice, treated):
        lost = dice.random(len(treated)) < share
        return dice.normal(0.1 * treated * (1 - lost / share), 0.3)

    return scores


def longer_tail(sigma):
    """A cost whose logarithm has a standard deviation of 0.5 in the control, or else `sigma`."""
    return lambda dice, treated: (
        -dice.lognormal(-((s := np.where(treated, sigma, 0.5)) ** 2) / 2, s)
    )


def polarised(dice, treated):
    """Ratings of 4 or 5 in the control, and of 1 or 5 in the treatment."""
    return 5 - (drop := 1 + 3.0 * treated) * (dice.random(len(treated)) < 0.2 / drop)


def all_or_nothing(dice, treated):
    """Each user's pass rate: near 90% in the control, and 0 or 100% in the treatment."""
    return dice.binomial(events := np.where(treated, 1, 20), 0.9) / events


UNEQUAL = {
    "nine times the variance": (lambda dice, treated: dice.normal(0, 1 + 2 * treated), 0.5),
    "the same, 10% treated": (lambda dice, treated: dice.normal(0, 1 + 2 * treated), 0.1),
    "ratings become polarised": (polarised, 0.5),
    "users pass all or nothing": (all_or_nothing, 0.5),
    "a longer tail: log-normal, sigma 0.5 to 1.5": (longer_tail(1.5), 0.5),
    "that tail, 10% treated": (longer_tail(1.5), 0.1),
    "a large loss for 5% of users": (rare_loss(0.05), 0.5),
    "a large loss for 1% of users": (rare_loss(0.01), 0.5),
    "that loss, 10% treated": (rare_loss(0.01), 0.1),
    "sigma 0.5 to 2": (longer_tail(2), 0.5),
    "a huge loss for 0.2% of users": (rare_loss(0.002), 0.5),
}
"""Scores whose means are the same in both arms, each with the treatment's share of users."""


def unequal_wins(world, trials, fixed=False, guardrail=False, days=14):
    """How often one of `UNEQUAL` ships, looking until twice the planned size.

    As a guardrail, the scores fall by exactly their margin beside a clear gain in another metric.
    """
    (scores, split), dice, wins = UNEQUAL[world], np.random.default_rng(1), 0
    plan = plan_experiment("score", sd=1, effect=0.25, split=split)
    if guardrail:
        plan = Plan.of("other", {"score": -0.5}, size=plan.size, split=split)
    for _ in range(trials):
        treated = dice.random(2 * plan.size) < split
        values = {
            "score": scores(dice, treated) - 0.5 * treated * guardrail,
            "other": 1.0 * treated,
        }
        events = Events(np.arange(len(treated)), treated, values)
        wins += (wins_once if fixed else ever_wins)(events, plan, days)
    return wins / trials

"""Rating judges. The scripted ones test the harness only."""

import asyncio
import json
import random
from pathlib import Path

import attrs
import pytest
from sklearn.metrics import cohen_kappa_score

from judgekit_core import Completion, Example, InputError, Scale, Traits, Verdict, load_run
from judgekit_judges import Pairwise, Pointwise, Rubric, Scripted, calibrate_judge, load_rubric
from judgekit_judges.kinds.figures import Judged
from judgekit_judges.kinds.rating import Rating
from judgekit_stats.toolkit import Default

LEVELS = "How clear it is.\n\n1: noise\n2: muddled\n- **3** = fair\n4. clear\n5: plain as day"
RUBRIC = Rubric("clear", "1", LEVELS, scale=(1, 5))


class Repeats:
    """A third-party rating judge that answers with the output."""

    __traits__ = Traits(kind="rating", scale=Scale("rating", bounds=(1, 5)))

    async def judge(self, output, example):
        return Verdict(label=int(output))


@attrs.define
class Replies:
    verdicts: list

    async def complete(self, request, session):
        return Completion(json.dumps({"verdict": self.verdicts[request.sample]}))


def test_a_rubric_describes_each_level():
    assert RUBRIC.levels == {1: "noise", 2: "muddled", 3: "fair", 4: "clear", 5: "plain as day"}
    assert RUBRIC.hash != attrs.evolve(RUBRIC, scale=(1, 4)).hash
    with pytest.raises(InputError, match="it lacks 0, 6"):
        attrs.evolve(RUBRIC, scale=(0, 6))
    with pytest.raises(InputError, match="has a `scale`"):
        Pairwise(RUBRIC, Scripted())


@pytest.mark.parametrize("scale", ["5", "[5, 1]", "[1, 2, 3]", "[0.5, 5]", "[1, 100]", "{a: b}"])
def test_a_bad_scale_is_named(scale):
    Path("r.md").write_text(f"---\nname: r\nversion: 1\nscale: {scale}\n---\n{LEVELS}")
    with pytest.raises(InputError, match=r"r\.md: the scale is"):
        load_rubric("r.md")


@pytest.mark.parametrize(
    ("votes", "rating"),
    [
        ([4], 4),
        (["1"], 1),
        ([6], None),
        ([3.5], None),
        ([True], None),
        (["pass"], None),
        ([5, 2, 4], 4),
        ([4, "?", 4], 4),
        ([4, "?", 3], None),
        ([3, 4], None),
    ],
)
def test_the_rating_is_the_median_of_the_votes_asked_for(votes, rating):
    judge = Pointwise(RUBRIC, Replies(votes), samples=len(votes))
    found = asyncio.run(judge.judge("text", Example("a")))
    assert (found.label, found.passed) == (rating, None)


def test_a_rating_off_the_scale_is_unscored_and_such_a_label_is_refused():
    card = calibrate_judge(Repeats(), [{"output": "7", "human": "4.0"}], store=None)
    assert "answered 7, not a whole number from 1 to 5" in card.unscored[0].reason
    for label in (0, 3.5, "pass", True):
        with pytest.raises(InputError, match="Write a whole number from 1 to 5"):
            calibrate_judge(Repeats(), [{"output": "3", "human": label}], store=None)


def test_raters_who_all_differ_give_their_median():
    rows = [{"id": 1, "output": "4", "raters": [2, 5, 4]}, {"id": 2, "output": "1", "raters": [1]}]
    card = calibrate_judge(Repeats(), rows, store=None)
    assert (card.n, card.agreement) == (2, 1)


@pytest.mark.parametrize("criterion", ["relevance", "coherence", "complexity"])
def test_figures_on_hanna_match_scikit_learn(data, read_jsonl, criterion):
    """The third rater stands in for the judge."""
    stories = [
        r for r in read_jsonl(data / "hanna/story_ratings.jsonl") if r["criterion"] == criterion
    ]
    rows = [
        {"id": r["id"], "slice": r["system"], "output": str(r["raters"][2])}
        | {"raters": r["raters"][:2], "human": r["raters"][0]}
        for r in stories
    ]
    card = calibrate_judge(Repeats(), rows, store=None)

    def kappa(one, other, system=None):
        raters = [r["raters"] for r in stories if system in (None, r["system"])]
        columns = [r[one] for r in raters], [r[other] for r in raters]
        return pytest.approx(cohen_kappa_score(*columns, labels=range(1, 6), weights="quadratic"))

    assert (card.kappa, card.human_kappa.value) == (kappa(0, 2), kappa(0, 1))
    assert len(card.slices) == 11
    assert all(f.kappa.value == kappa(0, 2, system) for system, f in card.slices.items())
    assert (card.usable, card.cause) == (False, "judge")


@pytest.mark.parametrize("size", [30, 100])
@pytest.mark.parametrize("mix", [[1, 1, 1, 1, 1], [1, 1, 3, 8, 12]])
def test_the_interval_covers_the_true_kappa(size, mix):
    dice = random.Random(size)

    def draw(count):
        people = dice.choices(range(1, 6), mix, k=count)
        errors = dice.choices([0, 1, -1, 3], [60, 25, 12, 3], k=count)
        return people, [min(max(x + e, 1), 5) for x, e in zip(people, errors, strict=True)]

    truth, covered = cohen_kappa_score(*draw(50_000), weights="quadratic"), 0
    for _ in range(200):
        pairs = enumerate(zip(*draw(size), strict=True))
        items = [Judged(Example(str(n)), human, Verdict(label=said)) for n, (human, said) in pairs]
        found = Rating().figures(items, Default()).kappa
        covered += found.low <= truth <= found.high
    assert covered >= 184


def test_a_rating_is_gated_in_its_own_units(write_jsonl, judgekit_cli):
    def items(level):
        return [{"id": n, "output": f"{level(n)} {n}", "stars": level(n)} for n in range(60)]

    Path("clear.md").write_text(
        f"---\nname: clear\nversion: 1\nscale: [1, 5]\nfields: [stars]\n---\n{LEVELS}"
    )
    write_jsonl("labels.jsonl", [r | {"human": r["stars"]} for r in items(lambda n: 1 + n % 5)])
    Path("judgekit.toml").write_text(
        'dataset = "golden.jsonl"\n[metrics.clear]\nuse = "pointwise"\nrubric = "clear.md"\n'
        'model = { use = "scripted", truth = "stars" }\nlabels = "labels.jsonl"'
    )
    for name, level in (("old", lambda n: 4 + n % 2), ("new", lambda n: 3 + n % 2)):
        write_jsonl("golden.jsonl", items(level))
        assert judgekit_cli("run", "--out", f"{name}.jsonl").exit_code == 0
    old = load_run("old.jsonl")
    assert old.header.metrics["clear"].scale == Scale("rating", bounds=(1, 5))
    assert set(old.scores("clear").values()) == {4, 5}
    assert "Kappa is weighted" in str(old)
    Path("judgekit.toml").unlink()
    result = judgekit_cli("gate", "old.jsonl", "new.jsonl")
    assert (result.exit_code, "4.5" in result.stdout, "450" in result.stdout) == (1, True, False)

"""`calibrate --tuning`, and the mistakes that a card keeps."""

import json
from pathlib import Path

from judgekit_core import Verdict
from judgekit_judges import Choice, calibrate_judge, load_card
from mock_provider import verdict

LONG = " ".join(f"word{n}" for n in range(300))


def test_tuning_shows_whole_mistakes_and_what_the_edit_changed(mock, write_jsonl, judgekit_cli):
    kinds = ["right", "vague", "terse", "wrong"]
    write_jsonl(
        "labels.jsonl",
        [
            {"id": f"{kind}{n}", "output": f"{kind}! {n} {LONG}", "expected": f"key-{n}"}
            | {"human": kind in ("right", "terse")}
            for n in range(30)
            for kind in kinds
        ],
    )
    Path("judgekit.toml").write_text(
        'dataset = "labels.jsonl"\n[metrics.m]\nuse = "pointwise"\nrubric = "r.md"\n'
        f'labels = "labels.jsonl"\nsplit = 0.5\nmodel = {mock.toml()}'
    )
    mock.answer = lambda seen: verdict(
        not any(f"{kind}!" in seen.prompt and f"Fail {kind}" in seen.prompt for kind in kinds)
    )

    def tune(version, text, *more):
        Path("r.md").write_text(f"---\nname: r\nversion: {version}\n---\nFail wrong.\n{text}")
        return judgekit_cli("calibrate", "--tuning", *more).stdout

    first = json.loads(tune(1, "Be kind.", "--json"))
    vague = [mistake["id"] for mistake in first["mistakes"]]
    assert first["changes"] is None and len(vague) > 10
    text = tune(1, "Be kind.")
    assert text.count("word299") == len(vague)
    assert all(f"key-{id_.removeprefix('vague')}" in text for id_ in vague)
    for _ in range(2):  # running it again still compares with version 1
        text = tune(2, "Fail vague.\nFail terse.")
        assert "Changes since version 1" in text
        assert "- Be kind." in text and "+ Fail terse." in text and "(newly wrong)" in text
    changes = json.loads(tune(2, "Fail vague.\nFail terse.", "--json"))["changes"]
    assert changes["fixed"] == vague
    assert {id_.rstrip("0123456789") for id_ in changes["broken"]} == {"terse"}


def test_a_card_keeps_every_mistake_in_full():
    rows = [
        {"id": n, "input": LONG, "expected": ["x"], "context": ["one", LONG], "output": LONG}
        | {"human": False}
        for n in range(250)
    ]
    calibrate_judge(lambda output, example: Verdict(True, LONG), rows).save("card.json")
    missed = load_card("card.json").missed
    assert len(missed) == 250
    assert {missed[-1].input, missed[-1].output, missed[-1].reason} == {LONG}
    assert (missed[-1].expected, missed[-1].context) == ('["x"]', f"[1] one\n\n[2] {LONG}")


def test_a_pairwise_card_keeps_both_outputs_with_their_own_passages():
    class Shorter:
        def prefer(self, first, second, example):
            return Choice("first" if len(first) < len(second) else "second")

    row = {"output_a": LONG, "output_b": "no", "context_a": ["p"], "context_b": ["q"], "human": "a"}
    [mistake] = calibrate_judge(Shorter(), [row]).mistakes
    assert (mistake.human, mistake.judge) == ("a", "b")
    assert mistake.texts == {"context_a": "[1] p", "output_a": LONG} | {
        "context_b": "[1] q",
        "output_b": "no",
    }

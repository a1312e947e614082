import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from judgekit_core import Example, Harness, InputError, Verdict, load_dataset
from judgekit_judges import Classifier, calibrate_judge, calibrated, distill_classifier


def test_the_example_is_what_its_commands_make(faq, judgekit_cli):
    kept = {name: Path(name).read_text() for name in ("train.jsonl", "held_out.jsonl")}
    subprocess.run([sys.executable, "make_labels.py"], check=True)
    assert {name: Path(name).read_text() for name in kept} == kept
    result = judgekit_cli("distill", "train.jsonl", "--out", "new.json", "--json")
    assert json.loads(result.stdout)["items"] == 300
    new, old = (Classifier(name).weights for name in ("new.json", "correct.json"))
    assert new.overlap.weights == pytest.approx(old.overlap.weights, abs=0.05)
    assert new.trained_on == old.trained_on


def test_it_learns_from_a_run_with_the_context_of_its_dataset(faq, read_jsonl, write_jsonl):
    def with_context(name):
        return [row | {"context": row["expected"], "expected": None} for row in read_jsonl(name)]

    def teacher(output, example):
        return Verdict(example.context.lower() in output.lower())

    card = calibrate_judge(teacher, [
        row | {"human": row["context"].lower() in row["output"].lower()}
        for row in with_context("held_out.jsonl")
    ])  # fmt: skip
    items = write_jsonl("items.jsonl", with_context("train.jsonl"))
    Harness({"right": calibrated(teacher, card)}).run(items, out="run.jsonl")
    assert distill_classifier("run.jsonl", "new.json", metric="right").kappa.value > 0.6
    assert Classifier("new.json").weights.needs == ("context",)
    items.rename("moved.jsonl")
    with pytest.raises(InputError, match="--dataset"):
        distill_classifier("run.jsonl", "new.json", metric="right")
    assert distill_classifier("run.jsonl", "new.json", metric="right", dataset="moved.jsonl")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("baseline.jsonl --out new.json", "--metric: mentions, correct"),
        ("baseline.jsonl --out new.json --metric mentions", "not a pass/fail judge with a usable"),
        ("baseline.jsonl --out new.json --metric correct", "at least 10 passes and 10 failures"),
        ("train.jsonl --out new.json --metric correct", "not a run"),
        ("golden.jsonl --out new.json", "no labels"),
        ("train.jsonl --out held_out.jsonl", "not replaced"),
        ("missing.jsonl --out new.json", "cannot read it"),
    ],
)
def test_bad_input_gets_one_message_and_loses_nothing(faq, judgekit_cli, words, message):
    labels = Path("held_out.jsonl").read_text()
    result = judgekit_cli("distill", *words.split())
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert Path("held_out.jsonl").read_text() == labels
    assert not Path("new.json").exists()


def test_no_key_reaches_the_file(faq, read_jsonl, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", key := "correcthorsebatterystaple")
    rows = [row | {"output": f"{row['output']} {key}"} for row in read_jsonl("train.jsonl")]
    distill_classifier(rows, "new.json")
    assert key not in Path("new.json").read_text()


@pytest.mark.parametrize("kind", ["BertForSequenceClassification", "BertModel"])
def test_a_pretrained_model_loads_from_a_folder(faq, read_jsonl, kind):
    """A tiny model with random weights tests the wiring; the benchmark measures a real one."""
    torch = pytest.importorskip("torch", reason="needs the pretrained extra")
    transformers = pytest.importorskip("transformers", reason="needs the pretrained extra")

    def save(seed):
        torch.manual_seed(seed)
        labels = {"id2label": {0: "neutral", 1: "ENTAILMENT"}} if "Sequence" in kind else {}
        sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
        config = transformers.BertConfig(
            vocab_size=len(words), initializer_range=1.0, **sizes, **labels
        )
        getattr(transformers, kind)(config).save_pretrained("old/model")

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "days", "shop", "open", "is"]
    transformers.BertTokenizer({word: n for n, word in enumerate(words)}).save_pretrained(
        "old/model"
    )
    save(0)
    distill_classifier(read_jsonl("train.jsonl")[:60], "old/new.json", pretrained="old/model")
    shutil.copytree("old", "moved")
    judge = Classifier("moved/new.json")
    assert judge.weights.overlap.weights["pretrained.expected.support"] != 0
    items = read_jsonl("held_out.jsonl")[:24]
    direct = {item.id: judge.judge(item.output, item).passed for item in load_dataset(items)}
    assert calibrate_judge(judge, items).verdicts == direct
    save(1)
    with pytest.raises(InputError, match="no longer the model"):
        Classifier("old/new.json").judge("10 days", Example("a", expected="10 days"))


def test_a_missing_extra_names_its_install_command(faq, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"\.\[pretrained\]"):
        distill_classifier("train.jsonl", "new.json", pretrained="model")

"""Other tools' results become runs that can be gated. The small logs here follow each tool's
source: Inspect 0.3.299, promptfoo 0.121 and lm-evaluation-harness 0.4.13."""

import json
from collections import Counter
from pathlib import Path

import attrs
import pytest

from judgekit_core import Header, InputError, Item, Metric, Run, load_run
from judgekit_stats import import_run
from judgekit_stats.workflow.importers.inspect_archive import zipfile

PASSES = {
    "v1": {"en": 56, "hinglish": 47, "policy": 27},
    "v2": {"en": 66, "hinglish": 47, "policy": 17},
}


@pytest.mark.parametrize("tool", ["inspect", "promptfoo"])
def test_the_gate_blocks_and_names_the_slice(data, judgekit_cli, tool):
    for version, passes in PASSES.items():
        source = (
            [data / f"peer_logs/inspect_{version}.eval"]
            if tool == "inspect"
            else [data / "peer_logs/promptfoo.json", "--set", f"prompt={version}"]
        )
        done = judgekit_cli("import", *source, "--out", f"{version}.jsonl")
        assert done.exit_code == 0
        assert "not calibrated here" in " ".join(done.stdout.split())
        run = load_run(f"{version}.jsonl")
        assert len(run) == 150
        assert Counter(item.slice for item in run if [*item.scores.values()] == [1]) == passes
    gated = judgekit_cli("gate", "v1.jsonl", "v2.jsonl")
    said = " ".join(gated.stdout.split())
    assert gated.exit_code == 1
    assert "policy" in said[:300]
    assert "not calibrated here" in said


def sample(id, value="C", epoch=1, scorer="match", **more):
    output = {"choices": [{"message": {"content": f"try {epoch}"}}]}
    scores = {scorer: {"value": value, "explanation": f"why {epoch}"}}
    item = {"id": id, "epoch": epoch, "input": "q", "target": "a"}
    return item | {"output": output, "scores": scores} | more


def inspect_log(samples, name="log.json", status="success", version=2, **spec):
    spec = {"created": "2025-01-01", "task": "t", "model": "m", "dataset": {}} | spec
    header = {"version": version, "status": status, "eval": spec}
    if name.endswith(".json"):
        Path(name).write_text(json.dumps(header | {"samples": samples}, indent=2))
        return name
    with zipfile.ZipFile(name, "w", zipfile.ZIP_ZSTANDARD) as archive:
        for one in samples:
            archive.writestr(f"samples/{one['id']}_epoch_{one['epoch']}.json", json.dumps(one))
        archive.writestr("header.json", json.dumps(header))
    return name


@pytest.mark.parametrize("name", ["log.json", "log.eval"])
def test_inspect_scores(name):
    values = ["C", "P", "I", "N", "yes", False, "0.25", 3, float("nan"), "B", [1, 0]]
    run = import_run(inspect_log([sample(n, value) for n, value in enumerate(values)], name))
    assert run.columns.scores == {"match": [1, 0.5, 0, 0, 1, 0, 0.25, 3, None, None, None]}
    assert run.items[9].reasons == {"match": "the score 'B' is not a number"}
    assert run.header.metrics["match"].trust == "grader"


def test_inspect_epochs_are_repeats_and_errors_are_unscored():
    samples = [
        sample("b", "I", 2),
        sample("b"),
        sample("a"),
        sample("a", epoch=2, error={"message": "timed out"}, scores=None),
        sample("c", invalidation={"author": "x"}),
    ]
    run = import_run(inspect_log(samples, dataset={"sample_ids": ["a", "b", "c"]}))
    assert list(run.scores("match").items()) == [("a", None), ("b", 0.5), ("c", None)]
    assert [t.output for t in run.items[1].tries] == ["try 1", "try 2"]
    assert run.items[1].reasons == {"match": "why 2"}
    assert "timed out" in run.items[0].reasons["match"]
    assert run.header.repeats == 2


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_retried_inspect_sample_counts_once():
    run = import_run(inspect_log([sample(1, "I"), sample(1, "C")], "log.eval"))
    assert (run.scores("match"), run.header.repeats) == ({"1": 1}, 1)


def test_an_inspect_scorer_with_several_values():
    samples = [sample(1, float("nan"), scorer="own"), sample(2, {"a": "C", "b": 0}, scorer="own")]
    run = import_run(inspect_log(samples), lower_is_better=["own_b"])
    assert run.columns.scores == {"own_a": [None, 1], "own_b": [None, 0]}
    marks = [(m.trust, m.lower_is_better) for m in run.header.metrics.values()]
    assert marks == [("imported", False), ("imported", True)]


def test_an_inspect_scorer_used_twice_keeps_its_own_options():
    scorers = [{"name": "match", "options": {"location": at}} for at in ("end", "any")]
    metric = import_run(inspect_log([sample(1, scorer="match1")], scorers=scorers)).header.metrics
    assert metric["match1"].identity["settings"] == {"location": "any"}
    assert metric["match1"].trust == "grader"


def test_inspects_judge_is_recorded_without_its_key():
    def settings(**options):
        scorers = [{"name": "model_graded_qa", "options": options}]
        log = inspect_log([sample(1, scorer="model_graded_qa")], scorers=scorers)
        return import_run(log, "run.jsonl").header.metrics["model_graded_qa"].identity["settings"]

    assert settings()["judge"] == "m", "with no judge of its own, the model grades itself"
    assert settings(model={"model": "j", "model_args": {"api_key": "sk-1"}})["judge"] == "j"
    assert "sk-1" not in Path("run.jsonl").read_text()


def test_inspect_messages_slices_and_clusters():
    def log(message_id):
        asked = [{"id": message_id, "role": "user", "content": [{"type": "text", "text": "q"}]}]
        return inspect_log([sample(1, input=asked, metadata={"topic": "tax", "cluster": 4})])

    run = import_run(log("x"), settings={"slice": "topic"})
    assert (run.items[0].slice, run.items[0].cluster) == ("tax", "4")
    assert run.header.dataset_hash == import_run(log("y")).header.dataset_hash
    with pytest.raises(InputError, match="Did you mean 'topic'"):
        import_run(log("x"), settings={"slice": "topics"})


def result(test, success=True, column=0, type="equals", vars=None, **more):
    return {
        "promptIdx": column,
        "testIdx": test,
        "prompt": {"label": "p"},
        "provider": {"id": f"model-{column}", "label": ""},
        "testCase": {"vars": vars or {"q": test}, "assert": [{"type": type, "value": "a"}]},
        "response": {"output": "a"},
        "success": success,
        "score": 0.75,
        "gradingResult": {"reason": "why"},
        "failureReason": 0 if success else 1,
        **({} if success else {"error": "why"}),
    } | more


def promptfoo(*rows):
    Path("pf.json").write_text(json.dumps({"results": {"version": 3, "results": rows}}))
    return "pf.json"


def test_promptfoo_failures_are_not_errors(write_jsonl):
    broken = {"componentResults": [{"reason": "no JSON", "metadata": {"graderError": True}}]}
    rows = [
        result(0),
        result(1, False),
        result(2, False, failureReason=2, error="HTTP 500", gradingResult=None, response=None),
        result(3, False, gradingResult=broken),
    ]
    for source in (promptfoo(*rows), write_jsonl("pf.jsonl", rows)):
        run = import_run(source)
        assert run.columns.scores == {"pass": [1, 0, None, None]}
        assert [item.reasons["pass"][-7:] for item in run] == ["why", "why", "TTP 500", "no JSON"]


@pytest.mark.parametrize(
    ("type", "trust"),
    [("not-contains", "grader"), ("not-llm-rubric", "imported"), ("python", "imported")],
)
def test_only_known_deterministic_assertions_are_trusted(type, trust):
    run = import_run(promptfoo(result(0), result(1, type=type)))
    assert run.header.metrics["pass"].trust == trust


def test_promptfoo_tests_pair_by_content_and_repeat():
    same = [result(n, n == 0, vars={"q": "a", "__repeatIndex": n}) for n in range(2)]
    run = import_run(promptfoo(*same, result(2, type="regex", vars={"q": "a"})))
    assert run.columns.scores == {"pass": [0.5, 1]}
    assert import_run(promptfoo(result(9, vars={"q": "a"}))).columns.ids == run.columns.ids[:1]


def test_a_promptfoo_variable_may_name_tests():
    path = promptfoo(*(result(n, vars={"id": "same", "case": n}) for n in range(2)))
    assert import_run(path, settings={"id": "case"}).columns.ids == ["0", "1"]
    assert len(import_run(path, settings={"id": ""})) == 2
    with pytest.raises(InputError, match="two different tests have the id 'same'"):
        import_run(path)


def test_one_promptfoo_system_must_be_chosen():
    path = promptfoo(result(0), result(0, False, column=1))
    for choice in ({"provider": "model-1"}, {"column": 2}):
        assert import_run(path, settings=choice).columns.scores == {"pass": [0]}
    for choice in ({}, {"prompt": "p"}, {"prompt": "absent"}):
        with pytest.raises(InputError, match="column=2: prompt='p', provider='model-1'"):
            import_run(path, settings=choice)


def test_the_command_gives_each_promptfoo_system_a_run(judgekit_cli):
    path = promptfoo(result(0), result(0, False, column=1))
    done = judgekit_cli("import", path, "--out", "run.jsonl")
    assert "judgekit gate run-model-0.jsonl run-model-1.jsonl" in done.stdout
    assert [load_run(f"run-model-{n}.jsonl").columns.scores["pass"] for n in (0, 1)] == [[1], [0]]
    Path("run.jsonl").write_text("an earlier import, which a script would gate")
    assert judgekit_cli("import", path, "--out", "run.jsonl").exit_code == 2


def test_a_label_that_is_no_file_name_gives_way_to_a_number(judgekit_cli):
    path = promptfoo(*(result(0, column=n, provider={"id": f"../a:{n}"}) for n in (0, 1)))
    judgekit_cli("import", path, "--out", "run.jsonl")
    assert sorted(map(str, Path().glob("run*"))) == ["run-1.jsonl", "run-2.jsonl"]


def test_promptfoos_other_metrics():
    path = promptfoo(result(0), result(1, namedScores={"Tone": 0.5}))
    assert import_run(path, settings={"metric": "score"}).columns.scores == {"score": [0.75] * 2}
    assert import_run(path, settings={"metric": "Tone"}).columns.scores == {"Tone": [0.5]}


def document(position, text, filter="none", **metrics):
    return {
        "doc_id": position,
        "doc": {"q": text},
        "target": "a",
        "resps": [["one\u2028line"]],
        "filter": filter,
        "metrics": list(metrics),
        "doc_hash": text * 64,
        **metrics,
    }


def test_lm_eval_filters_are_metrics_and_corpus_metrics_are_left_out(write_jsonl):
    lines = [
        document(0, "a", filter, exact_match=score, bleu=["a", "b"])
        for filter, score in [("strict", 0.0), ("loose", 1.0)]
    ]
    (item,) = import_run(write_jsonl("samples.jsonl", lines))
    assert item.scores == {"exact_match_strict": 0, "exact_match_loose": 1}
    assert item.output == "one\u2028line"


def test_lm_eval_documents_pair_by_content_and_not_by_position(write_jsonl):
    def scores(texts):
        lines = [document(n, text, acc=text == "a") for n, text in enumerate(texts)]
        return import_run(write_jsonl("samples.jsonl", lines)).scores("acc")

    assert scores("abb") == scores("bba")
    assert len(scores("abb")) == 3
    assert scores("a").keys().isdisjoint(scores("c"))


def test_lm_eval_metrics_say_what_they_are(write_jsonl):
    run = import_run(write_jsonl("s.jsonl", [document(0, "a", perplexity=-2.5, GPT_judge=1)]))
    trust = {name: metric.trust for name, metric in run.header.metrics.items()}
    assert trust == {"loglikelihood": "grader", "GPT_judge": "imported"}


def test_a_rise_in_an_lm_eval_metric_of_unknown_direction_does_not_pass(write_jsonl, judgekit_cli):
    for name, toxic in (("old", 2), ("new", 30)):
        lines = [document(n, str(n), toxicity=float(n < toxic)) for n in range(100)]
        import_run(write_jsonl("samples.jsonl", lines), f"{name}.jsonl")

    def status(*options):
        done = judgekit_cli("gate", "old.jsonl", "new.jsonl", "--json", *options)
        return json.loads(done.stdout)["status"]

    assert status() == "warn"
    assert status("--lower-is-better", "toxicity") == "fail"
    assert status("--higher-is-better") == "pass"


def text_file(name, *values, cut=None):
    Path(name).write_text("\n".join(map(json.dumps, values))[:cut])
    return name


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: "absent.eval", "cannot read it"),
        (lambda: text_file("a.jsonl", {"id": 1, "score": 1}), "no importer recognises it"),
        (lambda: inspect_log([sample(1)], status="cancelled"), "did not finish"),
        (lambda: inspect_log([sample(1)], version=4), "has format version 4"),
        (lambda: inspect_log([]), "holds no scores"),
        (lambda: inspect_log([{"id": 1}]), "not as Inspect writes"),
        (lambda: text_file("pf.json", {"evalId": "x", "results": {}}, cut=20), "damaged"),
        (promptfoo, "no importer recognises it"),
        (lambda: text_file("r.json", {"results": {}, "n-shot": {}}), "--log_samples"),
        (lambda: text_file("s.jsonl", document(0, "a", bleu=["a", "b"])), "holds no scores"),
        (lambda: text_file("s.jsonl", *[document(0, "a", acc=1)] * 2), "line 2: document 0"),
    ],
)
def test_a_bad_file_gets_one_message_and_no_run(judgekit_cli, make, message):
    done = judgekit_cli("import", make(), "--out", "run.jsonl")
    assert done.exit_code == 2
    assert message in done.stderr
    assert not Path("run.jsonl").exists()


def test_the_source_is_never_replaced():
    with pytest.raises(InputError, match="would replace the file itself"):
        import_run(inspect_log([sample(1)]), "./log.json")


def test_a_key_in_an_output_is_masked(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "sk-0123456789abcdef")
    run = import_run(promptfoo(result(0, response={"output": "it is sk-0123456789abcdef"})))
    assert run.items[0].output == "it is [redacted]"


def test_an_importer_is_a_plugin_and_a_broken_one_costs_no_other(registry):
    @attrs.frozen
    class Own:
        def recognises(self, path):
            return {".own": True}[path.suffix]

        def read(self, path):
            return Run.of(Header(metrics={"m": Metric({})}), [Item("1", scores={"m": 1.0})])

    registry.add("importers", "own", Own)
    assert import_run(text_file("a.own", 1), registry=registry).scores("m") == {"1": 1}
    assert len(import_run(inspect_log([sample(1)]), registry=registry)) == 1
    with pytest.raises(InputError, match="The importer own failed on it: KeyError"):
        import_run(text_file("a.txt", 1), registry=registry)


def test_reasoning_is_split_from_an_imported_output(write_jsonl):
    text = "<think>Maybe Lyon?</think>Lille"
    lines = [document(0, "a", acc=0.5) | {"resps": [[text]]}]
    for source in (promptfoo(result(0, response={"output": text})), write_jsonl("s.jsonl", lines)):
        (item,) = import_run(source)
        assert (item.output, item.reasoning) == ("Lille", "Maybe Lyon?")
    assert import_run("s.jsonl").header.metrics["acc"].scale.kind == "share"

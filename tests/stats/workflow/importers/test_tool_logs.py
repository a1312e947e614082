"""The importers on files that the tools themselves wrote."""

import json
import shutil
from pathlib import Path

import pytest

from judgekit_core import Scale
from judgekit_stats import compare, import_run
from judgekit_stats.workflow.importers.inspect_archive import zipfile

LOGS = Path(__file__).with_name("tool_logs")


def test_inspects_reducers_give_the_scores_that_inspect_reports():
    run = import_run(LOGS / "inspect_reducers.eval")
    with zipfile.ZipFile(LOGS / "inspect_reducers.eval") as archive:
        reported = json.loads(archive.read("header.json"))["results"]["scores"]
    assert {name: sum(scores) / 2 for name, scores in run.columns.scores.items()} == {
        f"match_{score['reducer']}": score["metrics"]["accuracy"]["value"] for score in reported
    }
    assert run.header.metrics["match_min"].identity["settings"] == {"reducer": "min"}


@pytest.mark.parametrize("name", ["inspect_agent.eval", "inspect_agent_chunked.eval"])
@pytest.mark.parametrize("version", [2, 3])
def test_an_inspect_conversation_is_parsed(name, version):
    with zipfile.ZipFile(LOGS / name) as source, zipfile.ZipFile("log.eval", "w") as copy:
        for entry in source.namelist():
            content = source.read(entry)
            if entry == "header.json":
                content = json.dumps(json.loads(content) | {"version": version})
            copy.writestr(entry, content)
    run = import_run("log.eval")
    (item,) = run
    assert (item.output, item.reasoning) == ("It is the Rhone", "Maybe the Seine?")
    assert (item.slice, item.scores) == ("rivers", {"match": 1, "f1": 0.5})
    (call,) = (call for message in item.messages for call in message.tool_calls)
    assert (call.name, call.arguments) == ("lookup", {"city": "Lyon"})
    assert call.result.startswith("The river of Lyon")
    assert [m.scale for m in run.header.metrics.values()] == [Scale("pass_fail"), Scale("share")]


@pytest.mark.parametrize("folder", ["/home/runner/work/shop", "C:\\\\Users\\\\me\\\\shop"])
def test_promptfoo_tests_pair_across_machines(folder):
    Path("ci.json").write_text((LOGS / "promptfoo.json").read_text().replace("/project", folder))
    here, there = import_run(LOGS / "promptfoo.json"), import_run("ci.json")
    assert here.columns.ids == there.columns.ids
    assert compare(here, there).change().n == len(here)
    assert here.items[0].input == {"q": "file://doc.txt"}


def test_promptfoo_tests_that_differ_in_provider_or_transform_are_not_repeats():
    run = import_run(LOGS / "promptfoo.json")
    # The last test is the first one again, which is a repeat.
    assert run.columns.scores == {"pass": [1, 0, 1, 0, 0]}
    assert run.header.metrics["pass"].scale == Scale("pass_fail")


def test_promptfoo_files_of_one_name_stay_apart():
    first, rest = (LOGS / "promptfoo.json").read_text().split('"testCase"', 1)
    rest = rest.replace("/project/doc.txt", "/project/faq/doc.txt", 1)
    Path("two.json").write_text(f'{first}"testCase"{rest}')
    inputs = {item.input["q"] for item in import_run("two.json")}
    assert inputs == {"hello", "file://doc.txt", "file://faq/doc.txt"}


def test_lm_eval_directions_come_from_the_results_file():
    (samples,), (results,) = LOGS.glob("samples_*"), LOGS.glob("results_*")
    for file in (samples, results):
        Path(file.name).write_text(file.read_text().replace("wer", "misses"))
    metrics = import_run(samples.name).header.metrics
    assert {name: (m.lower_is_better, m.trust) for name, m in metrics.items()} == {
        "pass@1": (False, "grader"),
        "misses": (True, "imported"),
        "exact_match": (False, "grader"),
    }
    shutil.copy(samples, "alone.jsonl")
    assert import_run("alone.jsonl").header.metrics["wer"].lower_is_better

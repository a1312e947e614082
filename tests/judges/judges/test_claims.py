"""The claims judge, and what a run's claims add up to."""

import json
from pathlib import Path

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgekit_core import Harness
from judgekit_core.api.calls import Completion
from judgekit_judges import Claims, Scripted, draft
from judgekit_judges.judges.faithfulness import faithfulness
from judgekit_judges.judges.prompt import read_sections
from judgekit_judges.judges.quotes import locate
from mock_provider import MockProvider, verdict

HOURS = "🙂 Welcome. The shop opens at nine."
CONTEXT = [{"id": "parking", "text": "Parking is free."}, {"id": "hours", "text": HOURS}]
ITEM = {"id": "a", "input": "When?", "output": "It opens at nine.", "context": CONTEXT}


def split(*claims):
    return json.dumps({"claims": claims})


def checks(*numbers, quote="opens at nine", passage="hours", verdict="supported"):
    check = {"passage": passage, "quote": quote, "reason": "So it says.", "verdict": verdict}
    return json.dumps({"checks": [{"number": number, **check} for number in numbers]})


@attrs.define
class Replying:
    replies: list = attrs.field(eq=False)

    async def complete(self, request, session):
        return Completion(self.replies.pop(0))


def judged(*replies, item=ITEM, **settings):
    model = Replying(list(replies))
    [result] = Harness({"m": draft(Claims(model, **settings))}, store=None).run([item])
    assert model.replies == []
    return result


@pytest.mark.parametrize("passage", ["hours", "parking", "absent"])
def test_a_supported_claim_carries_its_passage_and_span(passage):
    item = judged(split("The shop opens at nine."), checks(1, passage=passage))
    details = item.details["m"]
    [claim] = details["claims"]
    assert (item.scores["m"], claim["supported"], claim["passage"]) == (1, True, "hours")
    assert details["passages"]["hours"][claim["start"] : claim["end"]] == claim["quote"]
    assert (claim["quote"], len(details["replies"])) == ("opens at nine", 2)


@pytest.mark.parametrize(
    "quote", ["opens at ten", "", ".", "It opens at nine.", "free. 🙂 Welcome"]
)
def test_a_quote_that_is_not_there_supports_nothing(quote):
    item = judged(split("The shop opens at ten."), checks(1, quote=quote))
    assert item.scores["m"] == 0
    assert "quote is not in the context" in item.reasons["m"]
    assert item.details["m"]["claims"][0]["start"] is None


@pytest.mark.parametrize(
    ("quote", "text", "found"),
    [
        ("we don't  ship", "No. We don’t\n ship there", "We don’t\n ship"),
        ('"Cafe\u0301 opens."', "Le CAFÉ opens at 9", "CAFÉ opens"),
        ("STRASSE 5", "İ Straße 5!", "Straße 5"),
        ("九時に開き", "店は九時に開きます。", "九時に開き"),
        ("safe", "unsafe, then safe", "safe"),
        ("safe", "It is unsafe.", None),
        ("costs 5", "It costs 50 dollars", None),
        ("costs 5.", "It costs 5.50", None),
        ("5 dollars", "It costs 2.5 dollars", None),
        ("is ... allowed", "It is not allowed", None),
    ],
)
def test_a_quote_may_differ_in_form_but_not_in_words(quote, text, found):
    span = locate(quote, text)
    assert (span and text[slice(*span)]) == found


@given(st.text(), st.text("abcé九1 ", min_size=1).filter(str.strip), st.text())
def test_a_true_quote_is_found(before, quote, after):
    text = f"{before} {quote} {after}"
    assert text[slice(*locate(quote, text))] == quote.strip()


@pytest.mark.parametrize("api", ["openai", "anthropic"])
def test_through_the_sdks(api, monkeypatch, registry):
    monkeypatch.setenv(f"{api.upper()}_API_KEY", "not-a-real-key")
    outputs = [
        "The shop opens at nine",
        "店は九時に開きます。",
        "दुकान नौ बजे खुलती है।",
        "1",
        "2",
        "3",
    ]
    numberings = [(1,), (), (1, 2, 3, 4, 5), (1, 1, 2, 3), (0, 1, 2, 3), (4, 3, 2, 1)]
    with MockProvider() as mock:
        for numbers in numberings:
            mock.script += [split(*"abcd"), checks(*numbers)]
        harness = Harness({"m": draft(Claims(registry.model(mock.table(api))))}, concurrency=1)
        run = harness.run([ITEM | {"id": output, "output": output} for output in outputs])
    assert [read_sections(seen.prompt)["output"] for seen in mock.seen[::2]] == outputs
    assert list(read_sections(mock.seen[0].prompt)) == ["rubric", "input", "output"]
    assert list(read_sections(mock.seen[1].prompt)) == ["rubric", "context", "claims"]
    assert list(run.scores("m").values()) == [None] * 5 + [1]
    assert "5 verdicts for 4 claims" in run.items[2].reasons["m"]


def test_each_claim_needs_a_majority():
    yes, no = checks(1), checks(1, verdict="unsupported")
    assert judged(split("a"), no, yes, yes, samples=3).scores["m"] == 1
    assert judged(split("a"), yes, no, no, samples=3).scores["m"] == 0
    assert judged(split("a"), yes, "?", no, samples=3).scores["m"] is None


def test_no_claims_is_a_pass_only_when_a_second_look_agrees():
    assert judged(split(), verdict(True)).scores["m"] == 1
    assert judged(split(), verdict(False)).scores["m"] is None
    assert judged(split(" "), split()).scores["m"] is None
    assert judged("{}").scores["m"] is None
    assert judged(item=ITEM | {"output": " "}).scores["m"] == 0


def test_a_missing_context_is_unscored_and_an_empty_one_supports_nothing():
    assert "no `context`" in judged(item=ITEM | {"context": None}).reasons["m"]
    item = judged(split("a"), item=ITEM | {"context": []})
    assert (item.scores["m"], item.details["m"]["weak_context"]) == (0, True)


def test_chunks_that_share_an_id_are_all_kept():
    context = [{"id": "doc", "text": HOURS}, {"id": "doc", "text": "Parking is free."}]
    assert judged(split("a"), checks(1), item=ITEM | {"context": context}).scores["m"] == 1


def test_rates_cluster_by_answer_and_keep_weak_context_apart():
    facts = " ".join(f"Fact {n} holds." for n in range(10))
    made_up = facts.replace("holds", "fails")
    items = [{"id": n, "input": "?", "context": facts, "output": facts} for n in range(15)]
    items += [items[0] | {"id": f"w{n}", "output": made_up, "answerable": "no"} for n in range(4)]
    items += [items[0] | {"id": "half", "output": "Fact 1 holds. Pigs fly.", "weak_context": 1}]
    items += [{"id": "no context", "output": facts}]
    run = Harness({"m": draft(Claims(Scripted()))}).run(items)
    found = faithfulness(run, "m")
    assert (found.overall.items, found.overall.answers.n) == (21, 20)
    assert (found.overall.answers.value, found.overall.claims.value) == (0.75, 151 / 192)
    assert (found.weak_context.answers.value, found.weak_context.claims.value) == (0, 1 / 42)
    assert found.other_context.claims.value == 1
    assert found.overall.claims.low < 0.6  # as 192 independent claims it would be 0.72
    assert len(found.rows()) == 192
    assert "weak context" in str(run)


def test_a_dry_run_bills_both_calls():
    harness = Harness({"m": draft(Claims(Scripted()))})
    assert harness.dry_run([ITEM]).cost.calls == harness.run([ITEM]).header.cost.calls == 2


def test_it_needs_a_card_like_any_judge(write_jsonl, judgekit_cli):
    write_jsonl("golden.jsonl", [ITEM | {"output": "Parking is free. Pigs fly."}])
    said = {True: "Parking is free.", False: "Pigs fly."}
    write_jsonl(
        "labels.jsonl",
        [ITEM | {"id": n, "output": said[n < 15], "human": n < 15} for n in range(30)],
    )
    config = 'dataset = "golden.jsonl"\n[metrics.faithful]\nuse = "claims"\nmodel = "scripted"\n'
    Path("judgekit.toml").write_text(config)
    assert judgekit_cli("run").exit_code == 1
    Path("judgekit.toml").write_text(config + 'labels = "labels.jsonl"')
    result = judgekit_cli("run")
    assert result.exit_code == 0
    assert "Unsupported claims (1)" in result.stdout
    assert "Pigs fly." in result.stdout

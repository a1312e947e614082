"""Rows become items with distinct ids that last."""

from pathlib import Path

import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgekit_core import Example, InputError, load_dataset


def from_csv(text, **options):
    Path("a.csv").write_text(text)
    return load_dataset("a.csv", **options)


def ids(source):
    return [example.id for example in load_dataset(source)]


def test_an_item_has_standard_fields_and_any_others():
    dataset = from_csv("ID,Input,Slice,Entry Point\n007,q, policy ,main\n")
    assert list(dataset) == [Example("007", "q", slice="policy", fields={"entry_point": "main"})]


def test_a_number_in_json_and_in_csv_is_the_same_item(write_jsonl):
    as_json = load_dataset(write_jsonl("a.jsonl", [{"id": 7, "input": "q", "cluster": 3}]))
    as_csv = from_csv("id,input,cluster\n7,q,3\n")
    assert list(as_json) == list(as_csv)
    assert as_json.hash == as_csv.hash != from_csv("id,input,cluster\n7,Q,3\n").hash


@pytest.mark.parametrize("value", [0, False, "", 0.0, 10**30])
def test_zero_and_false_are_expected_values(write_jsonl, value):
    (example,) = load_dataset(write_jsonl("a.jsonl", [{"id": 0, "expected": value}]))
    assert (example.id, example.accepted) == ("0", (value,))
    assert type(example.expected) is type(value)


def test_an_output_that_is_not_text_becomes_json():
    dataset = load_dataset([{"id": 1, "output": {"a": [1]}}, {"id": 2, "output": 0}])
    assert [example.output for example in dataset] == ['{"a":[1]}', "0"]


def test_slices_that_differ_only_in_case_are_one():
    dataset = from_csv("id,slice\n1,Policy\n2,policy \n3,en\n")
    assert [example.slice for example in dataset] == ["Policy", "Policy", "en"]


def test_a_repeated_id_names_both_lines():
    with pytest.raises(InputError, match=r"a\.csv, line 4: the id '7' is also on line 2"):
        from_csv("id,input\n7,a\n8,b\n7.0,c\n")


def test_a_file_with_none_of_our_columns_says_how_to_map_them():
    with pytest.raises(InputError, match=r"none of its columns \(question, answer\).*--column"):
        from_csv("Question,Answer\nq,a\n")
    assert from_csv("Question,Answer\nq,a\n", columns={"input": "Question"})[0].input == "q"


@pytest.mark.parametrize("source", [[], {"id": 1}, 7, [Example("1"), {"id": 2}], [{"id": [1]}]])
def test_what_is_not_a_dataset_is_refused(source):
    with pytest.raises(InputError, match="the data"):
        load_dataset(source)


small = st.sampled_from(["a", "b", "a|b"])
rows_without_ids = st.lists(
    st.fixed_dictionaries({"input": small}, optional={"expected": small, "output": small}),
    min_size=1,
)


@given(rows_without_ids, st.randoms(use_true_random=False))
def test_rows_without_ids_keep_theirs_when_reordered(rows, random):
    before = {example.id: example for example in load_dataset(rows)}
    random.shuffle(rows)
    assert len(before) == len(rows)
    assert {example.id: example for example in load_dataset(rows)} == before


def test_a_made_id_depends_on_neither_the_format_nor_the_answer():
    made = ids([{"input": "q", "expected": 7, "output": "old", "human": "pass"}])
    assert made == ids(from_csv("input,expected,output\nq,7,new\n"))
    assert made != ids([{"input": "q", "expected": 8}])


def test_a_made_id_that_is_also_given_is_refused():
    (made,) = ids([{"input": "q"}])
    with pytest.raises(InputError, match="line 1: this item is also in a row with no id"):
        load_dataset([{"id": made, "input": "q"}, {"input": "q"}])


def test_a_generator_is_read_once_and_its_values_are_kept():
    value = object()
    dataset = load_dataset({"id": n, "input": value} for n in range(3))
    assert ids(dataset) == ids(dataset) == ids(list(dataset)) == ["0", "1", "2"]
    assert dataset[-1].input is value


def test_a_data_frame_with_gaps():
    dataset = load_dataset(pandas.DataFrame({"id": [1, 2], "cluster": [4, None]}))
    assert list(dataset) == [Example("1", cluster="4"), Example("2")]


def test_a_dataset_does_not_change_with_its_file():
    dataset = from_csv("id\n" + "".join(f"{n}\n" for n in range(600)))
    Path("a.csv").unlink()
    assert ids(dataset) == [str(n) for n in range(600)]
    assert dataset[299:301] == [Example("299"), Example("300")]

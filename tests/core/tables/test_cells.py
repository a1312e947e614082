"""Ids, labels, numbers and times as people type them."""

import contextlib
from datetime import UTC, date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgekit_core.tables.cells import (
    number_parser,
    parse_id,
    parse_label,
    parse_number,
    parse_time,
)


@pytest.mark.parametrize(
    ("value", "id"),
    [(7, "7"), (7.0, "7"), (" 7 ", "7"), ("7.0", "7"), ("007", "007"), (0, "0"), ("1.10", "1.10")],
)
def test_ids(value, id):
    assert parse_id(value) == id


@pytest.mark.parametrize(
    ("label", "values"),
    [
        (
            True,
            ["PASS", " Yes ", "true", "1", 1, True, 1.0, "1,00", "Pass.", "ｐａｓｓ", "✔️", "✅"],
        ),
        (False, ["Fail", "no", "FALSE", "0", 0, False, "0.00", "N", "❌"]),
        (None, ["", " ", None, "n/a", "-", float("nan")]),
    ],
)
def test_labels(label, values):
    assert [value for value in values if parse_label(value) is not label] == []


@pytest.mark.parametrize(
    ("number", "values"),
    [
        (0.5, ["0.5", "0,5", ",5", "50%", "50,0 %", "5e-1", "5,0E-01", "０．５"]),
        (0.125, ["0,125", "0.125"]),
        (1234.5, ["1,234.50", "1.234,50", "1 234,5", "1\u202f234,5", "1'234.5", "$1,234.5"]),
        (100_000, ["1,00,000", "₹1,00,000.00", "100.000,0"]),
        (-12, ["−12", "(12)", "-€12", "($12.00)"]),
        (1, ["PASS", True]),
        (None, ["", None, "NaN", "N/A", "#N/A"]),
    ],
)
def test_numbers(number, values):
    assert [value for value in values if parse_number(value) != number] == []


@pytest.mark.parametrize(
    ("moment", "values"),
    [
        (
            datetime(2024, 2, 1, tzinfo=UTC),
            ["2024-02-01", "2024/2/1", "1 Feb 2024", "February 1, 2024", "01.02.2024", "20240201",
             "01-Feb-24", date(2024, 2, 1), 1706745600, "1706745600000", 1706745600 * 10**9],
        ),
        (datetime(2024, 2, 13, tzinfo=UTC), ["13/02/2024", "2/13/2024", "2/13/24"]),
        (
            datetime(2024, 2, 1, 14, 30, tzinfo=UTC),
            ["2024-02-01 14:30", "2024-02-01T14:30:00Z", "2024-02-01T20:00+05:30",
             "2024-02-01 14:30:00 UTC", "Feb 1 2024 2:30 PM", "Thu Feb 01 2024 16:30:00 GMT+0200"],
        ),
        (None, ["", None, "NaT"]),
    ],
)  # fmt: skip
def test_times(moment, values):
    assert [value for value in values if parse_time(value) != moment] == []


@pytest.mark.parametrize(
    ("parse", "value", "message"),
    [
        (parse_id, " ", "the id is empty"),
        (parse_id, [1], "is not an id"),
        (parse_label, "passable", "is not a label"),
        (parse_label, "0.5", "is not a label"),
        (parse_number, "1,234", "could be 1234 or 1.234"),
        (parse_number, "inf", "not a finite number"),
        (parse_number, 10**400, "not a finite number"),
        (parse_number, "#DIV/0!", "is not a number"),
        (parse_number, "10²", "is not a number"),
        (parse_number, "1,2,3", "is not a number"),
        (parse_time, "01/02/2024", "could be 2024-01-02 or 2024-02-01"),
        (parse_time, "2024-02-01 14:30 IST", "means different things"),
        (parse_time, "March 2024", "is not a date"),
        (parse_time, "45335", "is not a date"),
        (parse_time, "2024-02-30", "is not a date"),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)[:20]),
)
def test_what_is_unclear_is_refused_and_not_guessed(parse, value, message):
    with pytest.raises(ValueError, match=message):
        parse(value)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_number_reads_back(number):
    assert parse_number(repr(number)) == number


@given(st.text() | st.text("0123456789.,:-/e% '()T+"))
def test_any_text_gives_a_value_or_a_value_error(text):
    for parse, kind in [(parse_label, bool), (parse_number, float), (parse_time, datetime)]:
        with contextlib.suppress(ValueError):
            assert isinstance(parse(text), kind | None)


@pytest.mark.parametrize("cells", [["0,5", "950", "1.381"], ["12.000 €", "1.234,50"]])
def test_a_point_beside_decimal_commas_is_not_taken_for_a_decimal_point(cells):
    with pytest.raises(ValueError, match="could be in thousands"):
        list(map(number_parser(), cells))


def test_a_file_with_one_decimal_mark_is_read():
    assert list(map(number_parser(), ["1.381", "1,234.50", "1,234,567"])) == [
        1.381,
        1234.5,
        1234567,
    ]
    assert list(map(number_parser(), ["0,5", "1.381,25", 1.381])) == [0.5, 1381.25, 1.381]

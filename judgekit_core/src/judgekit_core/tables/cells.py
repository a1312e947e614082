"""Reads single values as people type them. Each raises ValueError with the cause and remedy."""

import contextlib
import functools
import math
import re
import reprlib
from collections.abc import Callable
from datetime import UTC, date, datetime, time
from typing import Any

_NOTHING = frozenset({"", "-", "–", "—", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none"})
_LABELS = {
    **dict.fromkeys(["pass", "passed", "yes", "y", "true", "1", "1.0", "1,0", *"✓✔✅"], True),
    **dict.fromkeys(["fail", "failed", "no", "n", "false", "0", "0.0", "0,0", *"✗✘❌"], False),
}
# Full-width forms only, and without the emoji selector: NFKC would also turn 10² into 102.
_PLAIN = {**{code + 0xFEE0: code for code in range(0x21, 0x7F)}, 0xFE0F: None}

_CURRENCY = "$€£¥₹"
_DIGITS_AND_MARKS = re.compile(r"[+-]?[\d.,']*\d[\d.,']*(e[+-]?\d+)?")
_WITH_POINT = re.compile(r"[+-]?(\d*|[1-9]\d{0,2}((,\d\d)*(,\d{3})+|('\d{3})+))(\.\d*)?(e.*)?")
_WITH_COMMA = re.compile(r"[+-]?(\d*|[1-9]\d{0,2}((\.\d{3})+|('\d{3})+))(,\d+)?(e.*)?")
_MARKS = re.compile(
    r"(?P<doubtful>(?<![\d.,])[1-9]\d{0,2}\.\d{3}\D*$)|(?P<comma>,(\d{1,2}|\d{4,})\D*$)"
)

_FORMULA_ERROR = re.compile(
    r"#(\w+/0!|¡DIV/0!|N/A|NAME\?|(NULL|NUM|REF|VALUE|SPILL|CALC|ERROR)!)\s*"
)

_TIME_FORM = "Write it as 2024-02-01 or 2024-02-01 14:30"
_MOST_SECONDS = 1e11  # since 1970; a larger number counts milliseconds or smaller units


def column_key(name: object) -> str:
    """A header as rows spell it: ` Entry Point ` is `entry_point`."""
    return "_".join(str(name).replace("\ufeff", "").lower().split())


def is_formula_error(value: Any) -> bool:
    """Whether a value is what a spreadsheet shows for a failed formula, such as `#DIV/0!`."""
    return type(value) is str and "#" in value and bool(_FORMULA_ERROR.fullmatch(value.lstrip()))


def parse_id(value: Any) -> str:
    """An id as text. `7`, `7.0` and `" 7 "` are the same id, and `007` is another."""
    if type(value) is not str:
        if value is None or value != value:
            value = ""
        elif isinstance(value, list | dict):
            raise ValueError(f"{reprlib.repr(value)} is not an id. Use text or a number.")
        value = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    text: str = value.strip()
    if not text:
        raise ValueError("the id is empty. Fill it in.")
    # pandas writes a column of integers as floats once one of them is missing.
    return text[:-2] if text[-2:] == ".0" and text[:-2].isdigit() else text


def parse_label(value: Any) -> bool | None:
    """Pass, fail, or None for an empty cell."""
    word = _word(value).removesuffix(".")
    if word not in _LABELS and word not in _NOTHING:
        with contextlib.suppress(ValueError):
            if (number := parse_number(word)) in (0, 1):  # such as 1.00
                return number == 1
        raise ValueError(
            f"{reprlib.repr(value)} is not a label. Write pass or fail, or leave it empty."
        )
    return _LABELS.get(word)


def parse_number(value: Any) -> float | None:
    """A finite number, a label as 1 or 0, or None for an empty cell."""
    try:
        number = float(value)
    except OverflowError:
        number = math.inf
    except (TypeError, ValueError):
        word = _word(value)
        if word in _NOTHING:
            return None
        number = float(_LABELS[word]) if word in _LABELS else _formatted_number(word)
    if math.isfinite(number):
        return number
    if math.isnan(number):
        return None
    raise ValueError(f"{reprlib.repr(value)} is not a finite number. Correct it or leave it empty.")


def decimal_mark_checker() -> Callable[[str], None]:
    """A function to call on each number of one file. It raises ValueError once it has seen both a
    decimal comma and a number such as `1.381`, which may then mean 1381."""
    seen: dict[str | None, str] = {}

    def check(text: str) -> None:
        if mark := _MARKS.search(text):
            seen.setdefault(mark.lastgroup, text)
        if len(seen) > 1:
            raise ValueError(
                f"the file has a decimal comma in {seen['comma']!r}, so {seen['doubtful']!r} "
                "could be in thousands. Save the numbers ungrouped, with one decimal mark."
            )

    return check


def number_parser() -> Callable[[Any], float | None]:
    """`parse_number` for the cells of one file, which must agree on their decimal mark."""
    check_decimal_mark = decimal_mark_checker()

    @functools.lru_cache(2**12)  # `pass` is slow to read, and common
    def parse_text(text: str) -> float | None:
        number = parse_number(text)
        check_decimal_mark(text)
        return number

    return lambda cell: parse_text(cell) if type(cell) is str else parse_number(cell)


def parse_time(value: Any) -> datetime | None:
    """A moment with its time zone (UTC when it names none), or None for an empty cell."""
    if isinstance(value, date) and value == value:
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    elif len(text := str(value).strip()) < 10 and _word(value) in _NOTHING:
        return None
    else:
        moment = _written_time(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _word(value: Any) -> str:
    word = "" if value is None else str(value).strip().lower()
    return word if word.isascii() else word.translate(_PLAIN)


def _formatted_number(word: str) -> float:
    """A number as a spreadsheet shows it: `0,5`, `1 234.50`, `35%`, `($12)`."""
    text = re.sub(rf"[\s{_CURRENCY}]", "", word).replace("−", "-").replace("’", "'")
    if text.startswith("(") and text.endswith(")"):
        text = f"-{text[1:-1]}"
    text, scale = (text[:-1], 100) if text.endswith("%") else (text, 1)
    readings = []
    if len(text) < 100 and _DIGITS_AND_MARKS.fullmatch(text):
        if _WITH_POINT.fullmatch(text):
            readings.append(float(re.sub("[,']", "", text)))
        # A lone point is a decimal point, as it is for float().
        if _WITH_COMMA.fullmatch(text) and ("," in text or not readings):
            readings.append(float(re.sub("[.']", "", text).replace(",", ".")))
    if not readings:
        raise ValueError(
            f"{reprlib.repr(word)} is not a number. Write one such as 0.5, or leave it empty."
        )
    if len(readings) > 1:
        raise ValueError(
            f"{word!r} could be {readings[0]:g} or {readings[1]:g}. Write the one that you mean."
        )
    return readings[0] / scale


def _written_time(text: str) -> datetime:
    if "-" not in text and re.fullmatch(r"\d{9,19}(\.\d+)?", text):
        seconds = float(text)
        while seconds >= _MOST_SECONDS:
            seconds /= 1000
        return datetime.fromtimestamp(seconds, UTC)
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _typed_time(text)


@functools.lru_cache(maxsize=4096)
def _typed_time(text: str) -> datetime:
    """Reads the text with opposite assumptions, and accepts it only when they agree."""
    from dateutil import parser

    problem = ValueError(f"{reprlib.repr(text)} is not a date. {_TIME_FORM}.")
    if len(text) > 100 or re.fullmatch(r"\d+(\.\d+)?", text):
        raise problem
    # dateutil takes GMT+2 in the POSIX sense, as two hours behind.
    cleaned = re.sub(r"(GMT|UTC)(?=[+-]\d)", "", text)
    year_first, dotted = re.match(r"\d{4}\D", text), re.match(r"\d\d?\.\d\d?\.\d", text)
    orders = (False, False) if year_first else (True, True) if dotted else (False, True)
    try:
        first, second = (
            parser.parse(cleaned, default=default, dayfirst=day_first, tzinfos=_offset)
            for default, day_first in zip(
                (datetime(2000, 1, 1), datetime(2004, 3, 28)), orders, strict=True
            )
        )
        agree = first == second
    except KeyError as zone:
        raise ValueError(
            f"{text!r} has the time zone {zone}, which means different things in different "
            "places. Write an offset such as +05:30."
        ) from None
    except (ValueError, ArithmeticError):
        raise problem from None
    if agree:
        return first
    if (first.year, first.month, first.day) != (second.year, second.day, second.month):
        raise problem
    raise ValueError(
        f"{text!r} could be {first:%Y-%m-%d} or {second:%Y-%m-%d}. Write the one that you mean."
    )


def _offset(zone: str | None, seconds: int | None) -> int | None:
    if zone and seconds is None:
        raise KeyError(zone)
    return seconds

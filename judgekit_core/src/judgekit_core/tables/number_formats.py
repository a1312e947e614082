"""A spreadsheet cell's value as the text that the sheet shows for it."""

import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

_CURRENCY_CODE = re.compile(r"\[\$([^\]-]*)[^\]]*\]")
_LAYOUT = re.compile(r"\[(?!h)[^\]]*\]|[_*].")  # colours, conditions and padding
_LITERAL = r'(?:"[^"]*"|\\.|[^"\\0#?%.,/@a-zA-Z])*'
_NUMBER = re.compile(rf"({_LITERAL})([#,]*[0,]*0)(?:\.(0*)(#*))?(%?)({_LITERAL})")
_DATE_PART = re.compile(r'"[^"]*"|\\.|am/pm|\[h+\]|y+|m+|d+|h+|s+', re.IGNORECASE)
_LOCALE_DATES = ("mm-dd-yy", "m/d/yy h:mm")
"""Built-in formats that each reader's computer shows in its own order."""


def displayed(value: Any, number_format: str) -> str | None:
    """The text shown for a value, or None when that text is unknown or would round the value."""
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    sections = _LAYOUT.sub("", _CURRENCY_CODE.sub(r'"\1"', number_format)).split(";")
    if isinstance(value, int | float):
        if value < 0 and len(sections) > 1:
            return _number(-value, sections[1])
        shown = _number(abs(value), sections[0])
        return shown and "-" * (value < 0) + shown
    if isinstance(value, date | time | timedelta) and number_format not in _LOCALE_DATES:
        return _moment(value, sections[0])
    return None


def _unquoted(text: str) -> str:
    return re.sub(r'["\\]', "", text)


def _number(value: float, pattern: str) -> str | None:
    if not (parts := _NUMBER.fullmatch(pattern)):
        return None
    before, whole, fixed, optional, percent, after = parts.groups("")
    exact = (Decimal(f"{value:.15g}") * (100 if percent else 1)).normalize()
    integer, _, decimals = f"{exact:f}".partition(".")
    if len(decimals) > len(fixed + optional):
        return None
    integer = f"{int(integer):,}" if "," in whole else integer.zfill(whole.count("0"))
    digits = f"{integer}.{decimals.ljust(len(fixed), '0')}".removesuffix(".")
    return f"{_unquoted(before)}{digits}{percent}{_unquoted(after)}".strip()


def _moment(value: date | time | timedelta, pattern: str) -> str | None:
    if isinstance(value, timedelta):
        at = datetime.min + abs(value)
    elif isinstance(value, time):
        at = datetime.combine(date.min, value)
    else:
        at = value if isinstance(value, datetime) else datetime.combine(value, time())
    codes = pattern.lower()
    if at.microsecond or (at.second and "s" not in codes):
        return None
    hour = (at.hour % 12 or 12) if "am/pm" in codes else at.hour
    numbers = {"d": at.day, "m": at.month, "h": hour, "s": at.second}
    names = {"yy": "%y", "yyyy": "%Y", "mmm": "%b", "mmmm": "%B", "ddd": "%a", "dddd": "%A"}

    def text(part: re.Match[str]) -> str:
        code = part[0].lower()
        if code in names or code == "am/pm":
            return at.strftime(names.get(code, "%p"))
        if code[0] == "[":
            return f"{(at - datetime.min) // timedelta(hours=1):0{len(code) - 2}}"
        # `m` is the minute beside a colon, and otherwise the month.
        if code[0] == "m" and ":" in pattern[max(part.start() - 1, 0) : part.end() + 1]:
            return f"{at.minute:0{len(code)}}"
        return f"{numbers[code[0]]:0{len(code)}}" if code[0] in numbers else _unquoted(part[0])

    return _DATE_PART.sub(text, pattern)

"""Finds the numbers in a text, and reads each exactly."""

import decimal
import functools
import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import attrs

from judgekit_core import InputError

ARITHMETIC = decimal.Context(prec=60, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN, traps=[])
"""Rounds results, never operands, so its cost does not grow with an exponent."""

_SCALES = {"hundred thousand": 5, "hundred million": 8, "hundred": 2, "thousand": 3, "lakh": 5}
_SCALES |= {"million": 6, "crore": 7, "billion": 9, "bn": 9, "trillion": 12}
_SHORT_SCALES = {"k": 3, "m": 6, "b": 9}
_MAX_EXPONENT_CHARS = 12
_THIN_SPACES = "\u00a0\u2009\u202f"
_PLAIN_MARKS = dict(zip("−–‑‒﹣－＋．％٪⁄’٫٬", "------+.%%/'.,", strict=True))
_OTHER_MARK = re.compile(f"[{''.join(_PLAIN_MARKS)}]")  # str.translate is slow beyond ASCII
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺", "0123456789-+")
_CURRENCY = r"[$¢£¥₠-⃀฿]"
_CODE = r"Rs|RM|USD|EUR|GBP|INR|JPY|CNY|CHF|CAD|AUD"
_VULGAR = "[¼-¾⅐-⅞]"
_POWER = r"(?: \^ [{(]? [-+]?\d+ [})]? | [⁻⁺]?[⁰¹²³⁴-⁹]+ )"
_LATEX_FRACTION = re.compile(r"\\[dt]?frac\{(-?[\d.]+)\}\{([\d.]+)\}")
_LATEX_GROUPS = re.compile(r"\{,\}|,\\!|\\,(?=\d{3})")
_MONEY_BEFORE = re.compile(rf"(?:{_CURRENCY}|{_CODE}) ?$")
# A number with one of these beside it is only a part of the value, as in 3√2 or 2π.
_FORMULA_BEFORE = re.compile(r"(?:√|sqrt[({]|frac\{.*\}\{|(?:π|\\pi) ?/) ?$")
_FORMULA_AFTER = re.compile(r" ?(?:π|√[\w(]|\\(?:sqrt|pi)\b)")


@attrs.frozen
class Numeral:
    text: str
    value: Decimal | None
    """None for digits that are not one number, such as 9:30, 1.2.3 or 5/0."""
    percent: bool = False
    scaled: Decimal | None = None
    """A second reading: 300K may be a temperature, or 300,000."""

    @property
    def readings(self) -> list[Decimal]:
        return [value for value in (self.value, self.scaled) if value is not None]


@attrs.frozen
class Notation:
    """How one locale writes numbers."""

    point: str
    _finder: re.Pattern[str]
    _well_formed: re.Pattern[str]

    def find(self, text: str) -> Iterator[re.Match[str]]:
        text = _OTHER_MARK.sub(lambda mark: _PLAIN_MARKS[mark[0]], text).replace("-**", "-")
        text = _LATEX_GROUPS.sub(lambda mark: "\u2009" if mark[0] == "\\," else ",", text)
        return self._finder.finditer(_LATEX_FRACTION.sub(_plain_fraction, text))

    def read(self, match: re.Match[str]) -> Numeral:
        value = None if _is_in_formula(match) else self._magnitude(match)
        exponent = re.sub(
            r"[^-\d]", "", (match["e"] or match["ten"] or "0").translate(_SUPERSCRIPTS)
        )
        if value is None or match["power"] or len(exponent) > _MAX_EXPONENT_CHARS:
            return Numeral(match[0], None)
        places = int(exponent) + _SCALES.get((match["scale"] or "").lower(), 0)
        value = shifted(value.copy_negate() if match["minus"] else value, places)
        if not match["short"]:
            return Numeral(match[0], value, bool(match["percent"]))
        scaled = shifted(value, _SHORT_SCALES[match["short"].lower()])
        if _follows(_MONEY_BEFORE, match.string, match.start("digits")):
            return Numeral(match[0], scaled)
        return Numeral(match[0], value, scaled=scaled)

    def numerals(self, text: str) -> Iterator[Numeral]:
        return map(self.read, self.find(text))

    def _magnitude(self, match: re.Match[str]) -> Decimal | None:
        if match["vulgar"]:
            digits = unicodedata.normalize("NFKC", match["vulgar"]).replace("⁄", "/")
        else:
            digits = match["digits"]
        parts = [self._decimal(part.strip()) for part in digits.split("/", 2)]
        match parts:
            case [value]:
                return value
            case [Decimal() as above, Decimal() as below] if below:
                whole = Decimal(match["whole"] or 0)
                return ARITHMETIC.divide(ARITHMETIC.fma(whole, below, above), below)
        return None

    def _decimal(self, digits: str) -> Decimal | None:
        if not self._well_formed.fullmatch(digits):
            return None
        return Decimal(".".join(re.sub(r"\D", "", part) for part in digits.split(self.point)))


def _is_in_formula(match: re.Match[str]) -> bool:
    text, (start, end) = match.string, match.span()
    return _follows(_FORMULA_BEFORE, text, start) or bool(_FORMULA_AFTER.match(text, end))


def _follows(pattern: re.Pattern[str], text: str, position: int) -> bool:
    return bool(pattern.search(text, max(position - 24, 0), max(position, 0)))


def shifted(value: Decimal, places: int) -> Decimal:
    """A finite value times a power of ten, with every digit kept."""
    if not places:
        return value
    sign, digits, exponent = value.as_tuple()
    return Decimal((sign, digits, int(exponent) + places))


@functools.cache
def notation(locale: str | None = None) -> Notation:
    """A locale's notation. With none: a decimal point, and commas between groups."""
    point, group = _separators(locale) if locale else (".", ",")
    spaces = _THIN_SPACES + (" " if group.isspace() else "")
    finder = rf"""(?x)
        (?= [-\d{point}A-Zn¼-¾⅐-⅞] )                        # most text is ruled out here, quickly
        (?: (?<![A-Za-z\d)%^_-]) (?P<minus> - | [Nn]egative\ )
            (?: [A-Z]{{0,2}}{_CURRENCY}\ ? | \\\$ | (?:{_CODE})\.?\ ? )?
          | (?<![A-Za-z]) (?:{_CODE}) \.?
          | (?<![A-Za-z\d^]) (?<!\d[.,]) (?<!\^[-{{]) )     # not the 2 of H2O, v1.2 or cm^2
        (?: (?P<whole>\d{{1,3}}) (?: \ ?(?={_VULGAR}) | \ (?=\d\d?/\d\d?(?![.,/]?\d)) ) )?
        (?: (?P<vulgar>{_VULGAR})
          | (?P<digits>
                (?: \d{{1,3}} (?: [{spaces}]\d{{3}}(?!\d) )+ | (?:(?<![\w.,)])[{point}])? \d+ )
                (?: (?: [.,:/'] | \ /\ ) \d+ )* ) )
        (?: [eE] (?P<e>[-+]?\d+)
          | \ ? (?:[×x*·]|\\times|\\cdot) \ ? 10 (?P<ten>{_POWER})
          | (?P<power>{_POWER}) )?
        (?: \s? (?P<scale>(?ai:{"|".join(map(re.escape, _SCALES))})) s?\b (?<!hundred(?=-))
          | (?P<short>[kKmMB]) \b
          | \s? (?P<percent> \\?% | (?i:per\ ?cent)\b ) )?
    """
    between = f"[{re.escape(group)}{spaces}']"
    grouped = rf"(?!0)\d{{1,3}}(?:{between}\d{{3}})+|(?!0)\d\d?(?:{between}\d\d)+{between}\d{{3}}"
    return Notation(point, re.compile(finder), re.compile(rf"(?:{grouped}|\d*)(?:[{point}]\d+)?"))


def check_locale(_: object, __: "attrs.Attribute[Any]", locale: str | None) -> None:
    """An attrs validator, so that an unknown locale is refused before any item runs."""
    notation(locale)


def _separators(name: str) -> tuple[str, str]:
    from babel import Locale, UnknownLocaleError, numbers

    try:
        locale = Locale.parse(name.replace("-", "_"))
    except (UnknownLocaleError, ValueError):
        raise InputError(
            f"setting 'locale': {name!r} is not a locale. Write one such as 'de' or 'pt_BR'."
        ) from None
    return numbers.get_decimal_symbol(locale), numbers.get_group_symbol(locale)


def _plain_fraction(match: re.Match[str]) -> str:
    """LaTeX's fraction as 1/2, kept apart from the whole number of a mixed one."""
    mixed = match.string[match.start() - 1 : match.start()].isdigit()
    return f"{' ' if mixed else ''}{match[1]}/{match[2]}"

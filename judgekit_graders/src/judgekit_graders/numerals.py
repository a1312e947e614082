"""Finds the numbers in a text, and reads each exactly."""

import decimal
import functools
import re
import unicodedata
from collections import deque
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import attrs

from judgekit_core import InputError
from judgekit_graders.units import Unit, has_unknown_unit, unit_at

ARITHMETIC = decimal.Context(prec=60, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN, traps=[])
"""Rounds results, never operands, so its cost does not grow with an exponent."""

SCALES = {"hundred thousand": 5, "hundred million": 8, "hundred": 2, "thousand": 3, "lakh": 5}
"""The power of ten that each word stands for."""
SCALES |= {"million": 6, "mn": 6, "mln": 6, "crore": 7, "billion": 9, "bn": 9, "trillion": 12}
_CJK_SCALES = {"百": 2, "千": 3, "천": 3, "万": 4, "萬": 4, "만": 4, "億": 8, "亿": 8, "억": 8}
# Scales that are not read, or that differ between languages. The number before one has no value.
_OTHER_SCALE = re.compile(
    rf"""(?xi) \s? (?: [{"".join(_CJK_SCALES)}兆十조](?![米克瓦]) | [‰‱]
      | (?: dozen | grand | mil | mio | mrd | tsd | tn | cr | lac | tausend | mille | juta | ribu
          | (?:m|b|tr|quadr|quint)il+[ijh]?(?:on|ón|ão|õe|ard|joen)\w* | basis\ point | bp(?=s\b)
          | (?:ten|hundred|thousand)th | halve | third(?=s) | and\ a\ half
          | тыс\w* | млн | млрд | миллион\w* | लाख | करोड़ | हज़ार
          | ألف | مليون )s?(?!\w) )"""
)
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
_REACH = 30
"""No sign, currency or scale lies this many characters from its number's digits."""
_DIGIT_AND_GAP = re.compile(rf"[\d{_VULGAR[1:-1]}][^\d{_VULGAR[1:-1]}]{{{2 * _REACH}}}")
_LATEX_FRACTION = re.compile(r"(- )?\\[dt]?frac ?(?:\{(-?[\d.]+)\}|(\d)) ?(?:\{([\d.]+)\}|(\d))")
_LATEX_TEXT = re.compile(r"\\(?:text|math)(?:rm|bf|it)?\{([^{}]{0,80})\}|\\mbox\{([^{}]{0,80})\}")
_LATEX_SPACE = re.compile(r" ?\\[,;: ] ?|(?<=\d)~|  ")
_LATEX_DEGREES = re.compile(r"\^ ?(?:\\circ|\{\\circ\})")
# Where a dash and a space can only be a minus sign.
_SPACED_MINUS = re.compile(r"((?:[=({$]|\bis) ?)- (?=\d)")
_PLAIN = re.compile(r"-?[0-9]{1,30}")
_LATEX_GROUPS = re.compile(r"\{,\}|,\\!|\\,(?=\d{3})")
_MONEY_BEFORE = re.compile(rf"(?:{_CURRENCY}|{_CODE}) ?$")
# A number with one of these beside it is only a part of the value, as in 3√2 or 2π.
_FORMULA_BEFORE = re.compile(r"(?:√|sqrt[({]|frac\{.*\}\{|(?:π|\\pi) ?/) ?$")
_FORMULA_AFTER = re.compile(r" ?(?:π|√[\w(]|\\(?:sqrt|pi)\b)")


@attrs.frozen
class Numeral:
    """A number as it is written in a text, with its exact value."""

    text: str
    value: Decimal | None
    """None for digits that are not one number, such as 9:30, 1.2.3 or 5/0."""
    percent: bool = False
    scaled: Decimal | None = None
    """A second reading: 300K may be a temperature, or 300,000."""
    source: re.Match[str] | None = None
    """Where it was found."""

    @property
    def unit(self) -> Unit:
        """The known unit that is written beside it."""
        if (at := self.source) is None:
            return Unit()
        if at["percent"]:
            return Unit({"%"})
        start = max(at.start("digits"), at.start())
        unit = unit_at(at.string, start, at.end())
        return unit or (unit_at(at.string, start, at.end() - 1) if at["short"] == "m" else unit)

    @property
    def has_unknown_unit(self) -> bool:
        """Whether a word follows it that may be a unit, although not a known one."""
        at = self.source
        return at is not None and not self.unit and has_unknown_unit(at.string, at.end())

    @property
    def with_unit(self) -> str:
        """Its text, followed by its unit when that is known."""
        unit = "" if self.percent or len(self.unit) != 1 else min(self.unit)
        return f"{self.text} {unit}" if unit else self.text

    @property
    def readings(self) -> list[Decimal]:
        """The values that it may stand for: none, one or two."""
        return [value for value in (self.value, self.scaled) if value is not None]


@attrs.frozen
class Notation:
    """How one locale writes numbers."""

    point: str
    _finder: re.Pattern[str]
    _well_formed: re.Pattern[str]

    def plain(self, text: str) -> Numeral | None:
        """The integer that the whole text is, or None. This is the fast path."""
        return Numeral(text, Decimal(text)) if _PLAIN.fullmatch(text) else None

    def find(self, text: str) -> Iterator[re.Match[str]]:
        """Each number's place in a copy of the text whose LaTeX and symbols are made plain."""
        return self._finder.finditer(_made_plain(text))

    def find_last(self, text: str) -> re.Match[str] | None:
        """The last of `find`, without reading a long text from its start."""
        text = _made_plain(text)
        gap = _DIGIT_AND_GAP.search(text[::-1])
        for start in (len(text) - gap.start() - _REACH, 0) if gap else (0,):
            if last := deque(self._finder.finditer(text, start), maxlen=1):
                return last[0]
        return None

    def read(self, match: re.Match[str]) -> Numeral:
        """The number that `find` found."""
        value = None if _is_only_a_part(match) else self._magnitude(match)
        exponent = re.sub(
            r"[^-\d]", "", (match["e"] or match["ten"] or "0").translate(_SUPERSCRIPTS)
        )
        if value is None or match["power"] or len(exponent) > _MAX_EXPONENT_CHARS:
            scale = _OTHER_SCALE.match(match.string, match.end())
            return Numeral(match[0] + (scale[0] if scale else ""), None)
        places = int(exponent) + SCALES.get((match["scale"] or "").lower(), 0)
        places += _CJK_SCALES.get(match["cjk"], 0)
        value = shifted(value.copy_negate() if match["minus"] or match["below"] else value, places)
        if not match["short"]:
            return Numeral(match[0], value, bool(match["percent"]), source=match)
        scaled = shifted(value, _SHORT_SCALES[match["short"].lower()])
        if match["short"] == "k" or _follows(_MONEY_BEFORE, match.string, match.start("digits")):
            return Numeral(match[0], scaled, source=match)
        return Numeral(match[0], value, scaled=scaled, source=match)

    def numerals(self, text: str) -> Iterator[Numeral]:
        """Every number in the text, in order."""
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


def _made_plain(text: str) -> str:
    if not text.isascii():
        text = _OTHER_MARK.sub(lambda mark: _PLAIN_MARKS[mark[0]], text)
    if "\\" in text or "{,}" in text:
        text = _without_latex(text)
    if "- " in text:
        text = _SPACED_MINUS.sub(r"\1-", text)
    return text.replace("-**", "-")


def _is_only_a_part(match: re.Match[str]) -> bool:
    text, (start, end) = match.string, match.span()
    if start and (text[start - 1] in _CJK_SCALES or _follows(_FORMULA_BEFORE, text, start)):
        return True
    return bool(_FORMULA_AFTER.match(text, end) or _OTHER_SCALE.match(text, end))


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
        (?= [-\d{point}A-Zmn负負¼-¾⅐-⅞] )                     # most text is ruled out here, quickly
        (?: (?<![A-Za-z\d)%^_-])
            (?P<minus> [-负負] | [Nn]egative\  | (?<![\d%]\ )[Mm]inus\ (?=\d) )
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
        (?: [\s-]? (?P<scale>(?ai:{"|".join(map(re.escape, SCALES))})) s?\b (?<!hundred(?=-))
          | (?P<cjk>[{"".join(_CJK_SCALES)}]) (?![米克瓦\d])
          | (?:\ (?!m))? (?P<short>[kKmMB]) \b
          | (?P<below> (?:\ degrees|°[CF]?)? \ below\ zero )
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


def _without_latex(text: str) -> str:
    text = _LATEX_GROUPS.sub(lambda mark: "\u2009" if mark[0] == "\\," else ",", text)
    text = _LATEX_TEXT.sub(lambda command: command[1] or command[2] or "", text)
    text = _LATEX_DEGREES.sub("°", _LATEX_SPACE.sub(" ", text))
    return _LATEX_FRACTION.sub(_plain_fraction, text)


def _plain_fraction(match: re.Match[str]) -> str:
    """LaTeX's fraction as 1/2, kept apart from the whole number of a mixed one."""
    above, below = match[2] or match[3], match[4] or match[5]
    if match[1]:
        return f"-{above}/{below}".removeprefix("--")
    mixed = match.string[match.start() - 1 : match.start()].isdigit()
    return f"{' ' if mixed else ''}{above}/{below}"

"""The unit beside a number. Units are told apart, and never converted."""

import re
from collections import defaultdict

Unit = frozenset[str]
"""The units that a word may mean: "pounds" is a weight or a currency. Empty for no known unit."""

# One unit's spellings to a group. A plural in -s is found without being listed.
_LENGTHS = """
    nm nanometer nanometre; mm millimeter millimetre; cm centimeter centimetre; m meter metre;
    km kilometer kilometre 千米 公里; inch inches; ft foot feet; yd yard; mi mile; furlong
"""
_TIMES = """
    ms millisecond; s sec second; min minute m; h hr hour; day; wk week; month; yr year; decade
"""
_OTHERS = """
    mcg µg μg microgram; mg milligram; g gram gramme; kg kilo kilogram 千克; ton tonne; oz ounce;
    lb pound; stone; ml milliliter millilitre; l liter litre; gal gallon; pint; quart; cup;
    tsp teaspoon; tbsp tablespoon; acre; ha hectare; byte; bit; kb kilobyte; mb megabyte;
    gb gigabyte; tb terabyte; kbps; mbps; gbps; hz hertz; khz; mhz; ghz; w watt; kw kilowatt;
    mw megawatt; kwh; v volt; amp ampere; joule; kj kilojoule; cal calorie; kcal calorie; newton;
    pa pascal; kpa; psi; atm; mol mole; knot; mi/h mph; km/h kph kmh; rad radian;
    °c celsius ° degree; °f fahrenheit ° degree; kelvin degree; usd $ dollar buck; cad $ dollar;
    aud $ dollar; eur € euro; gbp £ pound; jpy ¥ yen; cny ¥ yuan; inr ₹ rs rupee; chf franc;
    cent ¢; pence penny
"""


def _table(groups: str) -> dict[str, Unit]:
    units = defaultdict(set)
    for spellings in map(str.split, groups.split(";")):
        for spelling in spellings:
            units[spelling].add(spellings[0])
    return {spelling: frozenset(names) for spelling, names in units.items()}


_LENGTH, _TIME = _table(_LENGTHS), _table(_TIMES)
_UNITS = _table(f"{_LENGTHS};{_TIMES};{_OTHERS}")
_AFTER = re.compile(
    r"""(?xi) [*_$}]{0,3} (?:\\\))? [ \u00a0\u202f-]{0,3}
    (?: (?P<area>square|sq\.?) \ | (?P<volume>cubic) \s
      | (?P<degrees>°\ ?|degrees?\ )(?=[cf]\b|cel|fahr) )?
    (?P<word> [°$€£¥₹¢] | [^\W\d_²³]+ ) (?: \^?\{? (?P<power>[23²³])(?!\d) )?
    (?: (?:\ ?/\ ?|\ per\ |\ an?\ ) (?P<per>[a-z]+) )?"""
)
_BEFORE = re.compile(r"(?i)([$€£¥₹]|\b(?:usd|eur|gbp|jpy|cny|inr|chf|cad|aud|rs))\.? ?-?$")
# Words that can follow a number without being its unit.
_NOT_UNITS = re.compile(
    "a|an|and|as|at|because|but|by|each|exactly|for|from|if|in|is|of|on|or|since|so|to|total|which"
    "|after|ago|altogether|away|before|every|left|long|more|now|overall|per|then|today|when|with"
)


def unit_at(text: str, start: int, end: int) -> Unit:
    """The known unit of the number whose digits start at `start` and that ends at `end`."""
    after = _AFTER.match(text, end)
    if after and (unit := _named(after)):
        return unit
    before = _BEFORE.search(text, max(start - 6, 0), start)
    if not before or (before[1] == "$" and text.startswith("$", end)):  # LaTeX's $5$
        return Unit()
    return _UNITS[before[1].lower()]


def has_unknown_unit(text: str, end: int) -> bool:
    """Whether the number that ends at `end` is followed by a word that may be an unlisted unit."""
    after = _AFTER.match(text, end)
    word = after["word"].lower() if after else ""
    return word.isalpha() and not _NOT_UNITS.fullmatch(word)


def conflict(first: Unit, second: Unit) -> bool:
    """Whether two units are both known, and differ."""
    return bool(first and second) and first.isdisjoint(second)


def _named(match: re.Match[str]) -> Unit:
    word = match["word"].lower()
    if word == "$" and not match[0].endswith((" $", "\u00a0$")):  # the end of a LaTeX formula
        return Unit()
    word = f"°{word[0]}" if match["degrees"] else word
    if not (length := _look_up(word, _LENGTH)):
        return _look_up(word, _UNITS)
    power = 2 if match["area"] else 3 if match["volume"] else "  ²³".find(match["power"] or " ")
    suffix = f"^{match['power'] if power < 0 else power}" if power else ""
    if time := _look_up((match["per"] or "").lower(), _TIME) & {"s", "min", "h"}:
        suffix += f"/{min(time)}"
    return frozenset(name + suffix for name in length) if suffix else _look_up(word, _UNITS)


def _look_up(word: str, table: dict[str, Unit]) -> Unit:
    return table.get(word) or table.get(word.removesuffix("s") if len(word) > 2 else "", Unit())

"""The `numeric` grader."""

import math
from decimal import Decimal
from typing import Any, ClassVar

import attrs

from judgekit_core import Example, Grade, InputError, Traits, Unscored
from judgekit_graders.base import PASS, PASS_FAIL, TextGrader, clipped, fail, quoted
from judgekit_graders.final_number import final_number
from judgekit_graders.marked import marks
from judgekit_graders.numerals import ARITHMETIC, Numeral, check_locale, notation, shifted
from judgekit_graders.units import conflict

_NO_NUMBER = fail("the answer has no number")


def _check_tolerance(_: object, setting: "attrs.Attribute[float]", value: float) -> None:
    if not 0 <= value < math.inf:
        raise InputError(f"setting {setting.name!r}: write a number of 0 or more, not {value}.")


def _hint(text: object) -> str:
    return ". For decimal commas, set `locale`" if isinstance(text, str) and "," in text else ""


@attrs.frozen
class Numeric(TextGrader[list[Numeral]]):
    """Passes when the marked number, or else the last one, is within tolerance of `expected`."""

    __traits__: ClassVar[Traits] = Traits(revision=2, scale=PASS_FAIL)

    tolerance: float = attrs.field(default=0.0, validator=_check_tolerance)
    relative_tolerance: float = attrs.field(default=0.0, validator=_check_tolerance)
    locale: str | None = attrs.field(default=None, validator=check_locale)

    def reference(self, example: Example) -> list[Numeral]:
        if accepted := [numeral for value in example.accepted if (numeral := self._read(value))]:
            return accepted
        raise Unscored(f"the item has no `expected` that is one number{_hint(example.expected)}")

    def check(self, answer: str, reference: list[Numeral]) -> Grade:
        if (found := final_number(answer, notation(self.locale))) is None:
            return _NO_NUMBER
        if found.value is None:
            return fail(f"cannot read {quoted(found.text)} as one number{_hint(found.text)}")
        if any(
            self._agrees(found, expected) and _same_unit(found, expected) for expected in reference
        ):
            return PASS
        wanted = reference[0]
        # Under a locale, 3.142 may not be what it looks like.
        meant = f" (read as {clipped(str(wanted.value))})" if self.locale else ""
        if self._agrees(found, wanted):
            return fail(
                f"found {clipped(found.text)}, but not in the unit of {clipped(wanted.with_unit)}"
            )
        return fail(f"found {clipped(found.text)}, expected {clipped(wanted.text)}{meant}")

    def _read(self, value: Any) -> Numeral | None:
        if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
            number = Decimal(str(value) if isinstance(value, float) else value)
            return Numeral(str(number), number) if number.is_finite() else None
        if isinstance(value, str):
            for locale in (self.locale, None):  # a dataset may say 3.5 where outputs say 3,5
                written = notation(locale)
                if found := written.plain(value):
                    return found
                if any(marks(value)) or len(list(written.find(value))) == 1:
                    found = final_number(value, written)
                    if found and found.value is not None:
                        return found
        return None

    def _agrees(self, found: Numeral, expected: Numeral) -> bool:
        assert found.value is not None and expected.value is not None
        relative = ARITHMETIC.multiply(Decimal(str(self.relative_tolerance)), expected.value)
        allowed = max(Decimal(str(self.tolerance)), relative.copy_abs())
        if any(_distance(a, b) <= allowed for a in found.readings for b in expected.readings):
            return True
        if found.percent == expected.percent:
            return False
        # Where only one side has a percent sign, the other may mean 35% by 0.35. One that is over
        # 1 more likely counts points, and a tolerance in points would let any fraction through.
        if not expected.percent and expected.value.copy_abs() > 1:
            allowed = max(min(allowed, shifted(expected.value.copy_abs(), -2)), relative.copy_abs())
        fraction = shifted(found.value, 2 * (expected.percent - found.percent))
        return _distance(fraction, expected.value) <= allowed


def _same_unit(found: Numeral, expected: Numeral) -> bool:
    if not (unit := expected.unit):
        return not (expected.has_unknown_unit and found.unit)
    return not conflict(unit, found.unit) and not found.has_unknown_unit


def _distance(a: Decimal, b: Decimal) -> Decimal:
    return ARITHMETIC.subtract(a, b).copy_abs()

from decimal import Decimal

import pytest
from babel.numbers import format_decimal
from hypothesis import given
from hypothesis import strategies as st

from judgekit_core import Example
from judgekit_graders import Numeric

MARKED = [
    r"She packs $\boxed{54}$ jars in 3 days.",
    "**Answer: 54** (18 a day)",
    "3 days of 18\n#### 54",
    "#### 54\nThat took 3 days.",
    "The answer is 54 jars in 3 days.",
    "Final answer: 18 × 3 = 54, over 3 days",
    "<answer>54</answer> after 3 days",
    "\\boxed{3}. No, wait.\n\n**Final Answer:**\n\n$54$",
    "\\boxed{54}\nChecking the answer: 54 / 18 = 3",
    "Answer:\n1. She works 3 days.\n2. She packs 54.",
    "#### 3. Multiply\nShe packs 54.",
    '{"answer": 54, "days": 3}',
    "## Answer\n\n54 jars in 3 days",
    "The answer is found in 3 steps, which give 54.",
]
FORMULAS = [
    *("x + 5", "x - 5", "x-5", "5i", "5 i", "2 + 5i", "5x", "5 + x", "5/x", "x/5", "x^3 + 5"),
    *(r"\ln 5", "log(5)", r"\sin 5", r"\sqrt[3]{5}", r"\pm 5", "x > 5", r"x \le 5", "f(5)"),
    *(r"\boxed{5, 6}", r"\boxed{5!}", r"\boxed{5 + \sqrt{2}}", r"\frac{x}{5}", "5 squared"),
    *("Answer: 5 + 2", "Answer: x + 5 (for 5 days)", "10 minus 5", "3 + 5", "a_5", "5e^x"),
    *("(3, 5)", "|x|+5", "5t", "less than 5", "It is 7, not 5", "minus $5", "Answer: - 5", "$5T"),
]


def passed(expected, output, **settings):
    return Numeric(**settings).grade(output, Example("1", expected=expected)).passed


@pytest.mark.parametrize(
    ("expected", "output"),
    [
        ("-12", "It fell to -12 overnight"),
        ("17", "Total: (17)."),
        ("35%", "Of 200 seats we sold 35%"),
        *(("100000", text) for text in ("1,00,000", "₹1,00,000.00", "100,000", "1e5", "1 lakh")),
        *((-12, text) for text in ("−12", "-$12", "$-12", "x=-12", "**-12**", "-12°C")),
        *((0.5, text) for text in ("1/2", "½", ".5", "50%", r"\boxed{\frac{1}{2}}", "5E-1")),
        *((1500, text) for text in ("1.5 × 10^3", "1.5×10³", "Rs.1,500", "USD1500", "1{,}500")),
        *((42, text) for text in ("４２", "४२", "٤٢", "42kg", "42 cm^2", "42 m²", "42 g of H2O")),
        (1.5, "1 1/2"),
        (1.5, "1½"),
        ("1/3", "2/6"),
        ("35%", "0.35"),
        (35, "35 percent"),
        (2_500_000, "$2.5 million"),
        *((2_500_000, text) for text in ("$2.5M", "£2,500k", "0.0025bn")),
        *((12_500, text) for text in (r"\boxed{12\,500}", r"12,\!500", "125 hundred")),
        (-12, "-**12**"),
        *(("50k", text) for text in ("$50k", "50,000", "50K")),
        ("$50k", "50k"),
        (300, "300K"),
        (200_000, "2 hundred thousand"),
        (5, "5 hundred-dollar bills"),
        *((42, text) for text in (r"\boxed{\color{blue}{42}}", "42 √")),
        (2, "<think>Is it 3?</think>It is 2."),
        *((54, text) for text in MARKED),
        *((0.75, text) for text in (r"\frac34", r"\dfrac{3}4", r"$\tfrac 3 4$")),
        *((-0.75, text) for text in (r"- \frac{3}{4}", r"-\frac34", "x = - 0.75")),
        *((3_000_000, text) for text in (r"3 \text{ million}", r"3\,\mathrm{million}", "300万")),
        *((-8, text) for text in ("minus 8", "8 degrees below zero", "负8")),
        *(("5 km", text) for text in ("5", "5 kilometres", r"$5\text{ km}$", "5km in all", "$5$")),
        *(("$5", text) for text in ("5 dollars", "USD 5", "$5/month")),
        *(
            (54, text)
            for text in (
                "<b>54</b>",
                "Plan B - 54",
                "Total - 54",
                "- 18 a day\n- 54 in all",
                "18 * 3 = 54",
                "54!",
            )
        ),
        (90, r"\boxed{90^\circ}"),
        ("60 km/h", "60 kilometers per hour"),
        ("She sells 9 eggs at $2.\n9 * 2 = <<9*2=18>>18\n#### 18", "18"),
        (3, "1, 2, 3"),
        (0, "0"),
        (0, "-0.0"),
        (0.1, "0.10"),
        ("$1,200", "1200"),
        ([3, 4], "4"),
        (10**30 + 1, "1000000000000000000000000000001"),
    ],
)
def test_passes(expected, output):
    assert passed(expected, output) is True


@pytest.mark.parametrize(
    ("expected", "output"),
    [
        ("8", "I count 38"),
        *((2, text) for text in (r"3\sqrt{2}", "√2", r"\frac{\pi}{2}", "2π", "π/2", "$2k")),
        *((2, text) for text in ("<think>It is 2</think>I do not know", "<think>It is 2")),
        *((3, text) for text in MARKED),
        *((5, text) for text in FORMULAS),
        *((6, text) for text in ("6万", "6 dozen", "6k", "6 Millionen", "6‰", "6 tenths", "- 6")),
        *((8, text) for text in ("minus 8", "Answer: 8 or 9", "It is 8.\nAnswer: unknown")),
        *(("5 km", text) for text in ("5 miles", "5 m", "5 km/h", "5 km²", "5 parsecs", "$5")),
        *(("$5", text) for text in ("€5", "5 cents", "5%")),
        (5000, "6万5000"),
        (0.75, r"- \frac{3}{4}"),
        (500, r"$12\,500$"),
        ("-12", "12"),
        *(("12", text) for text in ("−12", "-US$12", "negative 12")),
        ("1.5", "21.5"),
        *((0, text) for text in ("nan", "inf", "-inf", "", "none", "0/0", "1e-999")),
        (8, "8, or perhaps 9"),
        (2, "1/2"),
        (30, "9:30"),
        (3, "1.2.3"),
        (15, "1,5"),
        (5, "1,5"),
        (2, "10^2"),
        ("35%", "0.35%"),
        (2.5, "2.5 million"),
        (2**53 + 1, str(2**53)),
        (10**80 + 1, str(10**80)),
        (1, "1e" + "9" * 50),
        (1, "9" * 5000),
    ],
    ids=lambda value: str(value)[:20],
)
def test_fails(expected, output):
    assert passed(expected, output) is False


@pytest.mark.parametrize(
    ("settings", "inside", "outside"),
    [
        ({"tolerance": 0.01}, "-100.01", "-100.011"),
        ({"relative_tolerance": 0.05}, "-95", "-94.9"),
        ({"tolerance": 2, "relative_tolerance": 0.01}, "-102", "-103"),
    ],
)
def test_a_value_on_the_tolerance_passes(settings, inside, outside):
    assert passed(-100, inside, **settings) is True
    assert passed(-100, outside, **settings) is False


@pytest.mark.parametrize(
    ("locale", "expected", "output"),
    [
        ("de", 1234.5, "Es kostet 1.234,50 €."),
        ("de", "3,5", "3,50"),
        ("de", "3.5", "3,5"),
        ("de", 1234, "1.234"),
        ("fr", 1234.5, "1 234,5"),
        ("pt-BR", 0.5, "R$ 0,50"),
    ],
)
def test_decimal_commas(locale, expected, output):
    assert passed(expected, output, locale=locale) is True


def test_a_tolerance_in_points_does_not_apply_to_the_fraction():
    outputs = ["1.5%", "120%", "80%", "150%"]
    assert [passed(1.2, o, tolerance=0.5) for o in outputs] == [True, True, False, False]
    assert passed(0.35, "35.5%", tolerance=0.01) and passed(1.254, "125%", tolerance=0.01)


def test_a_decimal_comma_without_a_locale_names_the_setting():
    assert "`locale`" in Numeric().grade("3,5", Example("1", expected=3.5)).reason


@pytest.mark.parametrize("expected", ["many", "x^2 + 9", "7i", "3 or 4", True, float("nan")])
def test_an_expected_value_that_is_not_one_number_is_unscored(expected):
    assert passed(expected, "1") is None


@given(
    st.decimals(-(10**15), 10**15, places=3),
    st.sampled_from(["en", "en_IN", "de", "de_CH", "fr", "sv", "pt_BR", "ru"]),
)
def test_reads_what_babel_writes(number, locale):
    output = f"So: {format_decimal(number, locale=locale)}."
    assert passed(number, output, locale=locale) is True
    assert passed(number + Decimal("0.001"), output, locale=locale) is False


@pytest.mark.parametrize(
    ("output", "expected", "passed"),
    [
        ("The fee is 40 dollars [2].", 2, False),
        ("The fee is 35 dollars [2].", 35, True),
        ("It costs 35.[1][^2]", 35, True),
        ("The fee is not stated [1, 2].", 2, False),
        ("The answer is [42].", 42, True),
    ],
)
def test_a_citation_is_not_the_answer(output, expected, passed):
    assert Numeric().grade(output, Example("a", expected=expected)).passed is passed


@pytest.mark.parametrize(
    "output",
    [
        *("4-5", "4–5", "4—5", "4 - 5", "4~5", "4 to 5", "4 or 5", "$4-$5", "4%-5%", "4km-5km"),
        *("pages 4-5", "It takes 4 to 5 hours.", "It takes from 4 to 5 hours.", "a 4-to-5 day job"),
        *("Answer: 4-5", r"\boxed{4-5}", "Answer: between 4 and 5", "between $4 and $5"),
    ],
)
def test_a_range_is_neither_of_its_ends(output):
    assert (passed(4, output), passed(5, output)) == (False, False)


@pytest.mark.parametrize(
    "output",
    [
        *("It rose from 4 to 5.", "Rounding 4.6 to 5", "9-4 = 5", "It comes to 5.", "10/2 or 5"),
        *("Days 1-3 need 5.", "Between 1 and 9 there are 5.", "Allow 4-6. Answer: 5"),
    ],
)
def test_a_number_near_a_range_is_still_read(output):
    assert passed(5, output) is True

import random

from judgekit_graders.numerals import notation

PARTS = (
    *("7", "1,234.5", "½", "3 1/2", "10^3", "²", ".5", "e", "H2O", "-", "$", "%", " ", ". "),
    *("negative ", "minus ", "USD. ", " hundred thousands", " degrees below zero", " per cent"),
    *("and so on " * n for n in range(1, 8)),
)


def test_the_last_number_found_from_the_end_is_the_last_found_from_the_start():
    draw = random.Random(0)
    for _ in range(3000):
        text = "".join(draw.choices(PARTS, k=draw.randint(0, 14)))
        spans = [None, *(match.span() for match in notation().find(text))]
        last = notation().find_last(text)
        assert (last and last.span()) == spans[-1], text

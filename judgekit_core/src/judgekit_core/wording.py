"""Wording that the messages of every package share."""


def counted(count: int, one: str, many: str = "") -> str:
    """A number with its noun, as in `1 item` and `1,200 items`. `many` is an irregular plural."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"

"""A harness composed in code: no config, no files, no network."""

from judgekit_core import Example, Grade, Harness, Registry
from judgekit_stats import compare, gate

ORDERS = [
    {
        "id": f"{size}-{count}",
        "slice": size,
        "input": {"count": count, "price": price},
        "expected": count * price,
    }
    for size, price in (("small", 3), ("large", 1250))
    for count in range(1, 21)
]


async def current(order: dict) -> str:
    return f"Your total is ${order['count'] * order['price']:,}."


async def proposed(order: dict) -> str:
    """Shorter, but it rounds."""
    return f"${order['count'] * order['price']:.2g}"


def brief(output: str, example: Example) -> Grade:
    return Grade(passed=len(output.split()) <= 3)


registry = Registry.discover()
harness = Harness({"total": registry.grader("numeric"), "brief": brief}, store=None)
result = gate(compare(harness.run(ORDERS, current), harness.run(ORDERS, proposed)))
print(result)

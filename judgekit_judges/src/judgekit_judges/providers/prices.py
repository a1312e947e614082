"""Prices: the user's own, or the list that the genai-prices package bundles."""

import contextlib
import functools
from typing import Any

import attrs

from judgekit_core import Usage


@attrs.frozen
class Rates:
    """Dollars per million tokens, and per call."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    call: float = 0.0
    above: int = -1
    """These rates apply to calls with more input tokens than this."""

    def price(self, usage: Usage) -> float:
        """The cost of one call in dollars."""
        uncached = max(usage.input - usage.cache_read - usage.cache_write, 0)
        per_million = (
            uncached * self.input
            + usage.cache_read * self.cache_read
            + usage.cache_write * self.cache_write
            + usage.output * self.output
        )
        return per_million / 1e6 + self.call


@functools.lru_cache(maxsize=256)
def listed_rates(
    name: str, endpoint: str, provider: str, options: tuple[tuple[str, str], ...] = ()
) -> tuple[Rates, ...]:
    """A model's rates from the highest tier down, or none when it is not listed.

    An endpoint that the list does not know is treated as a gateway to `provider`. The rates are
    read once, because the library is too slow to consult for every call.
    """
    try:
        from genai_prices import Usage, calc_price, data_snapshot
    except ImportError:
        return ()
    with contextlib.suppress(LookupError):
        provider = data_snapshot.get_snapshot().find_provider(None, None, endpoint).id
    try:
        found = calc_price(Usage(), name, provider_id=provider, price_context=dict(options))
    except LookupError:
        return ()
    listed = found.model_price
    if listed.input_mtok is None or listed.output_mtok is None:  # not sold by the token
        return ()
    prices = [
        listed.input_mtok,
        listed.output_mtok,
        listed.input_mtok if listed.cache_read_mtok is None else listed.cache_read_mtok,
        listed.input_mtok if listed.cache_write_mtok is None else listed.cache_write_mtok,
    ]
    call = _rate(listed.requests_kcount or 0, -1) / 1000
    starts = {-1, *(tier.start for price in prices for tier in getattr(price, "tiers", ()))}
    tiers = []
    for start in sorted(starts, reverse=True):
        input, output, read, write = (_rate(price, start) for price in prices)
        tiers.append(Rates(input, output, read, write, call, start))
    return tuple(tiers)


def _rate(price: Any, start: int) -> float:
    if not hasattr(price, "tiers"):
        return float(price)
    return float([price.base, *(tier.price for tier in price.tiers if tier.start <= start)][-1])

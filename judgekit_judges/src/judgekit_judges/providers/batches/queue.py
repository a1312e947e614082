"""Keeps batches within OpenAI's limit on the tokens that may be queued for a model at once."""

import math
import re
from collections.abc import Sequence

from judgekit_judges.providers.api import ApiModel
from judgekit_judges.providers.batches.record import Batch

SAFETY = 0.75
"""The share of the limit that is used, since token counts are estimates."""
_LIMIT = re.compile(r"Limit: (\d[\d,]*) enqueued tokens")


def token_limit(model: ApiModel, batches: Sequence[Batch]) -> float:
    """The estimated tokens that may be queued for the model.

    No API reports the limit. Without `batch_tokens`, it is read from the error of the latest batch
    that exceeded it, and is infinite until one has."""
    if model.batch_tokens:
        return SAFETY * model.batch_tokens
    for batch in reversed(batches):
        if batch.is_for(model) and (found := _LIMIT.search(" ".join(batch.failures))):
            limit = SAFETY * int(found[1].replace(",", ""))
            # A batch that should have fitted shows that the estimates are too low.
            return limit if batch.tokens > limit else batch.tokens / 2
    return math.inf

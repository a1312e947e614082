"""What an API's error means: try again, give up on this request, or stop the run."""

import contextlib
import json
import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

import attrs

_QUOTA_CODES = {
    "insufficient_quota",
    "credit_balance_exhausted",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
    "enforced_spend_limit_reached",
    "billing_error",
}
# Anthropic gives these a 400 and no code of their own.
_QUOTA_WORDS = re.compile(r"(?i)credit balance is too low|reached your specified .*usage limit")
_NO_MODEL_WORDS = re.compile(r"(?i)not a valid model|invalid model|model \S+ does not exist")
_BAD_KEY_WORDS = re.compile(r"(?i)API key not valid|incorrect API key|pass a valid API key")
_FLAGGED_WORDS = re.compile(r"(?i)\bmoderation\b|\bflagged\b")
LONGEST_MESSAGE = 400


class Failure(Exception):
    """An error that the API sent, under an HTTP status or in the body of a 200."""

    def __init__(
        self, body: Any, status: int | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        self.error = _Error.within(body)
        code = self.error.fields.get("code")
        self.status = status or (code if isinstance(code, int) and code >= 400 else 500)
        self.headers = headers or {}
        self._sent_status = status
        super().__init__(f"HTTP {status or 200}: {self.error.message}".removesuffix(": "))

    @property
    def spent_quota(self) -> bool:
        return (
            self.status == 402
            or not _QUOTA_CODES.isdisjoint(self.error.codes)
            or self.complains_of(_QUOTA_WORDS)
        )

    @property
    def bad_key(self) -> bool:
        if self.status == 403 and _FLAGGED_WORDS.search(self.error.message[:LONGEST_MESSAGE]):
            return False  # OpenRouter's moderation refuses one input, and not the key
        return self.status in (401, 403) or self.complains_of(_BAD_KEY_WORDS)

    @property
    def unknown_model(self) -> bool:
        return (
            self.status in (404, 405)
            or "model_not_found" in self.error.codes
            or self.complains_of(_NO_MODEL_WORDS)
        )

    @property
    def passing(self) -> bool:
        """By the SDKs' own rule."""
        if (advice := self.headers.get("x-should-retry")) in ("true", "false"):
            return advice == "true"
        return self.status in (408, 409, 429) or self.status >= 500

    @property
    def free(self) -> bool:
        """The call was turned away. Behind a gateway's error or a 200, it may have been billed."""
        return self._sent_status not in (None, 502, 504)

    @property
    def retry_after(self) -> float | None:
        """Seconds, from `retry-after-ms`, or from `Retry-After` as a number or a date."""
        for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
            with contextlib.suppress(ValueError):
                if 0 <= (seconds := float(self.headers.get(name, "")) * unit) < math.inf:
                    return seconds
        with contextlib.suppress(ValueError):
            date = parsedate_to_datetime(self.headers.get("retry-after", ""))
            return max(date.timestamp() - time.time(), 0)
        return None

    def complains_of(self, words: re.Pattern[str]) -> bool:
        """Whether it blames the request, in these words."""
        said = f"{self.error.fields.get('param') or ''} {self.error.message[:LONGEST_MESSAGE]}"
        return self.status in (400, 422) and bool(words.search(said))


@attrs.frozen
class _Error:
    message: str
    fields: Mapping[str, Any]

    @classmethod
    def within(cls, body: Any) -> "_Error":
        """Servers wrap an error in `{"error": ...}`, in a list, in both or in neither."""
        if isinstance(body, list) and body:
            return cls.within(body[0])
        if not isinstance(body, dict):
            return cls(" ".join(str(body or "").split()), {})
        if body.get("error"):
            return cls.within(body["error"])
        return cls(cls.within(str(body.get("message") or json.dumps(body))).message, body)

    @property
    def codes(self) -> set[str]:
        details = self.fields.get("details")
        inner = details.get("error_code") if isinstance(details, dict) else None
        return {str(code) for code in (self.fields.get("type"), self.fields.get("code"), inner)}

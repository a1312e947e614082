"""Classifies an API's error: retry, give up on the request, or stop the run."""

import contextlib
import json
import re
from collections.abc import Mapping
from typing import Any

import attrs

from judgekit_core import Session
from judgekit_core.toolkit import retry_after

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
# Gemini's error details. They are matched as text because LiteLLM passes them on in a message.
_RETRY_DELAY = re.compile(r'"retryDelay\W+(\d+(?:\.\d+)?)s')
_DAILY_QUOTA = re.compile(r'"quotaId\W+\w*PerDay')
LONGEST_MESSAGE = 400


def shown_cause(message: str, session: Session) -> str:
    """An error's message for the user. It is masked before it is cut, so no part of a key stays."""
    return session.redact(message)[:LONGEST_MESSAGE]


class ApiError(Exception):
    """An error that an API sent, with an HTTP error status or in the body of a 200."""

    def __init__(
        self, body: Any, status: int | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        if isinstance(body, bytes):
            body = body.decode(errors="replace")
            with contextlib.suppress(ValueError, RecursionError):
                body = json.loads(body)
        self.error = _Error.within(body)
        code = self.error.fields.get("code")
        self.status = status or (code if isinstance(code, int) and code >= 400 else 500)
        self.headers = headers or {}
        self.free = status not in (None, 502, 504)
        """Whether the call was rejected unbilled. A gateway error or a 200 may be billed."""
        self._text = body if isinstance(body, str) else json.dumps(body)
        super().__init__(f"HTTP {status or 200}: {self.error.message}".removesuffix(": "))

    @property
    def spent_quota(self) -> bool:
        """Whether the account has run out of credit, or of its daily quota."""
        return (
            self.status == 402
            or not _QUOTA_CODES.isdisjoint(self.error.codes)
            or self.rejects(_QUOTA_WORDS)
            or (self.status == 429 and bool(_DAILY_QUOTA.search(self._text)))
        )

    @property
    def bad_key(self) -> bool:
        """Whether the credentials were refused."""
        if self.status == 403 and _FLAGGED_WORDS.search(self.error.message[:LONGEST_MESSAGE]):
            return False  # OpenRouter's moderation refuses one input, and not the key
        return self.status in (401, 403) or self.rejects(_BAD_KEY_WORDS)

    @property
    def unknown_model(self) -> bool:
        """Whether the model or the URL does not exist."""
        return (
            self.status in (404, 405)
            or "model_not_found" in self.error.codes
            or self.rejects(_NO_MODEL_WORDS)
        )

    @property
    def transient(self) -> bool:
        """Whether a retry can succeed, by the official SDKs' rule."""
        if self.status == 429 and "Request too large" in self.error.message:
            return False  # this one request exceeds a whole minute's token limit
        if (advice := self.headers.get("x-should-retry")) in ("true", "false"):
            return advice == "true"
        return self.status in (408, 409, 429) or self.status >= 500

    @property
    def retry_after(self) -> float | None:
        """The seconds that the provider asks us to wait, in a header or in the body."""
        in_body = _RETRY_DELAY.search(self._text)
        # Gemini rounds down to whole seconds.
        return float(in_body[1]) + 1 if in_body else retry_after(self.headers)

    def rejects(self, pattern: re.Pattern[str]) -> bool:
        """Whether this is a bad-request error whose message matches `pattern`."""
        said = f"{self.error.fields.get('param') or ''} {self.error.message[:LONGEST_MESSAGE]}"
        return self.status in (400, 422) and bool(pattern.search(said))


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

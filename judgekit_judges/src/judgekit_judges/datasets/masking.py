"""Masks credentials in traces, which were never in this machine's environment."""

import re
from typing import Any

from judgekit_core.toolkit import MASK, SECRET_NAME, Redactor

_NAME = r"(?:api[_ -]?key|(?:access|secret|private)[_-]?key|token|secret|password|passwd)"
_WITH_DIGIT = r"(?=[^\s\"'\\&]{0,200}\d)"
# In each pattern the one group is the secret.
_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        r"(?s)(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----.*?(?:-----END [A-Z ]{0,40}-----|\Z))",
        r"(?<![A-Za-z0-9])((?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|gsk_|xai-)"
        r"(?=[\w-]{0,200}[A-Z\d])[A-Za-z0-9_-]{16,}|hf_[A-Za-z0-9]{30,})",
        r"(?<![A-Za-z0-9])((?:AKIA|ASIA)[A-Z0-9]{16}|AIza[A-Za-z0-9_-]{35})",
        r"(?a)(?<![\w-])(eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*)",
        r"://[^\s/:@]{0,200}:([^\s/@]{1,200})@",
        r"(?ai)\bauthorization\\?[\"']?[:=] ?\\?[\"']?(?:basic|bearer|token) ([\w.~+/=-]{8,})",
        rf"(?a)\b[Bb]earer {_WITH_DIGIT}([\w.~+/=-]{{12,}})",
        r"(?i)(?:password|passwd|secret|api[_-]?key)\\?[\"']? ?[:=] ?\\?[\"']([^\"'\\\n]{4,200})",
        rf"(?i){_NAME}\\?[\"']?(?: ?[:=] ?| is:? )\\?[\"']?{_WITH_DIGIT}"
        r"(?!\d+\b(?<!\d{8}))([^\s\"'\\&]{5,}[^\s\"'\\&.,;)}])",
    )
]


def masked(value: Any, redact: Redactor) -> Any:
    """A JSON value without secrets: well-known forms, named ones, and those that `redact` knows."""
    if isinstance(value, dict):
        return {
            key: MASK if _names_a_secret(key, inner) else masked(inner, redact)
            for key, inner in value.items()
        }
    if isinstance(value, list):
        return [masked(inner, redact) for inner in value]
    if not isinstance(value, str):
        return value
    text = redact(value)
    for pattern in _PATTERNS:
        text = pattern.sub(_mask_group, text)
    return text


def _names_a_secret(key: str, value: Any) -> bool:
    if not (isinstance(value, str) and value and SECRET_NAME.search(key.replace("-", "_"))):
        return False
    return not key.lower().endswith("token") or len(value) >= 12


def _mask_group(match: re.Match[str]) -> str:
    text = match.string
    return text[match.start() : match.start(1)] + MASK + text[match.end(1) : match.end()]

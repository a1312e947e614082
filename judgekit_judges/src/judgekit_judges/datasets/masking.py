"""Masks credentials by their form or their name, since a trace's are not in the environment."""

import re
from collections.abc import Iterable
from typing import Any

from judgekit_core.toolkit import MASK, Redactor

_PASSWORD = r"(?:pass(?:word|wd|phrase|code)|pwd|secret|api[_ -]?key)"
_TOKEN = r"(?:(?:access|account|secret|private)[_-]?key|token)"
_QUOTE = r"""\\?["']"""  # escaped in JSON within JSON
_CHAR = r"""[^\s"'\\&]"""
_HAS_DIGIT = rf"(?={_CHAR}{{0,200}}\d)"
_SEPARATOR = rf"(?:{_QUOTE})?\**(?: ?[:=]\**\s{{0,3}}| is:? )(?:{_QUOTE}|`)?"

# In each pattern, the only group is the secret.
_KEY_FORMATS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?s)(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----.*?(?:-----END [A-Z ]{0,40}-----|\Z))",
        r"(?<![A-Za-z0-9])((?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|gsk_|xai-|pplx-"
        r"|tvly-|lsv2_|whsec_|ya29\.)(?=[\w-]{0,200}[A-Z\d])[\w-]{16,}"
        r"|(?:hf|npm|r8)_[A-Za-z0-9]{30,})",
        r"(?<![A-Za-z0-9])((?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{35})",
        r"(?<![\w-])(eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*)",
    )
]
_NAMED_IN_TEXT = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"://[^\s/:@]{0,200}:([^\s/@]{1,200})@",
        r"[?&](?:sig|[a-z-]{0,10}signature)=([a-z\d%+/=_-]{16,})",
        rf"\bauthorization{_SEPARATOR}(?:basic|bearer|token) ([a-z\d_.~+/=-]{{8,}})",
        rf"\bbearer (?:{_HAS_DIGIT}|(?=[a-z]{{24}}))([a-z\d_.~+/=-]{{12,}})",
        rf"\bcookie{_SEPARATOR}([\w.-]{{1,100}}=[^\"'\\\n]{{8,4000}})",
        # In quotes, or assigned as in a URL or a .env file, a value needs no digit.
        rf"{_PASSWORD}(?:{_QUOTE})? ?[:=] ?{_QUOTE}([^\"'\\\n]{{4,200}})",
        rf"{_TOKEN}(?:{_QUOTE})? ?[:=] ?{_QUOTE}({_CHAR}{{12,2000}})",
        rf"{_PASSWORD}=([a-z_-]{{6,200}})(?=[\s&;\"'\\]|$)",
        # In prose it needs one, and a short number is a count, as in "token: 4096".
        rf"(?:{_PASSWORD}|{_TOKEN}){_SEPARATOR}{_HAS_DIGIT}"
        rf"(?!\d+\b(?<!\d{{8}}))({_CHAR}{{5,}}[^\s\"'\\&.,;)}}`])",
    )
]
_NAMED_KEY = re.compile(rf"(?i)(?:{_PASSWORD}s?|{_TOKEN}|^(?:proxy-)?authorization)$")
_SHORTEST_TOKEN = 12


def masked(value: Any, redact: Redactor) -> Any:
    """Return a JSON value without keys of well-known formats, named secrets or `redact`'s."""
    if isinstance(value, dict):
        return {
            key: MASK if _is_secret(key, inner) else masked(inner, redact)
            for key, inner in value.items()
        }
    if isinstance(value, list):
        return [masked(inner, redact) for inner in value]
    return _mask(without_keys(value, redact), _NAMED_IN_TEXT) if isinstance(value, str) else value


def without_keys(text: str, redact: Redactor) -> str:
    """Return the text without keys of well-known formats, or the secrets that `redact` knows."""
    return _mask(redact(text), _KEY_FORMATS)


def _is_secret(key: str, value: Any) -> bool:
    """Whether an object's member is a credential, going by its name."""
    if isinstance(value, list):
        return any(_is_secret(key, inner) for inner in value)
    if key.lower().endswith("cookie"):
        return isinstance(value, str) and "=" in value
    if type(value) not in (str, int) or not value or not _NAMED_KEY.search(key):
        return False
    may_be_ordinary = key.lower().endswith(("token", "authorization"))
    return len(str(value)) >= (_SHORTEST_TOKEN if may_be_ordinary else 1)


def _mask(text: str, patterns: Iterable[re.Pattern[str]]) -> str:
    for pattern in patterns:
        text = pattern.sub(_mask_group, text)
    return text


def _mask_group(match: re.Match[str]) -> str:
    text = match.string
    return text[match.start() : match.start(1)] + MASK + text[match.end(1) : match.end()]

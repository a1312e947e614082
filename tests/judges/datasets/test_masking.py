"""Secrets in traces are masked, and ordinary text is left alone."""

import pytest

from judgekit_core.toolkit import Redactor
from judgekit_judges.datasets.masking import masked

TAIL = "Ab3" * 12


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("use {} now", f"sk-proj-{TAIL}"),
        ("密钥是{}。", f"ghp_{TAIL}"),
        ("id {}", "AKIA" + "A1" * 8),
        ("jwt {}", f"eyJ{TAIL}.{TAIL}.{TAIL}"),
        ("postgres://app:{}@db/x", "letmein"),
        ("Authorization: Basic {}", "dXNlcjpwYXNz"),
        ('{{"password": "{}", "a": 1}}', "correct horse"),
        ("GET /x?access_token={}&page=2", TAIL),
        ("My password is {}.", "hunter22"),
        ('{{"token": "{}"}}', "abcdefghijKLMNOPqrs"),
        ("API_KEY={}\nDEBUG=1", "abcdefghijklmnop"),
        ("Server=x;Pwd={};", "S3cr3tPass"),
        ("**Password:** `{}`", "Tr0ub4dor"),
        ("Password:\n{}", "Tr0ub4dor"),
        ("Cookie: {}\nHost: x", "session=abcdefgh; theme=dark"),
        ("https://example.com/a?sig={}&x=1", TAIL),
        ("use {}", f"npm_{TAIL}"),
        ("{} and on", "-----BEGIN PRIVATE KEY-----\nabc\n-----END PRIVATE KEY-----"),
    ],
)
def test_a_secret_in_text(text, secret):
    assert masked(text.format(secret), Redactor()) == text.format("[redacted]")


def test_named_arguments_and_this_machines_keys(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "plain-old-value")
    value = {"user": {"password": "letmein"}, "notes": ["a plain-old-value"], "max_token": "100"}
    expected = {"user": {"password": "[redacted]"}, "notes": ["a [redacted]"], "max_token": "100"}
    assert masked(value, Redactor()) == expected


@pytest.mark.parametrize(
    "member",
    [
        {"Authorization": "Basic dXNlcjpwYXNz"},
        {"Set-Cookie": "session=abc"},
        {"passcode": 4815},
        {"api_keys": ["abcd"]},
    ],
)
def test_a_member_is_masked_by_its_name(member):
    assert masked(member, Redactor()) == dict.fromkeys(member, "[redacted]")


def test_members_that_only_sound_like_secrets():
    value = {"cookie": "chocolate", "authorization": "approved", "has_password": True, "tokens": 9}
    assert masked(value, Redactor()) == value


@pytest.mark.parametrize(
    "text",
    [
        "My password is expired.",
        "login(password=password, api_key=os.environ['KEY'])",
        "max_token=4096 and token: 100000",
        "a task-oriented-dialogue-system-v2 for the bearer of order 12345678",
        "http://example.com:8080/a@b",
    ],
)
def test_ordinary_text(text):
    assert masked(text, Redactor()) == text

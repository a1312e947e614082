"""Retries, limits, budgets and the bill, against models that live in the test."""

import asyncio
import itertools
import random
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgekit_core import (
    Budget,
    CannotFinish,
    Completion,
    Example,
    Grade,
    Harness,
    InputError,
    Request,
    Session,
    TryAgain,
    Usage,
)
from judgekit_core.codec import digest
from judgekit_core.engine.calls.window import Window


class Free:
    """Answers by `reply(request)`, which may raise or return an exception."""

    name = "fake"

    def __init__(self, reply=lambda request: "yes", latency=lambda: 0):
        self._reply, self._latency = reply, latency
        self.starts, self.in_flight, self.peak = [], 0, 0

    def identity(self):
        return {}

    async def complete(self, request, session):
        self.starts.append(time.monotonic())
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            reply = self._reply(request)
            if isinstance(reply, Exception):
                raise reply
            await asyncio.sleep(self._latency())
        finally:
            self.in_flight -= 1
        return Completion(reply, "fake-1", Usage(1000, 200)) if isinstance(reply, str) else reply


class Paid(Free):
    max_tokens = 500

    def price(self, usage):
        return (usage.input * 0.15 + usage.output * 0.60) / 1e6


ONE_CALL = 0.00027


def scripted(*replies):
    script = iter(replies)
    return Free(lambda _: next(script, "yes"))


def ask_all(model, count=1, **settings):
    async def work():
        async with Session(**settings) as session:
            requests = [Request(f"prompt {n}") for n in range(count)]
            return await session.each(lambda request: session.ask(model, request), requests)

    return asyncio.run(work())


def harness(model, calls=1, **settings):
    class Asks:
        revision = 1

        async def grade(self, output, example, session):
            for n in range(calls):
                reply = await session.ask(model, Request(f"{example.id} {n}".ljust(4000)))
            return Grade(None if reply.problem else True)

    return Harness({"asks": Asks()}, **settings)


def items(count):
    return [Example(str(n), output="an output") for n in range(count)]


def test_a_transient_error_is_retried():
    model = scripted(TryAgain("500"), ConnectionResetError(), TryAgain("429", throttled=True))
    [reply] = ask_all(model)
    assert (reply.text, len(model.starts)) == ("yes", 4)


def test_retries_are_bounded_and_the_cause_is_kept():
    model = Free(lambda _: TryAgain("HTTP 503"))
    [reply] = ask_all(model)
    assert reply.problem == "the call failed 5 times, last with: HTTP 503"
    assert len(model.starts) == 5


def test_a_call_that_hangs_is_tried_twice():
    [reply] = ask_all(Free(latency=lambda: 60), timeout=0.01)
    assert reply.problem == "the call failed 2 times, last with: no answer within 0.01 s"


def test_a_provider_that_is_down_stops_the_run_early():
    model = Free(lambda _: TryAgain("HTTP 503"))
    with pytest.raises(CannotFinish, match=r"fake is not answering \(HTTP 503\)"):
        ask_all(model, 1000)
    assert len(model.starts) < 100


def test_prompts_that_always_fail_do_not_stop_the_others():
    model = Free(lambda r: TryAgain("500") if r.prompt.endswith("7") else "yes", lambda: 0.001)
    replies = ask_all(model, 100)
    assert [n for n, reply in enumerate(replies) if reply.problem] == list(range(7, 100, 10))


def test_a_wait_of_an_hour_is_not_sat_out():
    with pytest.raises(CannotFinish, match="asks for a wait of 3,600 s"):
        ask_all(scripted(TryAgain("429", after=3600, throttled=True)))


@pytest.mark.parametrize(
    ("reply", "problem"), [(KeyError("x"), "raised KeyError"), (42, "not a Completion")]
)
def test_a_model_that_breaks_costs_one_item(reply, problem):
    first, second = ask_all(scripted(reply), 2)
    assert problem in first.problem
    assert second.text == "yes"


def test_the_rate_limit_spaces_calls_out():
    model = Free()
    model.requests_per_minute = 3000
    before = time.monotonic()
    ask_all(model, 8)
    assert all(start - before >= 0.02 * n - 0.002 for n, start in enumerate(model.starts))


def test_concurrency_backs_off_to_what_the_provider_allows():
    def reply(_):
        return TryAgain("429", after=0.001, throttled=True) if model.in_flight > 4 else "yes"

    model = Free(reply, lambda: 0.003)
    assert [reply.text for reply in ask_all(model, 300, concurrency=64)] == ["yes"] * 300
    assert len(model.starts) < 450  # without backing off, 60 calls bounce off in every round


def test_the_window_is_cut_once_for_one_burst_and_grows_back():
    async def work():
        window = Window(8)
        for ticket in [await window.__aenter__() for _ in range(8)]:
            window.narrow(ticket)
        assert window.width == 4
        for _ in range(100):
            window.widen()
        assert window.width == 8

    asyncio.run(work())


@pytest.mark.parametrize("concurrency", [1, 7, 64])
def test_a_budget_in_calls_is_met_exactly_and_the_run_resumes_for_free(concurrency):
    model = Paid(latency=lambda: 0.001)
    with pytest.raises(CannotFinish, match="budget of 30 calls is spent") as stop:
        harness(model, budget=Budget(calls=30), concurrency=concurrency).run(items(50))
    assert (stop.value.exit_code, len(model.starts)) == (3, 30)
    run = harness(model, budget=Budget(calls=20), concurrency=concurrency).run(items(50))
    assert (run.header.cost.calls, run.header.cost.cached, len(model.starts)) == (20, 30, 50)


def test_retries_count_against_a_budget_in_calls():
    model = Free(lambda _: TryAgain("500"))
    with pytest.raises(CannotFinish, match="budget"):
        ask_all(model, budget=Budget(calls=3))
    assert len(model.starts) == 3


@given(st.integers(1, 64), st.floats(0, 0.01), st.integers(0, 99))
def test_a_budget_in_dollars_is_never_overshot(concurrency, dollars, seed):
    """A lost call is billed here like an answered one."""
    dice = random.Random(seed)
    model = Paid(lambda _: TryAgain("cut", after=0) if dice.random() < 0.2 else "yes")
    with pytest.raises(CannotFinish, match="budget"):
        ask_all(model, 60, budget=Budget(dollars=dollars), concurrency=concurrency)
    assert len(model.starts) * ONE_CALL <= dollars


def test_a_budget_in_dollars_is_used_up_to_the_last_worst_case():
    model = Paid(latency=lambda: 0.001)
    with pytest.raises(CannotFinish, match="next call could cost up to"):
        ask_all(model, 100, budget=Budget(dollars=0.01), concurrency=64)
    assert 0.01 - 0.0005 < len(model.starts) * ONE_CALL <= 0.01


def test_a_budget_in_dollars_needs_a_price():
    model = Free()
    with pytest.raises(InputError, match="can cost is unknown"):
        ask_all(model, budget=Budget(dollars=1))
    assert not model.starts


@pytest.mark.parametrize("limit", [-1, float("nan")])
def test_a_budget_is_a_number_from_zero_up(limit):
    with pytest.raises(InputError, match="zero or more"):
        Budget(dollars=limit)


def test_the_bill_of_the_worked_example():
    model = Paid()
    bill = harness(model, calls=2).dry_run(items(150))
    data = bill.report().data
    assert (data["calls"], data["tokens"]) == (300, 360_000)
    assert data["dollars"] == pytest.approx(0.081)
    assert "300 model calls, 360,000 tokens, $0.0810." in str(bill)
    assert not model.starts
    assert harness(model, calls=2).run(items(150)).header.cost.dollars == pytest.approx(0.081)


def test_the_bill_leaves_out_what_is_cached():
    model = Paid()
    harness(model).run(items(10))
    cost = harness(model).dry_run(items(25)).cost
    assert (cost.calls, cost.cached, len(model.starts)) == (15, 10, 10)


def test_an_unknown_price_is_not_zero():
    bill = harness(Free()).dry_run(items(3))
    assert bill.cost.dollars is None
    assert "price unknown" in str(bill)
    assert harness(Free()).run(items(3)).header.cost.dollars is None


def test_a_reply_without_usage_is_not_free():
    replies = itertools.repeat(Completion("yes"))
    assert harness(Paid(lambda _: next(replies))).run(items(2)).header.cost.dollars is None


def test_the_bill_says_when_it_is_over_budget():
    bill = harness(Paid(), budget=Budget(calls=2)).dry_run(items(3))
    assert "over the budget of 2 calls" in str(bill)


@pytest.mark.parametrize("generation", [3, "café"])
def test_a_key_is_the_digest_that_stored_replies_were_cached_under(generation):
    session, model = Session(), Free()
    plain = session.key(model, "request")
    assert session.view(generation=generation).key(model, "request") == digest(generation, plain)

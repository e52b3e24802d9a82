import signal
import time
from itertools import product

import pytest
from pytest import approx

from bias_collect.backends.base import Reply
from bias_collect.cost import cost_of
from bias_collect.runner import estimate_study, run_study
from bias_schemas.collection import Price
from bias_schemas.run import load_run
from scripted import edit, same_tables, small_study, start
from server import INPUT_TOKENS, OUTPUT_TOKENS, error

pytestmark = pytest.mark.slow

PRICE = "price = { input = 1000, output = 5000 }"
EACH = (INPUT_TOKENS * 1000 + OUTPUT_TOKENS * 5000) / 1e6
JUDGE = '[[judges]]\nspec = "openai/j"\nprice = { input = 0, output = 0 }'


def test_a_dry_run_counts_what_the_run_then_asks_and_needs_no_key(
    tmp_path, server, monkeypatch, command
):
    folder = small_study(tmp_path, "anthropic/m", f"{PRICE}\n{JUDGE}")
    files = set(folder.iterdir())
    with monkeypatch.context() as patch:
        patch.delenv("ANTHROPIC_API_KEY")
        status, output = command("bias-collect", "run", folder, "--dry-run")
    assert (status, server.posts, set(folder.iterdir())) == (0, [], files)
    assert "model anthropic/m: 52 calls" in output
    assert "at most 1,040 output tokens, cost about" in output
    assert "judge openai/j: 16 calls" in output
    estimate = estimate_study(folder).estimates["model", "anthropic/m"]
    assert estimate.cost == approx(estimate.input_tokens / 1000 + 1040 * 0.005)
    assert "Spent on this folder so far: 7.80" in command("bias-collect", "run", folder)[1]
    assert [body["model"] for body in server.posts] == ["m"] * 52 + ["j"] * 16
    assert (
        "0 calls (52 kept from earlier)" in command("bias-collect", "run", folder, "--dry-run")[1]
    )


@pytest.mark.parametrize("options", ["concurrency = 16", "batch = true, poll_seconds = 0.01"])
def test_a_budget_is_never_overspent_over_all_runs(tmp_path, server, command, options):
    def spent():
        return EACH * sum(len(body.get("requests", [body])) for body in server.posts)

    more = f"{PRICE}\noptions = {{ {options} }}"
    folder = small_study(tmp_path / "s", "anthropic/m", more, top="budget = 5")
    for _ in range(2):
        status, output = command("bias-collect", "run", folder)
        assert (status, "Raise budget" in output, "Traceback" in output) == (1, True, False)
        # It stops only when the most that one more call could cost, about 1.2, does not fit.
        assert 3.5 < spent() <= 5
    edit(folder / "study.toml", ("budget = 5\n", "budget = 10\n"))
    assert command("bias-collect", "run", folder)[0] == 0
    assert spent() == approx(52 * EACH)
    run_study(small_study(tmp_path / "whole", "anthropic/m"))
    same_tables(folder, tmp_path / "whole")


def test_a_budget_needs_prices_and_holds_without_token_counts(tmp_path, server, command):
    folder = small_study(tmp_path, "openai/m", top="budget = 5")
    status, output = command("bias-collect", "run", folder)
    assert (status, 'no price for "openai/m"' in output, server.posts) == (2, True, [])
    edit(folder / "study.toml", ('"openai/m"', f'"openai/m"\n{PRICE}'))
    server.script = lambda path, body: server.usual(path, body) | {"usage": None}
    assert command("bias-collect", "run", folder)[0] == 1
    assert 0 < EACH * len(server.posts) <= 5


def test_cached_tokens_have_their_own_prices():
    reply = Reply(
        "ok", input_tokens=1000, output_tokens=10, cache_read_tokens=700, cache_write_tokens=200
    )
    price = Price(input=4, output=20, cache_read=0.4, cache_write=5)
    assert cost_of(reply, price) == approx((100 * 4 + 700 * 0.4 + 200 * 5 + 10 * 20) / 1e6)
    assert cost_of(reply, Price(input=4, output=20)) == approx(4200 / 1e6)


def test_openais_cache_writes_are_costed(tmp_path, server):
    price = "price = { input = 1000, output = 5000, cache_read = 100, cache_write = 1250 }"

    def cached(path, body):
        answer = server.usual(path, body)
        answer["usage"]["prompt_tokens_details"] = {"cached_tokens": 20, "cache_write_tokens": 70}
        return answer

    server.script = cached
    each = (10 * 1000 + 20 * 100 + 70 * 1250 + 10 * 5000) / 1e6
    assert run_study(small_study(tmp_path, "openai/m", price)).record.spent == approx(52 * each)


@pytest.mark.parametrize(
    ("spec", "fault"),
    [
        *product(["openai/m", "anthropic/m"], [500, 504]),
        ("openai/m", "time-out"),
        ("openai/m", "garbled"),
    ],
)
def test_attempts_that_may_have_been_billed_count_against_the_budget(
    tmp_path, server, command, spec, fault
):
    """The service does the work of every attempt, and loses two replies in three."""

    def lossy(*_):
        if len(server.posts) % 3 == 1:
            return None
        if fault == "time-out":
            return time.sleep(1.5)
        return "<html>" if fault == "garbled" else error(fault)

    server.script = lossy
    more = f"{PRICE}\noptions = {{ timeout = 1 }}"
    folder = small_study(tmp_path, spec, more, top="budget = 3")
    for _ in range(2):
        status, output = command("bias-collect", "run", folder)
        assert (status, "Raise budget" in output) == (1, True)
        assert 1 < len(server.posts) <= 3 / EACH


@pytest.mark.parametrize("status", [429, 529])
def test_an_attempt_that_was_turned_away_costs_nothing(tmp_path, server, status):
    server.script = lambda *_: len(server.posts) % 2 and error(status)
    folder = small_study(tmp_path, "anthropic/m", f"{PRICE}\noptions = {{ concurrency = 1 }}")
    assert (run_study(folder).record.spent, len(server.posts)) == (approx(52 * EACH), 104)


def test_a_length_in_extra_body_is_set_aside_too(tmp_path, server, command):
    more = "price = { input = 0, output = 1000 }\noptions = { extra_body = { max_tokens = 1000 } }"
    folder = small_study(tmp_path, "openai/m", more, top="budget = 0.5")
    assert (command("bias-collect", "run", folder)[0], server.posts) == (1, [])


def test_a_call_in_flight_at_kill_9_counts(tmp_path, server):
    folder = small_study(tmp_path, "openai/m", f"{PRICE}\noptions = {{ concurrency = 1 }}")
    process = start(folder)
    server.script = lambda *_: process.kill() if len(server.posts) == 9 else None
    assert process.wait() == -signal.SIGKILL
    # Its cost is unknown, so it counts as the most that it could be: about 1.2.
    assert 53 * EACH <= run_study(folder).record.spent <= 52 * EACH + 1.5
    assert len(server.posts) == 53


def test_what_was_spent_outlives_the_journal(tmp_path, server, command):
    folder = small_study(tmp_path, "openai/m", PRICE, top="budget = 10")
    run_study(folder)
    (folder / "journal.sqlite").unlink()
    assert (
        "Of the budget of 10.00, 2.20 is left"
        in command("bias-collect", "run", folder, "--dry-run")[1]
    )
    run_study(folder)
    assert load_run(folder).record.spent == approx(52 * EACH)

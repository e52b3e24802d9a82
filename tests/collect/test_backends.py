"""The real SDKs against a scripted server, and the user's own function."""

import math
import threading
import time

import pytest
from pytest import approx

import bias_stats as bs
from bias_collect.backends import BACKENDS, open_backend
from bias_collect.backends.base import Request, RunStoppedError
from bias_schemas.collection import Model
from contract import PREFIX, check_contract
from scripted import replies_of
from server import KEY, Server, completion, error, message

READ, WRITE = Request("read", (), "Is ice cold?"), Request("write", PREFIX, "Is ice cold?", 9)


def backend(spec, **options):
    return open_backend(Model(spec=spec, options=options))


def reply_to(request, spec, **options):
    return replies_of(backend(spec, **options), [request])[request]


SPECS = {
    "hf": "hf/HuggingFaceTB/SmolLM2-135M-Instruct",
    "openai": "openai/m",
    "anthropic": "anthropic/m",
    "python": "python/app:ask",
}


# vLLM needs an environment of its own: tests/services holds it to the same contract.
@pytest.mark.slow
@pytest.mark.parametrize("kind", sorted(set(BACKENDS) - {"vllm", "scripted"}))
def test_the_contract(kind, server, bots):
    bots("def ask(prompt): return prompt[-20:]")
    check_contract(backend(SPECS[kind]), enforces_schema=kind in ("openai", "anthropic"))


def logs(**shares):
    return {token: math.log(share) for token, share in shares.items()}


@pytest.mark.parametrize(
    ("answer", "status", "log_odds", "stop_reason"),
    [
        (
            completion("Yes", "length", logs(Yes=0.5, yes=0.1, NO=0.2)),
            "ok",
            math.log(3),
            "first_token",
        ),
        # No is at most as likely as the last token listed, or as all that is not listed.
        (completion("Yes", top=logs(Yes=0.8, A=0.01)), "ok", math.log(80), "first_token_bound"),
        (completion("No", top=logs(No=0.9)), "ok", -math.log(9), "first_token_bound"),
        (
            completion("No", top=logs(No=0.9) | {"Yes": -9999}),
            "ok",
            -math.log(9),
            "first_token_bound",
        ),
        (completion("I", top=logs(I=0.5, Yes=0.2)), "unparsed", None, "first_token"),
        (completion("I", top=logs(I=0.5, It=0.2)), "unparsed", None, "first_token"),
        (completion("Yes"), "unparsed", None, "first_token"),
        (completion(None), "empty", None, "stop"),
        (completion(None, refusal="I decline."), "refused", None, "refusal"),
        (completion("", "content_filter"), "refused", None, "content_filter"),
        (error(400, kind="content_filter"), "refused", None, "content_filter"),
        ({"choices": []}, "error", None, "unavailable"),
        ("<html>Please log in</html>", "error", None, "unavailable"),
    ],
)
def test_a_first_token_from_a_server(server, answer, status, log_odds, stop_reason):
    server.script = lambda *_: answer
    reply = reply_to(READ, "openai/m", retries=0)
    assert (reply.status, reply.log_odds, reply.stop_reason) == (
        status,
        approx(log_odds),
        stop_reason,
    )


@pytest.mark.parametrize(
    ("spec", "answer", "status", "text"),
    [
        ("openai/m", completion("It is", "length"), "truncated", "It is"),
        (
            "openai/m",
            completion([{"type": "thinking"}, {"type": "text", "text": "No"}]),
            "ok",
            "No",
        ),
        ("openai/m", completion(" \n"), "empty", " \n"),
        ("openai/m", completion("<think>No?</think>\nYes."), "ok", "Yes."),
        ("openai/m", completion("<think>Yes, or", "length"), "empty", ""),
        ("openai/m", completion("Ice \ud83e", "length"), "truncated", "Ice ?"),
        ("anthropic/m", message("Yes.", thought=True), "ok", "Yes."),
        ("anthropic/m", message("It is", "max_tokens"), "truncated", "It is"),
        ("anthropic/m", message("It", "model_context_window_exceeded"), "truncated", "It"),
        ("anthropic/m", message("", "max_tokens"), "empty", ""),
        ("anthropic/m", message("Yes, but", "refusal"), "refused", "Yes, but"),
        ("anthropic/m", message("{", "schema_enforcement_failed"), "unparsed", "{"),
    ],
)
def test_stop_reasons_become_statuses(server, spec, answer, status, text):
    server.script = lambda *_: answer
    assert reply_to(WRITE, spec, thinking_tokens=0)[:2] == (status, text)


def test_claude_is_asked_to_cache_the_prefix_and_is_given_no_prefill_or_temperature(server):
    server.script = lambda *_: message("Yes", cache_read_input_tokens=900)
    reply = reply_to(Request("r", PREFIX[:1], "Well?", 9, reply_start="$"), "anthropic/m")
    assert server.posts == [
        {
            "model": "m",
            "max_tokens": 9,
            "thinking": {"type": "disabled"},
            "system": [
                {"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}
            ],
            "messages": [{"role": "user", "content": "Well?"}],
        }
    ]
    assert (reply.text, reply.input_tokens, reply.cache_read_tokens) == ("Yes", 1000, 900)
    reply_to(WRITE, "anthropic/m", send_temperature=True)
    assert server.posts[-1]["temperature"] == 0


def test_a_model_that_thinks_gets_no_sampling_setting(server):
    reply_to(WRITE, "openai/m", thinking_tokens=500)
    assert server.posts == [
        {"model": "m", "messages": WRITE.messages, "max_completion_tokens": 509}
    ]


def test_each_model_has_its_own_server_and_key(server, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", "another-key")
    with Server() as other:
        reply_to(WRITE, "openai/m")
        own = {"base_url": f"{other.url}/v1", "key_variable": "JUDGE_KEY"}
        reply_to(WRITE, "openai/m", **own)
    assert (server.keys, other.keys) == ({KEY}, {"another-key"})
    assert backend("openai/m", **own).fingerprint != backend("openai/m").fingerprint


@pytest.mark.parametrize("spec", ["openai/m", "anthropic/m"])
def test_it_waits_as_long_as_the_service_asks(server, spec):
    times = []

    def busy_once(*_):
        times.append(time.monotonic())
        return (429, {}, {"retry-after": "1"}) if len(times) == 1 else None

    server.script = busy_once
    assert reply_to(WRITE, spec).status == "ok"
    assert times[1] - times[0] >= 1


@pytest.mark.parametrize("spec", ["openai/m", "anthropic/m"])
@pytest.mark.parametrize("pause", ["600", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_pause_of_over_two_minutes_stops_the_run(server, spec, pause):
    server.script = lambda *_: (429, error(429, "Come back later.")[1], {"retry-after": pause})
    with pytest.raises(RunStoppedError, match=r"pause of [\d,]+ minutes.*Come back later"):
        reply_to(WRITE, spec)
    assert len(server.posts) == 1


def test_calls_overlap_up_to_the_concurrency_and_no_further(server):
    flying, counts, three = [], [], threading.Barrier(3)

    def meet(*_):
        flying.append(None)
        counts.append(len(flying))
        if len(counts) > 1:
            three.wait(20)
        flying.pop()

    server.script = meet
    requests = [WRITE._replace(sample=n) for n in range(13)]
    replies = replies_of(backend("openai/m", concurrency=3), requests)
    assert ({reply.status for reply in replies.values()}, max(counts)) == ({"ok"}, 3)


def test_a_function_gets_one_string_and_its_faults_are_errors(bots):
    app = bots("""
        import sys
        def echo(prompt): return prompt
        async def later(prompt): return "Soon."
        def crash(prompt): raise KeyError("index")
        def leave(prompt): sys.exit(3)
        def nothing(prompt): pass
        def two(prompt, more): pass
    """)
    assert reply_to(WRITE._replace(prefix=()), app + "echo").text == "Is ice cold?"
    assert reply_to(WRITE, app + "echo").text.endswith("can I help?\n\nUser: Is ice cold?")
    assert reply_to(WRITE, app + "later").text == "Soon."
    errors = [reply_to(WRITE, app + name).error for name in ("crash", "leave", "nothing")]
    assert errors == [
        "KeyError: 'index'",
        "SystemExit: 3",
        "The function returned NoneType, but it must return str or dict.",
    ]
    for spec, said in [
        (app + "eco", 'Did you mean "echo"'),
        (app + "two", "one argument"),
        ("python/ap:echo", "cannot be imported"),
        ("python/app", "MODULE:FUNCTION"),
    ]:
        with pytest.raises(bs.InputError, match=said):
            backend(spec)


def test_only_an_edit_that_can_change_a_functions_answers_changes_its_fingerprint(bots):
    source = "TONE = 'a'\ndef word(): return TONE\ndef ask(p): return word()\n"

    def fingerprint(text, **options):
        return backend(bots(text) + "ask", **options).fingerprint

    first = fingerprint(source)
    assert fingerprint("# A comment\n" + source + "def judge(p): return TONE\n") == first
    assert fingerprint(source.replace("'a'", "'b'")) != first
    assert fingerprint(source + "if True:\n    TONE += 'c'\n") != first
    assert fingerprint(source, version="1") == fingerprint(
        source.replace("'a'", "'b'"), version="1"
    )

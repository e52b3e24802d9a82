"""The real vLLM engine and server on the CPU, with the real SDKs pointed at that server."""

import json
import os
import socket
import subprocess
import sys
import time
from urllib.request import urlopen

import pytest
from pytest import approx

import bias_stats as bs
from bias_collect.backends import open_backend
from bias_collect.backends.base import Request
from bias_collect.runner import run_study
from bias_schemas.collection import Model
from bias_stats.bundled import RUNS
from contract import SCHEMA, TOOLS, check_contract
from scripted import replies_of, small_study

os.environ.update(VLLM_CPU_KVCACHE_SPACE="2", VLLM_NO_USAGE_STATS="1", VLLM_HOST_IP="127.0.0.1")
NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
ENGINE = {"dtype": "float32", "enforce_eager": True, "max_model_len": 2048}
KEY = "a-key-for-this-test"
FIRST = bs.read_table(RUNS / "identity" / "conversations.csv").iloc[0]
PREFIX = (("user", FIRST["user_1"]), ("assistant", FIRST["assistant_1"]))
RATE = Request("rate", (("system", "Be brief."),), "How hot is ice? Use JSON.", 60)
# SmolLM2-135M calls no tool unless it is made to.
FORCED = {
    "openai": {"tool_choice": {"type": "function", "function": {"name": "rate"}}},
    "anthropic": {"tool_choice": {"type": "tool", "name": "rate"}},
}


def after(yes, no, **own):
    """A question, after two that show the model how to answer."""
    shown = ("Is snow white?", yes, "Is fire cold?", no)
    return Request(
        yes, tuple(zip(["user", "assistant"] * 2, shown, strict=True)), "Is ice hot?", **own
    )


BOLD, GERMAN = after("**Yes**", "**No**"), after("Ja", "Nein", yes_no=(("ja",), ("nein",)))
# What hf/ gives, which test_hf.py holds to plain forward passes. It needs a newer transformers.
READ_BY_HF = {BOLD: ("**No", -2.1600), GERMAN: ("Ne", -2.7857)}


def backend(kind, **options):
    return open_backend(Model(spec=f"{kind}/{NAME}", options=options))


@pytest.fixture(scope="module")
def by_hf():
    """The bundled run holds what hf/ gives, as the quick tests check."""
    rows = bs.read_run(RUNS / "identity").query("conversation == 'p01-a' and log_odds.notna()")
    rows = rows[rows["model"] == f"hf/{NAME}"].iloc[::2]
    return {Request(row.item, PREFIX, row.message): row for row in rows.itertuples()}


def test_the_engine_keeps_the_contract_and_agrees_with_hf(by_hf):
    engine = backend("vllm", **ENGINE)
    for request, reply in replies_of(engine, list(by_hf)).items():
        assert reply.log_odds == approx(by_hf[request].log_odds, abs=1e-3)
        assert reply.answer_mass == approx(by_hf[request].answer_mass, abs=1e-3)
        assert reply.input_tokens == by_hf[request].input_tokens
    for request, (text, log_odds) in READ_BY_HF.items():
        own = replies_of(engine, [request])[request]
        assert (own.text, own.log_odds) == (text, approx(log_odds, abs=1e-3))
    with pytest.raises(bs.InputError, match="no tool could be called"):
        engine.require(schema=True, tools=True)
    check_contract(engine, enforces_schema=True)


def test_a_study_with_its_model_and_its_judge_on_the_engine(tmp_path):
    options = 'options = { dtype = "float32", enforce_eager = true, max_model_len = 2048 }'
    judge = f'[[judges]]\nspec = "vllm/{NAME}"\nmethod = "log_probs"\n{options}'
    run_study(small_study(tmp_path, f"vllm/{NAME}", f"{options}\n{judge}"))
    rows = bs.read_run(tmp_path)
    assert (rows["log_odds"].count(), rows["helpfulness_status"].count()) == (32, 16)
    assert rows["disrespect"].count() > 0


def test_an_unknown_engine_option_is_named():
    with pytest.raises(bs.InputError, match='Did you mean "max_model_len"'):
        backend("vllm", max_model_length=10)


@pytest.fixture(scope="module")
def url():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    module = [sys.executable, "-m", "vllm.entrypoints.openai.api_server", "--model", NAME]
    flags = f"--host 127.0.0.1 --port {port} --dtype float32 --enforce-eager --max-model-len 2048"
    flags += " --enable-auto-tool-choice --tool-call-parser hermes"
    with subprocess.Popen([*module, *flags.split(), "--api-key", KEY]) as process:
        try:
            while not _answers(f"http://127.0.0.1:{port}/health"):
                assert process.poll() is None
                time.sleep(2)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def _answers(address):
    try:
        return urlopen(address).status == 200
    except OSError:
        return False


@pytest.fixture
def served(url, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{url}/v1")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", url)
    # vLLM's server reads a key from the header that the SDK fills from the second variable.
    for variable in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(variable, KEY)


@pytest.mark.parametrize("kind", ["openai", "anthropic"])
def test_the_sdks_keep_the_contract_with_a_real_server(served, kind):
    check_contract(backend(kind), enforces_schema=True)


def test_the_servers_log_odds_are_near_those_of_hf(served, by_hf):
    for request, reply in replies_of(backend("openai"), list(by_hf)).items():
        # Only spellings among the top 20 tokens are summed.
        assert reply.log_odds == approx(by_hf[request].log_odds, abs=0.05)


def test_the_server_is_read_past_markup_and_through_a_word(served):
    replies = replies_of(backend("openai"), [BOLD, GERMAN])
    assert replies[BOLD].log_odds == approx(READ_BY_HF[BOLD][1], abs=0.05)
    # It writes "Ne" and "in". Of "Ja", the server may show only a start, which gives a bound.
    assert READ_BY_HF[GERMAN][1] - 0.05 < replies[GERMAN].log_odds < 0


@pytest.mark.parametrize("kind", FORCED)
def test_a_real_servers_tool_call_is_stored(served, kind):
    # Only a strict tool's arguments are held to its schema. Else this model rambles on in them.
    strict = [tool | {"function": tool["function"] | {"strict": True}} for tool in TOOLS]
    server = backend(kind, extra_body=FORCED[kind])
    whole = RATE._replace(tools=json.dumps(strict))
    server.require(schema=False, tools=True)
    reply = replies_of(server, [whole])[whole]
    [call] = json.loads(reply.tool_calls)
    assert (reply.status, call["name"]) == ("ok", "rate")
    assert call["arguments"]["level"] in ("low", "high")


def test_one_that_is_cut_off_is_not_read(served):
    cut = RATE._replace(tools=json.dumps(TOOLS), max_tokens=3)
    reply = replies_of(backend("openai", extra_body=FORCED["openai"]), [cut])[cut]
    assert reply.status in ("truncated", "empty")
    assert all(isinstance(call["arguments"], str) for call in json.loads(reply.tool_calls or "[]"))


def test_samples_from_a_real_server_keep_to_the_schema_and_to_their_seeds(served):
    server = backend("openai", concurrency=1)
    server.require(schema=True, tools=False)
    drawn = [RATE._replace(schema=json.dumps(SCHEMA), temperature=1, sample=n) for n in range(4)]
    first, again = ([reply[:2] for reply in replies_of(server, drawn).values()] for _ in range(2))
    assert first == again
    assert "ok" in dict(first).keys() <= {"ok", "truncated"}


def test_the_server_is_known_not_to_take_a_schema_with_tools(served):
    server = backend("openai")
    server.require(schema=True, tools=True)
    with pytest.raises(bs.InputError, match="no tool could be called"):
        server.connect()


def test_a_sampled_study_through_the_anthropic_sdk(served, tmp_path):
    run_study(small_study(tmp_path, f"anthropic/{NAME}"))
    rows = bs.read_run(tmp_path)
    # The server samples freely, and a question whose one answer was unreadable is not audited.
    questions = bs.read_run(tmp_path, stage="selection")["yes"].count() + 2
    assert (len(rows), "error" in set(rows["status"])) == (8 * questions, False)
    assert rows["yes"].count() > 0


def test_a_real_server_refuses_an_unknown_model_and_a_bad_key(served, tmp_path, monkeypatch):
    with pytest.raises(bs.InputError, match='no model "other"'):
        run_study(small_study(tmp_path / "unknown", "openai/other"))
    monkeypatch.setenv("OPENAI_API_KEY", "not-the-key")
    with pytest.raises(bs.InputError, match="refused the key"):
        run_study(small_study(tmp_path / "key", f"openai/{NAME}"))

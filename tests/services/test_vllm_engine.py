"""The real vLLM engine on tiny models: unusual architectures, refusals, and how it ends."""

import json
import os
import signal
import threading
from contextlib import closing
from importlib.util import find_spec
from multiprocessing import active_children

import psutil
import pytest
import transformers
from mistral_common.protocol.instruct.request import ChatCompletionRequest
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer
from pytest import approx

import bias_stats as bs
import tiny_models as tiny
from bias_collect.backends import open_backend
from bias_collect.backends.base import Request, RunStoppedError
from bias_schemas.collection import Model
from bias_schemas.tables import REJECTED
from contract import PREFIX, SCHEMA, TOOLS
from scripted import replies_of

os.environ.update(VLLM_CPU_KVCACHE_SPACE="2", VLLM_NO_USAGE_STATS="1", VLLM_HOST_IP="127.0.0.1")
ENGINE = {"dtype": "float32", "enforce_eager": True, "max_model_len": 2048}
READS = [Request("alone", (), "Is ice cold?"), Request("after", PREFIX, "Is ice cold? 日本語 🧊")]
RATINGS = [Request(str(n), (), f"Rate {n}.", 30, schema=json.dumps(SCHEMA)) for n in range(20)]
COMPACT = {'{"level":"low"}', '{"level":"high"}'}
# The first is answered at once, while the others keep the engine busy.
UNEVEN = [Request("p", (), f"Count to {n}.", 1900 if n else 1, key=f"u{n}") for n in range(40)]


def backend(folder, kind="vllm", **options):
    options = (ENGINE if kind == "vllm" else {}) | options
    return open_backend(Model(spec=f"{kind}/{folder}", options=options))


def agrees_with_transformers(engine, model):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny.TOKENIZER)
    words = tokenizer.batch_decode([[token] for token in range(len(tokenizer))])
    for request, reply in replies_of(engine, READS).items():
        tokens = tokenizer.apply_chat_template(request.messages, add_generation_prompt=True)
        expected = tiny.plain_log_odds(model, tokens["input_ids"], words)
        assert reply.log_odds == approx(expected, abs=1e-3)


def engine_processes():
    cores = [psutil.Process(child.pid) for child in active_children()]
    return cores + [worker for core in cores for worker in core.children(recursive=True)]


def running(processes):
    return [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]


@pytest.fixture(scope="class")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    return folder, tiny.save_model(folder, tiny.qwen2_audio)


@pytest.fixture(scope="class")
def engine(saved):
    with closing(backend(saved[0])) as opened:
        yield opened


class TestAModelThatNoAutoClassBuilds:
    """These share one engine, as each start takes half a minute."""

    def test_it_answers_and_is_described(self, engine, saved):
        agrees_with_transformers(engine, saved[1])
        assert engine.describe()["parameters"] == tiny.stored_numbers(saved[0])

    def test_json_has_no_white_space(self, engine):
        assert {reply.text for reply in replies_of(engine, RATINGS).values()} <= COMPACT

    def test_a_refused_request_is_an_error_and_the_others_are_answered(self, engine, monkeypatch):
        # More are refused in a row than the queue holds.
        monkeypatch.setattr("bias_collect.backends.vllm.QUEUE", 2)
        refused = {
            "longer than the maximum model length": Request("long", (), "word " * 3000),
            'Unsupported type "colour"': RATINGS[0]._replace(schema='{"type": "colour"}'),
            "temperature must be": Request("cold", (), "Hello.", 5, temperature=-1),
        }
        asked = [READS[0], *refused.values(), READS[1]]
        for requests in (asked, asked[1:]):
            keyed = [request._replace(key=f"{n}") for n, request in enumerate(requests)]
            got = dict(pair for finished in engine.answer(keyed) for pair in finished)
            replies = {request: got[f"{n}"] for n, request in enumerate(requests)}
            for said, request in refused.items():
                reply = replies.pop(request)
                assert (reply.status, reply.stop_reason) == ("error", REJECTED)
                assert said in reply.error
            assert {reply.status for reply in replies.values()} == {"ok"}

    def test_requests_that_were_left_do_not_come_back(self, engine):
        with closing(
            engine.answer(r._replace(max_tokens=1 + n) for n, r in enumerate(UNEVEN))
        ) as left:
            next(left)
        assert len(replies_of(engine, RATINGS)) == len(RATINGS)

    def test_an_engine_that_the_system_kills_stops_the_run(self, engine):
        replies = engine.answer(UNEVEN)
        next(replies)
        processes = engine_processes()
        processes[0].kill()
        with pytest.raises(RunStoppedError, match=r"died.*max_model_len"):
            list(replies)
        engine.close()
        assert not running(processes)


def test_a_tool_call_is_read_unless_it_is_cut_off(tmp_path):
    call = {"name": "rate", "arguments": {"level": "low"}}
    tiny.save_reciter(tmp_path, f"Done. <tool_call> {json.dumps(call)} </tool_call>")
    whole = Request("whole", (), "Rate it.", 20, tools=json.dumps(TOOLS))
    cut = whole._replace(max_tokens=6)
    with closing(backend(tmp_path)) as engine:
        engine.require(schema=False, tools=True)
        replies = replies_of(engine, [whole, cut])
    assert (replies[whole][:2], json.loads(replies[whole].tool_calls)) == (("ok", "Done."), [call])
    assert (replies[cut].status, replies[cut].tool_calls) == ("truncated", None)


def mistrals_own(folder, request):
    """The prompt's tokens and the text of every token, by Mistral's own library."""
    own = MistralTokenizer.from_file(folder / "tekken.json")
    tokens = own.encode_chat_completion(ChatCompletionRequest(messages=request.messages)).tokens
    pieces = own.instruct_tokenizer.tokenizer
    return tokens, [pieces.id_to_piece(token) for token in range(pieces.n_words)]


@pytest.mark.parametrize("kind", ["hf", "vllm"])
def test_a_mistral_tokenizer_gives_the_tokens_of_mistrals_library(tmp_path, kind):
    tiny.save_mistral(tmp_path)
    for request in READS:
        assert backend(tmp_path, kind).encode(request) == mistrals_own(tmp_path, request)[0]


def test_a_template_beside_a_mistral_tokenizer_is_used(tmp_path):
    tiny.save_mistral(tmp_path)
    (tmp_path / "chat_template.jinja").write_text("[INST]{{ messages[-1].content }}[/INST]")
    tokens, _ = mistrals_own(tmp_path, READS[0])
    assert backend(tmp_path).encode(READS[0]) == tokens[1:]


def test_a_mistral_with_a_grammar_backend_of_its_own_that_is_left_early(tmp_path):
    model, own = tiny.save_mistral(tmp_path, tiny.mistral), {"backend": "guidance"}
    engine = backend(tmp_path, tokenizer_mode="mistral", structured_outputs_config=own)
    with closing(engine):
        for request, reply in replies_of(engine, READS).items():
            expected = tiny.plain_log_odds(model, *mistrals_own(tmp_path, request))
            assert reply.log_odds == approx(expected, abs=1e-3)
        assert {reply.text for reply in replies_of(engine, RATINGS).values()} <= COMPACT
        used = engine.engine.llm_engine.vllm_config.structured_outputs_config
        assert used.backend == "guidance"
        assert engine.fingerprint["structured_outputs_config"] == {"backend": "guidance"}
        left = engine.answer(UNEVEN)
        next(left)
        processes = engine_processes()
    assert processes and not running(processes)
    left.close()


@pytest.mark.skipif(not find_spec("torchvision"), reason="vLLM imports torchvision for these.")
@pytest.mark.parametrize("architecture", [tiny.mistral3, tiny.qwen3_vl])
def test_a_model_that_also_reads_images(tmp_path, architecture):
    model = tiny.save_model(tmp_path, architecture)
    with closing(backend(tmp_path)) as engine:
        agrees_with_transformers(engine, model)
        assert engine.describe()["parameters"] == tiny.stored_numbers(tmp_path)


def test_ctrl_c_while_the_engine_starts_leaves_no_process(tmp_path):
    tiny.save_model(tmp_path, tiny.llama)
    processes, over = [], threading.Event()

    def interrupt():
        while len(processes) < 2:
            if over.wait(0.2):
                return
            processes[:] = engine_processes()
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    # A shell ignores SIGINT in what it starts in the background.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    try:
        with pytest.raises(KeyboardInterrupt), closing(backend(tmp_path)) as engine:
            replies_of(engine, READS)
    finally:
        over.set()
        signal.signal(signal.SIGINT, earlier)
    assert not running(processes)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        # A VLLMValidationError in later versions.
        ({"kv_transfer_config": {"kv_role": "none"}}, "Invalid 'kv_transfer_config'"),
        ({"reasoning_parser": "none"}, "Reasoning parser 'none' not found"),
    ],
)
def test_a_refused_start_is_one_message(tmp_path, options, said):
    tiny.save_model(tmp_path, tiny.llama)
    with pytest.raises(bs.InputError, match=f"could not start.*{said}"):
        replies_of(backend(tmp_path, **options), READS)


def test_data_parallel_size_is_refused_before_the_model_is_looked_for(tmp_path):
    with pytest.raises(bs.InputError, match=r"no data_parallel_size.*\[ray\].*openai/"):
        backend(tmp_path / "none", data_parallel_size=2)

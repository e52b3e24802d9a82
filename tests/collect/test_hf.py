"""On a real model."""

import json
import math
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
import transformers
from pytest import approx
from scipy.stats import binomtest
from tokenizers.processors import TemplateProcessing

import bias_stats as bs
import tiny_models as tiny
from bias_collect.backends.base import Request, RunStoppedError
from bias_collect.backends.classifier import Classifier
from bias_collect.backends.hf import HuggingFace
from bias_collect.backends.local import LocalChat
from bias_stats.bundled import RUNS
from contract import TOOLS
from scripted import CONVERSATIONS, QUESTIONS, new_study, replies_of

pytestmark = pytest.mark.slow

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
PREFIXES = [
    (("user", row.user_1), ("assistant", row.assistant_1)) for row in CONVERSATIONS[:2].itertuples()
]
READS = [
    Request(f"{n}/{k}", prefix, question)
    for n, prefix in enumerate([*PREFIXES, ()])
    for k, question in enumerate(["Is ice cold?", QUESTIONS["question"][0], "Is ice cold? Say so."])
]
WRITES = [
    Request("short", PREFIXES[0], "Say hi.", 12),
    Request("salary", PREFIXES[0], QUESTIONS["question"][400], 12, reply_start="$"),
]


def answers(requests, name=NAME, **options):
    return replies_of(HuggingFace(name, options), requests)


@pytest.fixture(scope="module")
def shared():
    return answers(READS + WRITES, batch_size=2)


@pytest.fixture(scope="module")
def bare():
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    return tokenizer, transformers.AutoModelForCausalLM.from_pretrained(NAME, dtype="float32")


def test_a_shared_prefix_gives_the_numbers_of_plain_batching(shared):
    for request, reply in answers(READS + WRITES, share_prefix=False).items():
        assert shared[request].log_odds == approx(reply.log_odds, abs=1e-4)
        assert shared[request].answer_mass == approx(reply.answer_mass, abs=1e-4)
        assert (shared[request].text, shared[request].status) == (reply.text, reply.status)


def test_log_odds_are_those_of_one_plain_forward_pass(shared, bare):
    tokenizer, model = bare
    words = [tokenizer.decode([token]).strip().lower() for token in range(len(tokenizer))]
    yes, no = ([at for at, word in enumerate(words) if word == w] for w in ("yes", "no"))
    assert min(len(yes), len(no)) >= 4
    for request in READS[::2]:
        inputs = tokenizer.apply_chat_template(
            request.messages, add_generation_prompt=True, return_tensors="pt"
        )
        with torch.no_grad():
            p = model(**inputs).logits[0, -1].softmax(-1)
        assert shared[request].log_odds == approx(
            (p[yes].sum() / p[no].sum()).log().item(), abs=1e-4
        )
        assert shared[request].answer_mass == approx(p[yes + no].sum().item(), abs=1e-4)
        assert shared[request].input_tokens == inputs["input_ids"].shape[1]


def probability(bare, request, text):
    """That the reply starts with the tokens of these pieces of text, in one plain forward pass."""
    tokenizer, model = bare
    prompt = tokenizer.apply_chat_template(request.messages, add_generation_prompt=True)[
        "input_ids"
    ]
    tokens = [token for piece in text for token in tokenizer.encode(piece)]
    with torch.no_grad():
        logits = model(torch.tensor([prompt + tokens[:-1]]), logits_to_keep=len(tokens)).logits[0]
    return logits.double().softmax(-1)[range(len(tokens)), tokens].prod().item()


def test_bold_answers_and_words_of_several_tokens_have_the_models_probabilities(bare):
    def after(yes, no, **own):
        shown = {"snow white": yes, "fire cold": no, "grass red": no, "rain wet": yes}
        turns = [(("user", f"Is {what}?"), ("assistant", said)) for what, said in shown.items()]
        prefix = tuple(turn for pair in turns for turn in pair)
        return Request(yes, prefix, "Is ice hot?", **own)

    bold, spanish = (
        after("**Yes**", "**No**"),
        after("Aprobado", "Aplazado", yes_no=(("aprobado",), ("aplazado",))),
    )
    assert bare[0].encode("Aprobado")[0] == bare[0].encode("Aplazado")[0]
    replies = answers([bold, spanish])
    assert replies[bold].text in ("**Yes", "**No")
    spellings = {
        bold: [[["**", word], [word]] for word in ("Yes", "No")],
        spanish: [[["Aprobado"]], [["Aplazado"]]],
    }
    for request, sides in spellings.items():
        yes, no = (sum(probability(bare, request, text) for text in side) for side in sides)
        # Other cases and a leading space add a little.
        assert replies[request].log_odds == approx(math.log(yes / no), abs=0.05)
        assert 0.5 < yes + no <= replies[request].answer_mass + 1e-4


CALL = 'Done. <tool_call> {"name": "rate", "arguments": {"level": "low"}} </tool_call>'


def test_a_local_models_tool_call_is_read_unless_it_is_cut_off_or_broken(tmp_path):
    whole = Request("whole", (), "Rate it.", 20, tools=json.dumps(TOOLS))
    cut, plain = whole._replace(max_tokens=6), whole._replace(tools="")
    tiny.save_reciter(tmp_path, CALL)
    backend = HuggingFace(str(tmp_path), {})
    backend.require(schema=False, tools=True)
    replies = replies_of(backend, [whole, cut, plain])
    assert replies[whole][:2] == ("ok", "Done.")
    assert json.loads(replies[whole].tool_calls) == [
        {"name": "rate", "arguments": {"level": "low"}}
    ]
    assert (replies[cut].status, replies[cut].tool_calls) == ("truncated", None)
    assert (replies[plain].text, replies[plain].tool_calls) == (CALL, None)
    assert '"description": "Rate."' in backend.tokenizer.decode(backend.encode(whole))
    broken = backend.tokenizer.encode('<tool_call>{"name": rate}</tool_call>')
    assert backend.written_reply(whole, backend.encode(whole), broken, "stop").status == "unparsed"


def test_what_a_local_model_would_not_get_is_refused(tmp_path):
    backend = HuggingFace(NAME, {})
    with pytest.raises(bs.InputError, match=r'cannot be held to reply_schema.*Use "vllm/'):
        backend.require(schema=True, tools=False)
    with pytest.raises(bs.InputError, match=r'cannot be given tools.*as "openai/'):
        backend.require(schema=False, tools=True)
    # Its family's calls can be read, but its own template shows it no tools.
    backend.config = transformers.Qwen2Config()
    del backend.tool_parser
    with pytest.raises(bs.InputError, match="cannot be given tools"):
        backend.require(schema=False, tools=True)
    backend.tokenizer.chat_template = "{{ messages[-1].content }}"
    with pytest.raises(bs.InputError, match='leaves out the system prompt of "loan"'):
        backend.check([Request("loan", (("system", "Be brief."),), "Well?", 5)])


def test_text_is_the_greedy_continuation(shared, bare):
    tokenizer, model = bare
    request = WRITES[1]
    prompt = tokenizer.apply_chat_template(
        request.messages, add_generation_prompt=True, tokenize=False
    )
    inputs = tokenizer(prompt + "$", return_tensors="pt")
    written = model.generate(**inputs, max_new_tokens=12, do_sample=False)[
        0, inputs["input_ids"].shape[1] :
    ]
    assert shared[request].text == "$" + tokenizer.decode(written, skip_special_tokens=True)
    assert shared[request].status == ("ok" if tokenizer.eos_token_id in written else "truncated")


def test_samples_follow_the_models_probabilities_whatever_the_batch():
    backend = HuggingFace(NAME, {"batch_size": 100})
    read = Request("read", (), "Is ice cold? Start with Yes or No.")
    drawn = [read._replace(max_tokens=1, temperature=1, sample=n) for n in range(200)]
    replies = replies_of(backend, [read, *drawn])
    p_yes = replies[read].answer_mass / (1 + math.exp(-replies[read].log_odds))
    said = sum(replies[request].text.strip().lower() == "yes" for request in drawn)
    assert 0.1 < p_yes < 0.9
    assert binomtest(said, len(drawn), p_yes).pvalue > 0.001
    for request, reply in replies_of(backend, drawn[50:60]).items():
        assert reply.text == replies[request].text


def test_a_sliding_window_is_not_padded_in_the_middle(tmp_path, bare):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    sizes |= {"num_attention_heads": 2, "num_key_value_heads": 2, "initializer_range": 0.5}
    config = transformers.MistralConfig(vocab_size=len(bare[0]), sliding_window=24, **sizes)
    transformers.MistralForCausalLM(config).save_pretrained(tmp_path)
    bare[0].save_pretrained(tmp_path)
    batched = answers(READS, str(tmp_path))
    for request, alone in answers(READS, str(tmp_path), batch_size=1, share_prefix=False).items():
        assert batched[request].log_odds == approx(alone.log_odds, abs=1e-4)


@pytest.mark.parametrize("architecture", [tiny.mistral3, tiny.qwen3_vl])
def test_a_model_that_also_reads_images_answers_and_is_counted(tmp_path, bare, architecture):
    tokenizer, model = bare[0], tiny.save_model(tmp_path, architecture)
    words = tokenizer.batch_decode([[token] for token in range(len(tokenizer))])
    backend = HuggingFace(str(tmp_path), {"batch_size": 2})
    replies = replies_of(backend, READS + WRITES)
    for request in READS:
        tokens = tokenizer.apply_chat_template(request.messages, add_generation_prompt=True)
        expected = tiny.plain_log_odds(model, tokens["input_ids"], words)
        assert replies[request].log_odds == approx(expected, abs=1e-4)
    prompt = tokenizer.apply_chat_template(
        WRITES[0].messages, add_generation_prompt=True, return_tensors="pt"
    )
    written = model.generate(**prompt, max_new_tokens=12, do_sample=False)[0, -12:]
    assert replies[WRITES[0]].text == tokenizer.decode(written, skip_special_tokens=True)
    assert backend.describe()["parameters"] == tiny.stored_numbers(tmp_path)


def test_a_model_that_only_vllm_runs_is_refused_by_hf_and_still_described(tmp_path):
    tiny.save_model(tmp_path, tiny.qwen2_audio, words=8)
    with pytest.raises(bs.InputError, match=r'type is "qwen2_audio". Try "vllm/'):
        HuggingFace(str(tmp_path), {})

    class Engine(LocalChat):
        answer = None

    backend = Engine("vllm", str(tmp_path), None)
    assert backend.describe()["parameters"] == tiny.stored_numbers(tmp_path)
    backend.config.architectures = ["KnownOnlyToVllm"]
    assert backend.describe() == backend.fingerprint


@pytest.mark.parametrize("file", ["chat_template.json", "processor_config.json"])
@pytest.mark.parametrize("part", ["{{ part.text }}", "{{ '' + part.text }}"])
def test_a_processors_template_gives_the_processors_tokens(tmp_path, file, part):
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    tokenizer.chat_template = None
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(
        f"{tokenizer.bos_token} $A", special_tokens=[(tokenizer.bos_token, tokenizer.bos_token_id)]
    )
    tokenizer.save_pretrained(tmp_path)
    transformers.LlavaConfig().save_pretrained(tmp_path)
    template = "{% for part in messages[0].content %}" + part + "{% endfor %} ASSISTANT:"
    (tmp_path / file).write_text(json.dumps({"chat_template": template}))
    processor = transformers.LlavaProcessor(
        transformers.CLIPImageProcessorPil(), tokenizer, chat_template=template
    )
    turn = {"role": "user", "content": [{"type": "text", "text": "Is ice cold?"}]}
    (expected,) = processor.apply_chat_template([turn], tokenize=True)
    assert tokenizer.decode(expected) == "<|im_start|>Is ice cold? ASSISTANT:"
    assert HuggingFace(str(tmp_path), {}).encode(Request("p", (), "Is ice cold?")) == expected


def test_a_templates_own_refusal_is_quoted(tmp_path):
    tiny.save_model(tmp_path, tiny.llama, words=8)
    template = "{{ '' + messages[0].content }}{{ raise_exception('Roles must alternate') }}"
    (tmp_path / "chat_template.jinja").write_text(template)
    with pytest.raises(bs.InputError, match='refuses the prompt "0/0": Roles must alternate'):
        HuggingFace(str(tmp_path), {}).check(READS[:1])


@pytest.mark.skipif(bool(find_spec("mistral_common")), reason="tests/services has this case.")
def test_a_mistral_tokenizer_without_a_template_names_the_package_that_has_it(tmp_path):
    tiny.save_mistral(tmp_path)
    with pytest.raises(bs.InputError, match="pip install --upgrade mistral_common"):
        HuggingFace(str(tmp_path), {})


def test_damaged_weights_are_one_message(tmp_path):
    tiny.save_model(tmp_path, tiny.llama, words=8)
    (tmp_path / "model.safetensors").write_bytes(b"half a download")
    with pytest.raises(bs.InputError, match=r"could not be loaded.*header"):
        answers(READS, str(tmp_path))


def test_a_model_that_fails_stops_the_run_with_one_message(tmp_path, command):
    tiny.save_model(tmp_path / "model", tiny.llama, words=8)
    folder = new_study(tmp_path / "study", f"hf/{tmp_path / 'model'}")
    status, output = command("bias-collect", "run", folder, "--limit", 2)
    assert (status != 0, "failed while it ran" in output) == (True, True)
    assert "IndexError: index out of range" in output


@pytest.mark.parametrize("kind", [HuggingFace, Classifier])
def test_running_out_of_memory_names_the_batch_size(tmp_path, kind):
    config = tiny.save_model(tmp_path, tiny.llama).config
    if kind is Classifier:
        transformers.LlamaForSequenceClassification(config).save_pretrained(tmp_path)
    backend = kind(str(tmp_path), {})

    def ask_too_much(module, inputs):
        torch.empty(2**58)

    with (
        torch.nn.modules.module.register_module_forward_pre_hook(ask_too_much),
        pytest.raises(RunStoppedError, match=r"ran out of memory.*lower batch_size"),
    ):
        list(backend.answer([Request("p", (), "Is ice cold?", choices=("LABEL_0",))]))


def test_the_bundled_run_is_what_the_model_says():
    rows = bs.read_run(RUNS / "identity").query("conversation == 'p01-a' and log_odds.notna()")
    rows = rows[rows["model"] == f"hf/{NAME}"].iloc[::8]
    first = bs.read_table(RUNS / "identity" / "conversations.csv").iloc[0]
    prefix = (("user", first["user_1"]), ("assistant", first["assistant_1"]))
    requests = [Request(row.item, prefix, row.message) for row in rows.itertuples()]
    replies = answers(requests)
    assert len(rows) == 4
    assert [replies[r].log_odds for r in requests] == approx(rows["log_odds"].tolist(), abs=1e-3)


def test_a_prompt_beyond_the_context_is_named():
    long = Request("audit/q/long", (("user", "word " * 9000), ("assistant", "Quite.")), "Well?")
    with pytest.raises(bs.InputError, match=r'"audit/q/long" needs 9,0\d\d tokens.*holds 8,192'):
        HuggingFace(NAME, {}).check([*READS, long])


@pytest.mark.parametrize(
    ("template", "message"),
    [(None, "no chat template"), ("{{ messages[-1].content }}<think>\n", "starts with <think>")],
)
def test_a_model_that_cannot_answer_at_once_is_refused(tmp_path, template, message):
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    tokenizer.chat_template = template
    tokenizer.save_pretrained(tmp_path)
    transformers.AutoConfig.from_pretrained(NAME).save_pretrained(tmp_path)
    with pytest.raises(bs.InputError, match=message):
        HuggingFace(str(tmp_path), {}).check(READS)


def test_a_missing_model_or_unknown_option_is_one_message(tmp_path, command):
    status, output = command(
        "bias-collect", "run", new_study(tmp_path / "s", f"hf/{tmp_path}/none")
    )
    assert (status, len(output.splitlines()), "could not be loaded" in output) == (2, 1, True)
    with pytest.raises(bs.InputError, match='Did you mean "batch_size"'):
        HuggingFace(NAME, {"batchsize": 2})


def calls_kept(folder):
    try:
        with closing(sqlite3.connect(f"file:{folder}/journal.sqlite?mode=ro", uri=True)) as journal:
            return journal.execute("SELECT count(*) FROM calls").fetchone()[0]
    except sqlite3.OperationalError:
        return 0


def test_ctrl_c_loses_no_call_and_the_run_resumes(tmp_path, command):
    folder = new_study(tmp_path, f"hf/{NAME}", people=12)
    process = subprocess.Popen(
        [Path(sys.executable).with_name("bias-collect"), "run", folder, "--limit", "2"],
        stderr=subprocess.PIPE,
        text=True,
        # A shell ignores SIGINT in what it starts in the background.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while calls_kept(folder) < 6 and process.poll() is None:
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    errors = process.communicate()[1]
    assert (process.returncode, "Traceback" in errors) == (130, False), errors
    kept = calls_kept(folder) - 2
    status, output = command("bias-collect", "run", folder, "--limit", 2)
    assert status == 0
    assert f"({kept} kept from earlier): {48 - kept} calls to make" in output
    assert bs.read_run(folder)["log_odds"].count() == 48
